"""What every reader returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pinfast._utils.arrays import Array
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

    @cached_property
    def multilabel(self) -> bool:
        """Whether ``y`` is an indicator."""
        return self.y.ndim == 2

    @cached_property
    def paths(self) -> list[Path]:
        """The file of each sample."""
        return [Path(sample.name) for sample in self.samples]

    def __len__(self) -> int:
        return len(self.samples)
