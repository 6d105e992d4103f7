"""Descriptors that the user made elsewhere."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np

from pinfast._utils.registry import saveable
from pinfast.descriptors._extractor import Extractor
from pinfast.descriptors._patches import Patches, as_patches
from pinfast.images import ImageLike, as_sample, image_name


@saveable("descriptors.Precomputed")
class Precomputed(Extractor):
    """Reads descriptors instead of computing them.

    What is read may be `Patches`, a T x D array, one vector (a set of one), or the path of a
    ``.npy`` file of either.

    Parameters
    ----------
    name : str, optional
        The entry of ``Sample.features`` to read. By default, whatever stands in for the image.

    Examples
    --------
    >>> from pinfast import Sample
    >>> Precomputed("sift").extract(Sample("cat.jpg", features={"sift": np.ones((5, 128))}))
    <Patches: 5 descriptors of 128 values>
    """

    max_pixels = 0

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def check_parameters(self) -> None:
        if not isinstance(self.name, Hashable):
            raise ValueError(f"name must be a key of Sample.features, not {self.name!r}")

    def stream(self, image: ImageLike, threads: int = 1) -> Patches:
        sample = as_sample(image)
        features: dict[Any, Any] = {None: sample.image, **(sample.features or {})}
        if self.name not in features:
            raise ValueError(
                f"{sample.name} has no features called {self.name!r}; "
                f"pass Sample(image, features={{{self.name!r}: ...}})"
            )
        found, name = features[self.name], sample.name
        if isinstance(found, str | os.PathLike):
            name = image_name(found)
            try:
                found = np.lib.format.open_memmap(found, mode="r")
            except (OSError, ValueError) as error:
                raise ValueError(f"cannot read {name} as a .npy file: {error}") from error
        if not isinstance(found, Patches) and np.ndim(found) == 1:
            found = np.asarray(found)[None]
        return as_patches(found, f"the descriptors of {name}")
