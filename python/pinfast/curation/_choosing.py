"""Which images are most worth a person's label."""

from collections.abc import Iterable

import numpy as np

from pinfast._utils.arrays import Array, whole_number
from pinfast._utils.estimators import margins
from pinfast._utils.progress import Progress
from pinfast.categorizer import Categorizer, ErrorHandler
from pinfast.curation._blocks import assessed_blocks
from pinfast.images import ImageLike

# One choice in this many goes to an unfamiliar image, which may be a new class or only rubbish.
_CHOICES_PER_UNFAMILIAR = 5
# An image is worth half as much as the most doubtful one when 2 n others are more doubtful.
_HALF_WORTH = 2
# Within this cosine distance of a chosen image, another adds nothing.
_ALIKE = 0.02


def to_label(
    model: Categorizer,
    images: Iterable[ImageLike],
    n: int = 30,
    *,
    progress: Progress | None = None,
    on_error: ErrorHandler | None = None,
) -> Array:
    """Choose the images whose labels would teach a model most.

    They are those whose best two classes are closest, spread out so that they differ from each
    other. About one in five is an unfamiliar image, if there are any. Copies of training images are
    never chosen.

    Parameters
    ----------
    model : Categorizer
        A fitted model.
    images : iterable of images
        Without labels. They may be lazy; only their embeddings are kept.
    n : int
        How many to choose.
    progress, on_error
        As for `Categorizer.fit`.

    Returns
    -------
    ndarray of int
        The positions of ``n`` images, or of all if there are fewer, the most useful first.
    """
    whole_number(n, "n")
    embeddings, facts = [], []
    for block in assessed_blocks(model, images, progress, on_error, copies=True):
        result = block.assessment
        assert result.seen is not None
        embeddings.append(block.embeddings)  # never joined, which would hold them twice
        clearness = margins(result.scores, result.multilabel)
        facts.append((block.rows, clearness, result.unfamiliar, result.seen))
    if not facts:
        return np.empty(0, int)
    rows, clearness, unfamiliar, seen = map(np.concatenate, zip(*facts, strict=True))
    ranks = np.lexsort([clearness, unfamiliar | seen]).argsort()
    worth = 1 / (1 + ranks / (_HALF_WORTH * n))
    return rows[_spread_out(embeddings, worth, unfamiliar, ~seen, n)]


def _spread_out(
    embeddings: list[Array], worth: Array, unfamiliar: Array, free: Array, n: int
) -> list[int]:
    """Choose in turn the largest worth times distance from the nearest image chosen so far."""
    chosen, distances = [], np.ones(len(worth))
    for turn in range(min(n, free.sum())):
        wants_unfamiliar = turn % _CHOICES_PER_UNFAMILIAR == _CHOICES_PER_UNFAMILIAR // 2
        fresh = free & (distances > _ALIKE)
        options = fresh & (unfamiliar == wants_unfamiliar), fresh, free
        gains = np.where(next(filter(np.any, options)), worth * distances, -np.inf)
        chosen.append(row := int(gains.argmax()))
        free[row], vector = False, _row_of(embeddings, row)
        cosines = np.concatenate([block @ vector for block in embeddings])
        distances = np.minimum(distances, 1 - cosines)
    return chosen


def _row_of(blocks: list[Array], row: int) -> Array:
    ends = np.cumsum([len(block) for block in blocks])
    number = np.searchsorted(ends, row, side="right")
    return blocks[number][row - ends[number]]
