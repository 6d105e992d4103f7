"""What splits are called, and which one is read."""

from collections.abc import Collection
from pathlib import Path

# Each in order of preference.
TRAINING_SPLITS = ("train", "training", "trainval")
CALIBRATION_SPLITS = ("calibration", "calib", "cal")
VALIDATION_SPLITS = ("val", "valid", "validation", "dev")
TEST_SPLITS = ("test", "testing")
SPLIT_NAMES = TRAINING_SPLITS + CALIBRATION_SPLITS + VALIDATION_SPLITS + TEST_SPLITS


def choose_split(wanted: str | None, available: Collection[str], source: Path) -> str | None:
    """The split to read, by default the training one, or None for data without splits."""
    if not available:
        if wanted is not None:
            raise ValueError(f"{source} has no splits, so it has no split {wanted!r}")
        return None
    by_folded = {name.casefold(): name for name in available}
    for name in TRAINING_SPLITS if wanted is None else [wanted.casefold()]:
        if name in by_folded:
            return by_folded[name]
    raise ValueError(
        f"{source} has no split {wanted or 'train'!r}; choose one of {', '.join(sorted(available))}"
    )
