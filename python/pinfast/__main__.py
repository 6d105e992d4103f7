"""``python -m pinfast`` is the command."""

from pinfast.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
