"""The arguments and options that several commands take."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from pinfast.cli._output import Format

DEFAULT_SEED, DEFAULT_PRECISION = 0, 0.95


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """``command`` with each parameter whose type is a dataclass spelled out as its options.

    Typer reads options from a function's signature, and has no way to share a set of them.
    """
    own = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    parameters: list[inspect.Parameter] = []
    for name, parameter in own.items():
        is_group = name in groups
        parameters += (
            inspect.signature(groups[name]).parameters.values() if is_group else [parameter]
        )

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def error_rate(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("it must lie between 0 and 1; 0.1 asks for 90% coverage")
    return value


def share_right(value: float) -> float:
    if not 0 < value < 1:
        raise typer.BadParameter("it must lie between 0 and 1; 0.95 asks that 95% be right")
    return value


def byte_count(text: str) -> int:
    """``4GB`` or ``512 MiB`` as bytes. A number without a unit is too easily misread."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(i?)b?", text.strip().lower())
    if match is None or float(match[1]) == 0:
        raise typer.BadParameter(f"{text!r} is not a size such as 500MB or 4GB")
    return round(float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmgt".index(match[2])))


def levels(text: str) -> float | tuple[float, float]:
    """``4095`` as the white level, or ``-1024:3071`` as the black and the white level."""
    black, colon, white = text.rpartition(":")
    try:
        return (float(black), float(white)) if colon else float(white)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a level such as 4095 or -1024:3071") from None


def band_numbers(text: str) -> tuple[int, ...]:
    """``3,2,1`` as numbers."""
    try:
        return tuple(map(int, text.replace(",", " ").split()))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a list of bands such as 3,2,1") from None


ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file that `pinfast train` wrote.")
]
Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="Class folders, a table, or COCO, YOLO, VOC, CVAT, LabelMe or Label Studio files.",
    ),
]
Images = Annotated[
    list[Path], typer.Argument(metavar="IMAGES...", help="Files, folders to search, or tables.")
]
AnySplit = Annotated[
    str | None, typer.Option(metavar="NAME", help="The split to read; by default, all of them.")
]
TrainingSplit = Annotated[
    str | None, typer.Option(metavar="NAME", help="The split to read; by default, train.")
]
Maps = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER|TABLE",
        help="Your own saliency: maps named like the images, or a table of fixations.",
    ),
]
WhiteLevel = Annotated[
    Any,
    typer.Option(
        metavar="[BLACK:]WHITE",
        parser=levels,
        help="White in images deeper than 8 bits, such as 4095; by default it is learned.",
    ),
]
Bands = Annotated[
    Any,
    typer.Option(
        metavar="R,G,B",
        parser=band_numbers,
        help="One to three bands of multi-band images, counted from 0.",
    ),
]
Precision = Annotated[
    float,
    typer.Option(
        metavar="SHARE",
        callback=share_right,
        help="The share of the accepted answers that must be right.",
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
