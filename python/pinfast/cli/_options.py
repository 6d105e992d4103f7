"""The arguments and options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from pinfast.cli._output import Format

DEFAULT_SEED = 0


def error_rate(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("it must lie between 0 and 1; 0.1 asks for 90% coverage")
    return value


def byte_count(text: str) -> int:
    """``4GB`` or ``512 MiB`` as bytes. A number without a unit is too easily misread."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(i?)b?", text.strip().lower())
    if match is None or float(match[1]) == 0:
        raise typer.BadParameter(f"{text!r} is not a size such as 500MB or 4GB")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2])))


ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that `pinfast train` wrote.")
]
Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A folder of class folders, a VOC folder, or a table of paths and labels.",
    ),
]
Maps = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER|TABLE",
        help="Your own saliency: maps named like the images, or a table of fixations.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Threads; by default, all usable cores."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Encode on the Dask cluster with this scheduler."),
]
Seed = Annotated[
    int,
    typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result."),
]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the results.")]
