"""Label Studio's full JSON export. It is flattened to the table that its other exports are."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pinfast.datasets._layouts.table import joined, read_rows
from pinfast.datasets._records import Listing
from pinfast.datasets._source import Source, reading
from pinfast.datasets._tables.text import table_of


def read(source: Source) -> Listing | None:
    listings = {}
    for file in source.label_files(".json"):
        tasks = source.json(file)
        if isinstance(tasks, list) and tasks and _is_task(tasks[0]):
            with reading(file):
                rows = [row for task in tasks for row in _rows(task)]
            found = read_rows(table_of(Path(file), rows), source)
            layout = f"Label Studio {found.layout}"
            listings[file] = replace(found, layout=layout, is_guess=False, outranks_folders=True)
    return joined(listings, source) if listings else None


def _is_task(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("data"), dict)


def _rows(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One row per annotation, with one column per control. A model's predictions are no labels."""
    annotations = task.get("annotations") or task.get("completions") or []
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        yield task["data"] | {"annotation_id": None}
    for annotation in [each for each in done if each.get("ground_truth")] or done:
        controls: dict[str, list[Any]] = {}
        for result in annotation["result"]:
            kind = result.get("type", "")
            if kind.endswith("labels") or kind in ("choices", "taxonomy"):
                size = {key: result[key] for key in result if key.startswith("original_")}
                controls.setdefault(str(result["from_name"]), []).append(result["value"] | size)
        yield task["data"] | controls | {"annotation_id": "done", "annotator": None}
