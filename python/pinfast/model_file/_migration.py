"""How objects from files of older formats become today's.

A step takes the fields of one stored object, whose own parts have been migrated already, and
changes them in place to those of the next format. Classes without a step are unchanged.
"""

from collections.abc import Callable
from typing import Any

from pinfast.images import Reading

FORMAT_VERSION = 2

Fields = dict[str, Any]
Step = Callable[[Fields], None]

# By the format that a step reads, and then by the stored name of the class.
_STEPS: dict[int, dict[str, Step]] = {version: {} for version in range(1, FORMAT_VERSION)}


def migrate(name: str, fields: Fields, version: int) -> None:
    """Bring the fields of an object that was stored in format ``version`` up to date."""
    for older in range(version, FORMAT_VERSION):
        if step := _STEPS[older].get(name):
            step(fields)


def _step(version: int, *names: str) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        _STEPS[version] |= dict.fromkeys(names, step)
        return step

    return register


@_step(1, "classifiers.CandidateExemplars")
def _drop_empty_cache(fields: Fields) -> None:
    fields.pop("_cache", None)


@_step(1, "descriptors.COL")
def _keep_every_scale(fields: Fields) -> None:
    fields["max_zoom"] = None


@_step(1, "descriptors.ORH")
def _keep_every_scale_unmirrored(fields: Fields) -> None:
    fields.update(max_zoom=None, mirrored_scales=())


@_step(1, "descriptors.NeuralPatches")
def _read_last_layer(fields: Fields) -> None:
    """The file only names its network, which is read and pinned when it is first needed."""
    fields.update(layer=None, unit_length=False, mean=None, std=None, network_=None)
    fields["precision"] = "float32"  # nearer than int8 to bfloat16, which is gone


@_step(1, "encoding.ImageEncoder")
def _keep_the_encoders_reading(fields: Fields) -> None:
    if "encoder_" in fields:
        fields["reading_"] = Reading(format_1=True)


@_step(1, "categorizer.Categorizer")
def _add_categorizer_fields(fields: Fields) -> None:
    if "classes_" in fields:
        fields |= dict.fromkeys(["second_look_", "references_", "copy_index_", "safeguards_"])
        fields["class_counts_"] = None
    fields |= {
        "preset": "balanced",
        "second_look": None,
        "warm_start": False,
        "white_level": None,
        "bands": None,
    }


@_step(1, "categorizer.Features")
def _keep_the_reading(fields: Fields) -> None:
    fields["reading"] = Reading(format_1=True)
