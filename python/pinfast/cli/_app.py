"""The list of commands, and the one place where errors become exit codes."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from pinfast.cli._audit import audit
from pinfast.cli._calibrate import calibrate
from pinfast.cli._console import tell
from pinfast.cli._demo import demo
from pinfast.cli._encode import encode
from pinfast.cli._evaluate import evaluate
from pinfast.cli._explain import explain
from pinfast.cli._info import info, installed_version
from pinfast.cli._options import with_option_groups
from pinfast.cli._predict import predict
from pinfast.cli._similar import similar
from pinfast.cli._suggest import suggest
from pinfast.cli._train import train

# What a shell reports for a process that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,  # Rich's help would double the start-up time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_ON_MODELS = (demo, train, predict, evaluate, calibrate)
_ON_COLLECTIONS = (audit, suggest, similar)
for _command in (*_ON_MODELS, *_ON_COLLECTIONS, encode, explain, info):
    app.command()(with_option_groups(_command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print("pinfast", installed_version())
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Categorise images on a CPU, with a confidence for every answer."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command on ``arguments``, by default the process's own, and return its exit code."""
    if arguments is None:
        arguments = sys.argv[1:]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell("warning", str(message))
            return _run(list(arguments) or ["--help"])
    except typer.TyperException as error:
        tell("error", f"{error.format_message().rstrip('.')} (see --help)")
        return error.exit_code
    except KeyboardInterrupt:
        tell("error", "interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        tell("error", _explained(error))
        return 1
    finally:
        _drop_unwritable_output()


def _run(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        with command.make_context("pinfast", arguments) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory: {str(error) or 'try fewer --jobs or a lower --memory-limit'}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"unexpected {type(error).__name__}: {error} (PYTHONDEVMODE=1 shows where)"


def _drop_unwritable_output() -> None:
    """Otherwise Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
