"""``pinfast info``"""

from pathlib import Path
from typing import Annotated, Any

import typer

from pinfast._utils.tables import Row, Table, Value
from pinfast.cli._options import OutputFormat
from pinfast.cli._output import Format, print_results
from pinfast.cli._settings import reading_summary


def info(
    model_file: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A model file to describe.")
    ] = None,
    form: OutputFormat = Format.TABLE,
) -> None:
    """Show how pinfast runs here, and what a model holds."""
    summary, tables = ({}, []) if model_file is None else _model(model_file)
    print_results({**summary, **_installation()}, tables, form)


def installed_version() -> str:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name="pinfast")), "(not installed)")


def _installation() -> dict[str, Value]:
    from pinfast import _core
    from pinfast._utils.threads import thread_count

    return {
        "version": installed_version(),
        "instruction_set": _core.isa,
        "supported_instruction_sets": _core.supported_isas(),
        "openmp": _core.openmp_threads() > 0,
        "threads": thread_count(None),
    }


def _model(path: Path) -> tuple[dict[str, Value], list[Table]]:
    from pinfast.categorizer import Categorizer
    from pinfast.model_file import describe, load
    from pinfast.report import supported_precisions

    contents = describe(path)
    summary: dict[str, Value] = {
        "model": str(path),
        "kind": contents.class_name,
        "file_format": contents.format_version,
        "bytes": contents.size,
        "classes": contents.classes or None,
    }
    if contents.slots:  # only Python can fill these, so the model cannot be loaded here
        return {**summary, "parts_to_supply": list(contents.slots)}, []
    model = load(path)
    if not (isinstance(model, Categorizer) and contents.classes):
        return {**summary, "settings": _in_one_line(contents.summary)}, []
    features = model.features_
    summary |= {
        "labels_per_image": "several" if model.multilabel_ else "one",
        "training_images": model.n_images_,
        "calibration_images": model.n_calibration_images_,
        "judges_familiarity": model.references_ is not None,
        **reading_summary(features.reading),
        "saliency": [_in_one_line(item) for item in features.maps if item is not None] or None,
        "classifier": _in_one_line(model.classifier),
        "fusion": type(model.fusion_).__name__,
    }
    sources: list[Row] = [
        {
            "source": name,
            "descriptors": type(source.extractor_).__name__,
            "encoder": type(source.encoder_).__name__,
            "components": source.encoder_.n_components,
            "vector_length": source.encoder_.length_,
        }
        for name, source in features.sources.items()
    ]
    control = model.safeguards_ and model.safeguards_.precision
    promises = [supported_precisions(control)] if control else []
    return summary, [Table("sources", "Sources", sources), *promises]


def _in_one_line(part: Any) -> str:
    return "default" if part is None else " ".join(str(part).split())
