"""Encoders: a set of descriptors in, one vector out.

An encoder projects descriptors, *assigns* them to a vocabulary as sparse codes, and *pools* the
codes under patch weights and over a spatial pyramid. `Encoder.assign` and `Encoder.pool` are the
two steps; `Encoder.encode` fuses them when the weights are known beforehand.
"""

from pinfast.encoding._bag_of_words import BagOfWordsEncoder
from pinfast.encoding._codebook import CodebookEncoder
from pinfast.encoding._codes import Codes
from pinfast.encoding._encoder import Encoder
from pinfast.encoding._fisher import FisherEncoder, fisher_vector
from pinfast.encoding._gmm import DiagonalGMM
from pinfast.encoding._image_encoder import ImageEncoder
from pinfast.encoding._kmeans import TooFewPointsError
from pinfast.encoding._llc import LLCEncoder
from pinfast.encoding._max import MaxEncoder
from pinfast.encoding._mean import MeanEncoder
from pinfast.encoding._pyramid import PyramidLike
from pinfast.encoding._sparse_coding import SparseCodingEncoder
from pinfast.encoding._view import View, mirror_image, weigh
from pinfast.encoding._vlad import VLADEncoder

__all__ = [
    "BagOfWordsEncoder",
    "CodebookEncoder",
    "Codes",
    "DiagonalGMM",
    "Encoder",
    "FisherEncoder",
    "ImageEncoder",
    "LLCEncoder",
    "MaxEncoder",
    "MeanEncoder",
    "PyramidLike",
    "SparseCodingEncoder",
    "TooFewPointsError",
    "VLADEncoder",
    "View",
    "fisher_vector",
    "mirror_image",
    "weigh",
]
