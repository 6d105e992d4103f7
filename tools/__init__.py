"""Checks for `make lint` that no library offers."""
