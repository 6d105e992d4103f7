"""The images that most resemble some others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.frames import data_frame
from pinfast._utils.progress import Progress
from pinfast._utils.tables import listed, printable
from pinfast.categorizer import Categorizer, ErrorHandler
from pinfast.curation._blocks import Block, assessed_blocks
from pinfast.images import ImageLike


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """What `similar` returns. It can be indexed, and turned into an array, like its ``indices``.

    Attributes
    ----------
    indices : ndarray of shape (queries, n)
        For each query, the positions of the nearest images, the nearest first.
    similarities : ndarray of shape (queries, n)
        The cosines of their embeddings; 1 for the same picture.
    names : ndarray of shape (queries, n)
        Their paths, or "image 7" for an image in memory.
    queries : list of str
        The names of the queries.
    """

    indices: Array
    similarities: Array
    names: Array
    queries: list[str]

    def to_frame(self, library: str | None = None) -> Any:
        """Put the look-alikes in a data frame, with one row for each.

        Parameters
        ----------
        library : {"pandas", "polars"}, optional
            By default, the first of them that is installed.

        Returns
        -------
        DataFrame
            With the columns ``query``, ``rank``, ``row``, ``image`` and ``similarity``.
        """
        queries, ranks = np.indices(self.indices.shape).reshape(2, -1)
        columns = {
            "query": [self.queries[number] for number in queries],
            "rank": ranks + 1,
            "row": self.indices.ravel(),
            "image": self.names.ravel().tolist(),
            "similarity": self.similarities.ravel(),
        }
        return data_frame(columns, library)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, key: Any) -> Any:
        return self.indices[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.indices, dtype, copy=copy)

    def __repr__(self) -> str:
        lines = [f"<LookAlikes: the {self.indices.shape[1]:,} nearest to {len(self):,} image(s)"]
        for query, names, values in zip(
            self.queries[:5], self.names, self.similarities, strict=False
        ):
            shown = [f"{name} ({value:.2f})" for name, value in zip(names, values, strict=True)]
            lines.append(printable(f"{query}: {listed(shown, 3, str)}"))
        return "\n  ".join(lines) + ">"


def similar(
    model: Categorizer,
    queries: Iterable[ImageLike],
    images: Iterable[ImageLike],
    n: int = 10,
    *,
    progress: Progress | None = None,
    on_error: ErrorHandler | None = None,
) -> LookAlikes:
    """Find the images that look most like each query, by the cosine of their embeddings.

    Every call encodes all the images. To search them again and again, keep the result of
    `Categorizer.transform` in an index of Faiss or scikit-learn.

    Parameters
    ----------
    model : Categorizer
        A fitted model.
    queries : iterable of images
        Those to find look-alikes of.
    images : iterable of images
        Those to search. They may be lazy, and are read in constant memory.
    n : int
        How many to find for each query; all of them, if there are fewer.
    progress, on_error
        As for `Categorizer.fit`. A query that cannot be read is always an error.

    Returns
    -------
    LookAlikes
    """
    whole_number(n, "n")
    asked = list(assessed_blocks(model, queries, progress, None))
    if not asked:
        raise ValueError("queries is empty; give at least one image to look for")
    found = [_nothing_for(block) for block in asked]
    for block in assessed_blocks(model, images, progress, on_error):
        found = [_merged(*pair, block, n) for pair in zip(found, asked, strict=True)]
    indices, similarities, names = map(np.vstack, zip(*found, strict=True))
    return LookAlikes(indices, similarities, names, [name for own in asked for name in own.names])


def _nothing_for(queries: Block) -> list[Array]:
    return [np.empty((len(queries.rows), 0), kind) for kind in (int, np.float32, object)]


def _merged(best: list[Array], queries: Block, block: Block, n: int) -> list[Array]:
    """The rows, cosines and names of the ``n`` nearest, among the best so far and a block."""
    cosines = (queries.embeddings @ block.embeddings.T).clip(-1, 1)
    offered = np.broadcast_arrays(block.rows, cosines, np.array(block.names, object))
    both = list(map(np.hstack, zip(best, offered, strict=True)))
    order = np.argsort(-both[1], axis=1, kind="stable")[:, :n]
    return [np.take_along_axis(values, order, axis=1) for values in both]
