"""Questions of likeness, answered from short sketches of the images' long vectors.

`sketch` folds an image's vectors into a few thousand values. `References` compares a sketch with
those of some training images, which gives the image's embedding and how alike it is to them.
`find_copies` works on a few hundred bits of each sketch, and on the images' `Appearance`.
"""

from pinfast.embedding._appearance import N_STATISTICS, Appearance, appearance_of
from pinfast.embedding._copies import Copies, CopyIndex, find_copies, joined
from pinfast.embedding._fingerprints import VECTOR_BITS, fingerprints, short_sketch
from pinfast.embedding._references import MOST_REFERENCES, N_MEASURES, References
from pinfast.embedding._sketch import sketch

__all__ = [
    "MOST_REFERENCES",
    "N_MEASURES",
    "N_STATISTICS",
    "VECTOR_BITS",
    "Appearance",
    "Copies",
    "CopyIndex",
    "References",
    "appearance_of",
    "find_copies",
    "fingerprints",
    "joined",
    "short_sketch",
    "sketch",
]
