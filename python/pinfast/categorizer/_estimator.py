"""The estimator that users meet."""

import copy
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pinfast import model_file
from pinfast._utils.arrays import Array
from pinfast._utils.estimators import forget_fit
from pinfast._utils.progress import Progress, length_of, reported
from pinfast._utils.registry import saveable
from pinfast.categorizer._assessment import Assessment
from pinfast.categorizer._predictor import Fused, Predictor
from pinfast.categorizer._scoring import ErrorHandler
from pinfast.categorizer._training import Trainer
from pinfast.images import ImageLike, MapLike, PathLike, as_samples
from pinfast.labels import ClassWeight, read_labels
from pinfast.presets import preset
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

Images = Iterable[ImageLike]
Maps = Iterable[MapLike | None] | None


@saveable(
    "categorizer.Categorizer",
    "classes_",
    "multilabel_",
    "features_",
    "channels_",
    "fusion_",
    "second_stage_",
    "calibrator_",
    "conformal_",
    "n_images_",
    "n_calibration_images_",
    "training_digests_",
)
class Categorizer(ClassifierMixin, BaseEstimator):
    """Categorises images, with one label or several each, and says how sure it is.

    Parameters left at None are those of the "balanced" preset; see `from_preset` for the others.

    Parameters
    ----------
    sources : dict or list of ImageEncoder, optional
        Each gives one vector an image, and gets a classifier of its own.
    classifier : estimator, optional
        One of `pinfast.classifiers`, or any with ``decision_function`` or ``predict_proba``.
    fusion : rule of pinfast.fusion, optional
        Combines the sources' scores; `fusion.TunedFusion` by default.
    confidence : estimator with score_samples, optional
        Fitted to each source, such as `confidence.DensityConfidence`, for rules that weight by
        confidence. Such a model keeps its training vectors.
    conformal : confidence.InductiveConformal, optional
        Turns probabilities into p-values and sets.
    saliency : map of pinfast.saliency, or list of them, optional
        Weights the patches of every source. With a list, each source is classified under each map,
        and None stands for no map. By default, the maps that come with the images, if any.
    second_stage : classifiers.ExemplarStage, optional
        Looks again at doubtful images through the training images, whose vectors and paths the
        model then keeps. It needs one label an image.
    mirror : bool
        Average each vector with that of the mirror image. It doubles the time, and helps unless
        left and right matter.
    class_weight : "balanced" or dict, optional
    n_folds : int
        For the out-of-fold scores on which everything after the classifiers is fitted.
    memory_limit : float
        Bytes. Training vectors that need more go to disk, and linear classifiers whose kernel
        matrix would need more stream the vectors instead.
    cache_dir : path, optional
        The folder for those vectors; by default the system's temporary folder. A given folder also
        keeps a copy, so that fitting the same images under other labels does not encode them again.
    random_state : int or RandomState, optional
    n_jobs : int, optional

    Attributes
    ----------
    classes_ : array of shape (C,)
    multilabel_ : bool
    out_of_fold_ : Assessment
        Of the training images, each by classifiers that did not see it. It is not saved.
    features_, channels_, fusion_, second_stage_, calibrator_, conformal_
        The fitted parts.
    n_images_ : int
    n_calibration_images_ : int
        How many images `calibrate` was last given; 0 before that.
    """

    def __init__(
        self,
        sources: Any = None,
        *,
        classifier: Any = None,
        fusion: Any = None,
        confidence: Any = None,
        conformal: Any = None,
        saliency: Any = None,
        second_stage: Any = None,
        mirror: bool = False,
        class_weight: ClassWeight = None,
        n_folds: int = 10,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        cache_dir: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sources = sources
        self.classifier = classifier
        self.fusion = fusion
        self.confidence = confidence
        self.conformal = conformal
        self.saliency = saliency
        self.second_stage = second_stage
        self.mirror = mirror
        self.class_weight = class_weight
        self.n_folds = n_folds
        self.memory_limit = memory_limit
        self.cache_dir = cache_dir
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_preset(cls, name: str, **changes: Any) -> Self:
        """A model with the parameters of one of `pinfast.presets.NAMES`, and any changes."""
        return cls(**{**preset(name), **changes})

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn, where ``sources__orh__encoder__n_components`` reaches into a dict."""
        sources = params.get("sources", self.sources)
        nested = [key for key in params if key.startswith("sources__")]
        if nested and not isinstance(sources, BaseEstimator):
            for key in nested:
                name, _, rest = key.removeprefix("sources__").partition("__")
                if not (isinstance(sources, Mapping) and name in sources and rest):
                    raise ValueError(
                        f"{key} names no parameter of a source; sources must be a dict with "
                        f"{name!r} in it, such as Categorizer.from_preset gives"
                    )
                sources[name].set_params(**{rest: params.pop(key)})
        return super().set_params(**params)

    def fit(
        self,
        images: Images,
        y: Any,
        saliency_maps: Maps = None,
        groups: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Train.

        Parameters
        ----------
        images : iterable of paths, Pillow images, arrays or Samples
        y : one label an image, or an indicator matrix
            In an indicator 1 is positive, 0 or -1 negative and NaN ignored.
        saliency_maps : one array or path an image, optional
            The model then needs maps to predict, too.
        groups : one hashable an image, optional
            Images of one group, such as frames of one video, are always held out together.
        progress : callable, optional
            Called as ``progress(stage, done, total)``.
        """
        samples = list(as_samples(images, saliency_maps))
        with ExitStack() as cleanup:
            trainer = Trainer(self.get_params(deep=False), samples, y, groups, progress, cleanup)
            features = trainer.fit_features(maps_given=saliency_maps is not None)
            channels, held_out = trainer.fit_channels(features)
        fusion, second_stage, out_of_fold = trainer.fit_decisions(held_out)
        forget_fit(self)
        self.fusion_, self.second_stage_ = fusion, second_stage
        self.features_, self.channels_, self.out_of_fold_ = features, channels, out_of_fold
        self.calibrator_, self.conformal_ = out_of_fold.calibrator, out_of_fold.conformal
        self.classes_, self.multilabel_ = trainer.labels.classes, trainer.labels.multilabel
        self.n_images_, self.n_calibration_images_ = len(samples), 0
        return self

    def calibrate(
        self, images: Images, y: Any, saliency_maps: Maps = None, progress: Progress | None = None
    ) -> Self:
        """Base p-values and sets on images that training never saw, which makes them exact.

        After `fit` alone they rest on out-of-fold scores, which is close but carries no proof.
        """
        check_is_fitted(self)
        labels = read_labels(y, self.classes_)
        if labels.multilabel != self.multilabel_:
            kind = "an indicator matrix" if self.multilabel_ else "one label an image"
            raise ValueError(f"y must be {kind}, as it was in training")
        if length_of(images) not in (None, len(labels)):
            raise ValueError(f"there are {length_of(images)} images, but y has {len(labels)} rows")
        probabilities = self.assess(images, saliency_maps, progress).probabilities
        self.conformal_ = copy.copy(self.conformal_).fit(probabilities, labels)
        self.n_calibration_images_ = len(labels)
        return self

    def assess(
        self,
        images: Images,
        saliency_maps: Maps = None,
        progress: Progress | None = None,
        on_error: ErrorHandler | None = None,
    ) -> Assessment:
        """Labels, scores, probabilities, p-values and sets, for the price of one of them.

        With ``on_error``, an image that cannot be encoded is passed to ``on_error(sample, error)``
        and left out, instead of ending the call.
        """
        check_is_fitted(self)
        if saliency_maps is not None and not self.features_.needs_supplied_maps:
            raise ValueError("this model was not trained with saliency_maps, so it cannot use them")
        samples = reported(
            as_samples(images, saliency_maps), "predicting", length_of(images), progress
        )
        predictor = Predictor(self.features_, self.channels_, self.fusion_, self.second_stage_)
        nothing = Fused(np.empty(0, int), np.empty((0, len(self.classes_))), np.empty(0, int))
        parts = [nothing, *predictor.run(samples, self.n_jobs, on_error)]
        rows, fused, exemplars = map(np.concatenate, zip(*parts, strict=True))
        return Assessment(rows, fused, self.calibrator_, self.conformal_, exemplars)

    def predict(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Each image's best class or, after training on an indicator, an indicator of 0 and 1."""
        return self.assess(images, saliency_maps).labels

    def decision_function(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Scores, images x classes. As in scikit-learn, two exclusive classes give one column."""
        scores = self.assess(images, saliency_maps).scores
        return (
            scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 and not self.multilabel_ else scores
        )

    def predict_proba(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Calibrated probabilities, images x classes."""
        return self.assess(images, saliency_maps).probabilities

    def p_values(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Conformal p-values, images x classes; a small one rules the label out."""
        return self.assess(images, saliency_maps).p_values

    def predict_set(self, images: Images, alpha: float = 0.1, saliency_maps: Maps = None) -> Array:
        """Booleans, images x classes, that miss a true label with probability at most ``alpha``.

        An empty row says "none of these".
        """
        return self.assess(images, saliency_maps).sets(alpha)

    def score(self, images: Images, y: Any, saliency_maps: Maps = None) -> float:
        """The accuracy or, after training on an indicator, the mean average precision."""
        from pinfast.metrics import mean_average_precision

        check_is_fitted(self)
        assessment = self.assess(images, saliency_maps)
        if self.multilabel_:
            return mean_average_precision(
                read_labels(y, self.classes_).indicator, assessment.scores
            )
        truth = read_labels(y)
        if truth.indices is None or len(truth) != len(assessment):
            raise ValueError(f"y must hold one label for each of the {len(assessment)} images")
        pairs = zip(truth.classes[truth.indices].tolist(), assessment.labels.tolist(), strict=True)
        return float(np.mean([true == predicted for true, predicted in pairs]))

    def save(self, path: PathLike) -> dict[str, object]:
        """Write one file for `pinfast.load`, and return any parts that it cannot hold."""
        check_is_fitted(self)
        return model_file.save(self, path)

    def _check_state(self) -> None:
        if not hasattr(self, "classes_"):
            return
        if len(self.channels_) != len(self.features_.channels):
            raise ValueError("the classifiers do not match the sources")
        if (
            not len(self.classes_)
            == len(self.calibrator_.classes_)
            == len(self.conformal_.classes_)
        ):
            raise ValueError("the calibration does not match the classes")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_label = True
        return tags
