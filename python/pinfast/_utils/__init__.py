"""Plumbing that every package may use: array checks, threads, progress, extras and tables."""
