"""Local descriptors: an image in, a set of described patches out.

An extractor's `extract` returns the descriptors as an array. Its `stream` returns the same patches
with the descriptors made only as an encoder reads them, which is how encoding an image avoids
holding them all.
"""

from pinfast.descriptors._dense import COL, MAX_DESCRIPTORS, ORH
from pinfast.descriptors._extractor import Extractor, decoded, describe, reads_pixels
from pinfast.descriptors._neural import NeuralPatches, remembering_tokens
from pinfast.descriptors._patches import Patches, SetLike, as_patches
from pinfast.descriptors._precomputed import Precomputed

__all__ = [
    "COL",
    "MAX_DESCRIPTORS",
    "ORH",
    "Extractor",
    "NeuralPatches",
    "Patches",
    "Precomputed",
    "SetLike",
    "as_patches",
    "decoded",
    "describe",
    "reads_pixels",
    "remembering_tokens",
]
