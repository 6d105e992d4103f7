"""The ``pinfast`` command.

Each command has a module, and `_app` lists them and turns errors into one line. The commands share
`_options`, what they read (`_inputs`, `_labelled`, `_skipped`) and what they print (`_output` to
standard output, `_console` to standard error).

``pinfast --help`` imports all of these, so they import NumPy, scikit-learn, Rich and the library
only inside functions.
"""

from pinfast.cli._app import main

__all__ = ["main"]
