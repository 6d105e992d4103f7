"""The whole pipeline as one estimator.

`Categorizer.fit`, in `_estimator`, calls the steps in order, and each has a module: `_settings`,
`_training_set`, `_vocabulary`, `_encoding`, `_grouping`, `_channel`, `_fusing`, `_second_look`,
`_second_stage` and `_calibration`. A *channel* is one source under one saliency map, and has one
vector per image and a classifier of its own.

Prediction runs through `_features` (image to vectors), `_batch` (which gathers them), `_scorer`
(vectors to fused scores) and `_assessment` (everything that follows from those scores).
"""

from pinfast.categorizer._assessment import Assessment
from pinfast.categorizer._cache import sample_digest
from pinfast.categorizer._channel import Channel, ChannelScores
from pinfast.categorizer._estimator import Categorizer
from pinfast.categorizer._features import Features
from pinfast.categorizer._training_set import ErrorHandler
from pinfast.categorizer._vocabulary import learn_features

__all__ = [
    "Assessment",
    "Categorizer",
    "Channel",
    "ChannelScores",
    "ErrorHandler",
    "Features",
    "learn_features",
    "sample_digest",
]
