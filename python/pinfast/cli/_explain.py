"""``pinfast explain``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from pinfast._utils.tables import Value, listed
from pinfast.cli._console import tell
from pinfast.cli._inputs import check_output, load_categorizer, with_maps
from pinfast.cli._options import Jobs, Maps, ModelFile, OutputFormat
from pinfast.cli._output import Format, print_rows

if TYPE_CHECKING:
    from pinfast._utils.arrays import Array

_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".svg")
_MOST_CLASSES = 22
_DOTS_PER_INCH = 130


def explain(
    model_file: ModelFile,
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="One image file.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A PNG, JPEG, PDF or SVG file; by default NAME-explained.png in this folder.",
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, max=_MOST_CLASSES, metavar="N", help="How many classes to show.")
    ] = 3,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Show this class instead of the likeliest; repeatable."),
    ] = None,
    maps: Maps = None,
    jobs: Jobs = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Draw where in an image the evidence for each class lies.

    If a second stage answered, the training image that won there is shown too.
    """
    from pinfast import explanation, plot
    from pinfast._utils.extras import import_extra
    from pinfast.images import Sample

    figure = import_extra("matplotlib.figure", "plot").Figure()
    output = output or Path(f"{image.stem}-explained.png")
    if output.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"cannot write {output}: its name must end in {', '.join(_SUFFIXES)}")
    model = load_categorizer(model_file, jobs)
    [sample] = with_maps([Sample(image)], maps, model.features_.needs_supplied_maps)
    check_output(output, model_file, maps, samples=[sample])
    known = {str(name): name for name in model.classes_.tolist()}
    if unknown := [name for name in label or () if name not in known]:
        raise ValueError(f"the model has no class {unknown[0]!r}; it has {listed(list(known))}")

    classes = [known[name] for name in label] if label else None
    explained = explanation.explain(model, sample, top, classes)
    if explained.unfamiliar:
        tell("warning", f"{image} is unfamiliar, so its probabilities and evidence mean little")
    row: dict[str, Value] = {"picture": str(output)}
    exemplar = None
    if model.second_stage_ is not None:
        winner = cast("Array", model.assess([sample]).exemplars)[0]
        name = model.second_stage_.names[winner] if winner >= 0 else None
        row |= {"stage": 1 if name is None else 2, "exemplar": name}
        if name is not None and Path(name).is_file():
            exemplar = Sample(name, reading=model.features_.reading)
    plot.explanation(explained, exemplar, "Training image that won", figure=figure)
    figure.savefig(output, dpi=_DOTS_PER_INCH)
    shown = zip(explained.classes.tolist(), explained.probabilities.tolist(), strict=True)
    print_rows([{"label": str(name), "probability": value, **row} for name, value in shown], form)
