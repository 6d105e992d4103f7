"""What ``train`` tells of the model that it made, and of the images that it was given."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pinfast._utils.tables import Row, Share, Table, Value

if TYPE_CHECKING:
    from pinfast.categorizer import Categorizer
    from pinfast.images import Sample
    from pinfast.labels import Labels
    from pinfast.report import Evaluation

_LISTED = 10


class ClassFigures(NamedTuple):
    """A model's classes, with the figures that it has stored of them, if any."""

    classes: list[str]
    counts: dict[str, int]
    accuracy: dict[str, float]
    multilabel: bool

    @classmethod
    def of(cls, model: Categorizer) -> ClassFigures:
        classes = list(map(str, model.classes_.tolist()))
        figures = (getattr(model, name, None) for name in ("class_counts_", "class_accuracy_"))
        counts, accuracy = (
            {} if own is None else dict(zip(classes, own.tolist(), strict=True)) for own in figures
        )
        return cls(classes, counts, accuracy, model.multilabel_)


def held_out_evaluation(model: Categorizer, samples: list[Sample], labels: Labels) -> Evaluation:
    """Judge the out-of-fold answers, without any image or class that training left out."""
    import numpy as np

    from pinfast.labels import read_labels
    from pinfast.report import Evaluation

    held_out = model.out_of_fold_
    labels, kept = labels.take(held_out.rows), np.isin(labels.classes, model.classes_)
    y = labels.indicator[:, kept] if labels.indices is None else labels.classes[labels.indices]
    return Evaluation(
        replace(held_out, rows=np.arange(len(held_out))),
        read_labels(y, model.classes_),
        [samples[row].name for row in held_out.rows],
    )


def findings(
    model: Categorizer, samples: list[Sample], labels: Labels, evaluation: Evaluation
) -> tuple[dict[str, Value], list[Table]]:
    """The figures and the tables, of which most are empty for good data."""
    from pinfast.curation import audit_model
    from pinfast.report import supported_precisions

    audit, control = audit_model(model, samples, labels), model.safeguards_.precision
    assert control is not None
    summary: dict[str, Value] = {
        "copies": sum(len(rows) - 1 for rows in model.copies_),
        "independent_images": evaluation.n_groups,
        **{f"out_of_fold_{key}": value for key, value in evaluation.accuracy(True).items()},
    }

    def labels_of(row: int) -> list[str]:
        return list(map(str, labels.classes[labels.indicator[row] == 1].tolist()))

    conflicts: list[Row] = [
        {"path": samples[row].name, "picture": number, "labelled": labels_of(row)}
        for number, rows in enumerate(model.conflicts_, 1)
        for row in rows
    ]
    mislabelled: list[Row] = [
        {
            "path": row["path"],
            "labelled": row["label"],
            "predicted": row["likelier"],
            "probability": row["probability"],
        }
        for row in audit.suspect_table(min(_LISTED, len(audit.likely_wrong))).rows
    ]
    return summary, [
        Table("conflicts", "One picture under different labels", conflicts),
        Table("mislabelled", "Likely mislabelled; `pinfast audit` lists more", mislabelled),
        evaluation.weak_classes(_LISTED),
        supported_precisions(control),
    ]


def changes(before: ClassFigures, after: ClassFigures, measure: str) -> Table:
    """Each class's number of images and out-of-fold ``measure``, before and after an update."""
    comparable = before.accuracy if before.multilabel == after.multilabel else {}
    rows: list[Row] = []
    for name in dict.fromkeys(after.classes + before.classes):
        was, now = before.counts.get(name), after.counts.get(name, 0)
        change = None if was is None else f"{now - was:+,}" if now != was else "none"
        if name not in before.classes or name not in after.classes:
            change = "new" if name in after.classes else "removed"
        rows.append(
            {
                "class": name,
                "change": change,
                "images_before": was,
                "images": now,
                f"{measure}_before": Share(comparable.get(name, "nan")),
                measure: Share(after.accuracy.get(name, "nan")),
            }
        )
    return Table("changes", "What changed", rows)
