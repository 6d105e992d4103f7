"""scikit-learn's ``set_output`` for transformers whose input is not called ``X``.

scikit-learn provides it by wrapping ``transform`` in a function that renames the first argument to
``X``, which breaks ``transform(images=...)``. So here the wrapping is off, and ``transform`` passes
its result through `Transformer._output` instead.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from pinfast._utils.arrays import Array


class Transformer(TransformerMixin, BaseEstimator, ABC):
    """A transformer of images or sets. A subclass implements `_n_columns`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**{"auto_wrap_output_keys": None, **options})

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what ``transform`` returns its vectors in.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            None changes nothing.

        Returns
        -------
        self
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # which `clone` copies
        return self

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The names of the output's columns, such as ``fisherencoder0``.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str objects
        """
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{column}" for column in range(self._n_columns())], object)

    @abstractmethod
    def _n_columns(self) -> int: ...

    def _output(self, vectors: Array, inputs: Any) -> Any:
        """``vectors`` in the chosen container, with the index of ``inputs`` if they have one."""
        # scikit-learn 1.6 takes the index of a data frame, but not that of a series.
        inputs = inputs.to_frame() if hasattr(inputs, "to_frame") else inputs
        container = _Container(vectors, self)
        return container.set_output(**getattr(self, "_sklearn_output_config", {})).transform(inputs)


class _Container(TransformerMixin):
    """Hands finished vectors to scikit-learn's own wrapping."""

    def __init__(self, vectors: Array, owner: Transformer) -> None:
        self.vectors, self.get_feature_names_out = vectors, owner.get_feature_names_out

    def transform(self, X: object) -> Array:
        return self.vectors
