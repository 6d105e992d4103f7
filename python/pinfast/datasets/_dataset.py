"""What every reader returns, and the rule for splits that they share."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from pinfast.arrays import Array
from pinfast.images import Sample


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images, ready for ``fit(dataset.samples, dataset.y)``.

    Attributes
    ----------
    samples : list of Sample
    y : array of shape (n,) or (n, n_classes)
        One label an image, as text, or an indicator: 1 is positive, 0 negative and NaN ignored.
    classes : list of str
        Sorted. They name the columns of an indicator.
    groups : array of shape (n,), optional
        Images of one group must stay in one fold.
    split : str, optional
        The split that was read, if the data has splits.
    """

    samples: list[Sample] = field(repr=False)
    y: Array = field(repr=False)
    classes: list[str]
    groups: Array | None = field(default=None, repr=False)
    split: str | None = None

    @property
    def multilabel(self) -> bool:
        """Whether ``y`` is an indicator."""
        return self.y.ndim == 2

    @property
    def paths(self) -> list[Path]:
        """The file of each sample."""
        return [Path(sample.name) for sample in self.samples]

    def __len__(self) -> int:
        return len(self.samples)


def choose_split(wanted: str | None, available: Collection[str], source: Path) -> str | None:
    """The split to read, by default the training one, or None for data without splits."""
    if not available:
        if wanted is not None:
            raise ValueError(f"{source} has no splits, so it has no split {wanted!r}")
        return None
    by_folded = {name.casefold(): name for name in available}
    for name in ["train", "training", "trainval"] if wanted is None else [wanted.casefold()]:
        if name in by_folded:
            return by_folded[name]
    raise ValueError(
        f"{source} has no split {wanted or 'train'!r}; choose one of {', '.join(sorted(available))}"
    )
