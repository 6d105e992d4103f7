"""The estimator that users meet."""

import os
import warnings
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from pinfast import model_file, presets
from pinfast._utils.arrays import Array
from pinfast._utils.estimators import decision_scores, forget_fit
from pinfast._utils.progress import Progress, length_of, reported
from pinfast._utils.registry import saveable
from pinfast._utils.threads import blas_limit, thread_count
from pinfast._utils.transformer import Transformer
from pinfast.categorizer._assessment import Assessment, Safeguards
from pinfast.categorizer._cache import open_cache
from pinfast.categorizer._calibration import assess_held_out, calibrated, unseen_rows, with_groups
from pinfast.categorizer._channel import ChannelScores, check_memory, train_channels
from pinfast.categorizer._distortion import are_few
from pinfast.categorizer._encoding import encode_images
from pinfast.categorizer._fusing import fuse_channels
from pinfast.categorizer._grouping import draw_folds, group_copies, search_copies
from pinfast.categorizer._parameters import changed_parts, nested_parameters
from pinfast.categorizer._scorer import Scorer
from pinfast.categorizer._second_look import train_second_look
from pinfast.categorizer._second_stage import train_second_stage
from pinfast.categorizer._settings import check_settings, resolve_settings
from pinfast.categorizer._training_set import (
    ErrorHandler,
    check_images,
    group_numbers,
    read_training_set,
)
from pinfast.categorizer._vocabulary import learn_levels, learn_maps, learn_vocabularies
from pinfast.descriptors import remembering_tokens
from pinfast.encoding import ImageEncoder
from pinfast.images import (
    ImageLike,
    LevelsLike,
    MapLike,
    PathLike,
    Sample,
    as_samples,
)
from pinfast.labels import ClassWeight, read_held_out_labels, read_labels
from pinfast.metrics import mean_average_precision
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
    "second_look_",
    "second_stage_",
    "references_",
    "copy_index_",
    "safeguards_",
    "calibrator_",
    "conformal_",
    "n_images_",
    "n_calibration_images_",
    "class_counts_",
    "class_accuracy_",
    "training_digests_",
)
class Categorizer(ClassifierMixin, Transformer):
    """Categorises images, with one label or several each, and says how sure it is.

    Parameters
    ----------
    sources : dict or list of ImageEncoder, optional
        Each gives one vector per image, and gets a classifier of its own.
    preset : str
        One of `pinfast.presets.NAMES`. It supplies every parameter that is left at None.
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
    second_look : dict or list of ImageEncoder, optional
        Costlier sources, which see only the images that ``sources`` doubt. How many those are is
        chosen out of fold. An empty dict does without the preset's.
    second_stage : classifiers.ExemplarStage, optional
        Looks again at doubtful images through the training images, whose vectors and paths the
        model then keeps. It needs one label per image.
    mirror : bool, optional
        Average each vector with that of the mirror image. It doubles the time, and helps unless
        left and right matter. Only the preset "accurate" does so by default.
    white_level : float or (float, float), optional
        The value that is white in images deeper than 8 bits, such as 4095, or the values that are
        black and white. By default, the depth that a file declares, or else what the training
        images show.
    bands : int or sequence of int, optional
        Which bands of a multi-band image to read, counted from 0: one as grey, or two or three as
        red, green and blue.
    class_weight : "balanced" or dict, optional
        How much each class counts in training.
    n_folds : int, optional
        For the out-of-fold scores on which everything after the classifiers is fitted. The default
        is 10, or 5 with the preset "pinview"; classes of fewer images get fewer.
    warm_start : bool
        Let a second `fit` keep the vocabularies of the first. With a ``cache_dir``, it then
        encodes only the images that are new or have changed.
    memory_limit : float
        Bytes. Training vectors that need more go to disk, and so does the kernel matrix of a linear
        classifier, unless streaming the vectors is faster.
    cache_dir : path, optional
        The folder for those vectors; by default the system's temporary folder. A given folder also
        keeps the vocabularies and each image's vectors for later fits.
    random_state : int or RandomState, optional
        It reaches every part that has no seed of its own.
    n_jobs : int, optional
        Threads; by default all that are allowed.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
    multilabel_ : bool
        Whether an image may have several labels.
    sources_ : dict of str to ImageEncoder
        The fitted sources.
    out_of_fold_ : Assessment
        Of the training images, each by classifiers that did not see it. It is not saved.
    copies_, conflicts_ : list of ndarray
        The positions of each set of training images that are copies of each other, and of each set
        that is one picture under different labels. They are not saved.
    features_, channels_, fusion_, second_look_, second_stage_, calibrator_, conformal_, safeguards_
        The fitted parts, in the order in which an image meets them.
    references_, copy_index_
        Sketches of the training images, by which familiarity and copies are judged.
    n_images_ : int
        How many images it was trained on.
    class_counts_ : ndarray of shape (C,)
        How many of them had each class. None for a model that was stored in format 1.
    n_calibration_images_ : int
        How many images `calibrate` was last given; 0 before that.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def stripes(kind):
    ...     wave = 0.3 * np.sin(np.arange(64) * rng.uniform(0.3, 0.6))
    ...     return 0.5 + (wave if kind == "upright" else wave[:, None]) + rng.random((64, 64)) / 9
    >>> y = ["upright", "level"] * 6
    >>> model = Categorizer(preset="fast", random_state=0).fit([stripes(kind) for kind in y], y)
    >>> model.predict([stripes("level")]).tolist()
    ['level']
    """

    n_calibration_images_: int
    class_accuracy_: Array  # out of fold; `pinfast train` sets it, for a later `--from` to compare

    # scikit-learn takes any argument but X and y for metadata, unless it is told otherwise.
    __metadata_request__fit: ClassVar = dict.fromkeys(["images", "progress", "on_error"], UNUSED)
    __metadata_request__predict: ClassVar = {"images": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"images": UNUSED}
    __metadata_request__decision_function: ClassVar = {"images": UNUSED}
    __metadata_request__transform: ClassVar = {"images": UNUSED, "progress": UNUSED}
    __metadata_request__score: ClassVar = {"images": UNUSED}

    def __init__(
        self,
        sources: Any = None,
        *,
        preset: str = presets.DEFAULT,
        classifier: Any = None,
        fusion: Any = None,
        confidence: Any = None,
        conformal: Any = None,
        saliency: Any = None,
        second_look: Any = None,
        second_stage: Any = None,
        mirror: bool | None = None,
        white_level: LevelsLike | None = None,
        bands: int | Sequence[int] | None = None,
        class_weight: ClassWeight = None,
        n_folds: int | None = None,
        warm_start: bool = False,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        cache_dir: str | os.PathLike[str] | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sources = sources
        self.preset = preset
        self.classifier = classifier
        self.fusion = fusion
        self.confidence = confidence
        self.conformal = conformal
        self.saliency = saliency
        self.second_look = second_look
        self.second_stage = second_stage
        self.mirror = mirror
        self.white_level = white_level
        self.bands = bands
        self.class_weight = class_weight
        self.n_folds = n_folds
        self.warm_start = warm_start
        self.memory_limit = memory_limit
        self.cache_dir = cache_dir
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_preset(cls, name: str, **changes: Any) -> Self:
        """Like ``Categorizer(preset=name)``, with the preset's parts spelled out as parameters.

        Parameters
        ----------
        name : str
            One of `pinfast.presets.NAMES`.
        **changes
            Any other parameters.

        Returns
        -------
        Categorizer
        """
        return cls(**{"preset": name, **presets.preset(name), **changes})

    def fit(
        self,
        images: Images,
        y: Any,
        saliency_maps: Maps = None,
        groups: Any = None,
        progress: Progress | None = None,
        on_error: ErrorHandler | None = None,
    ) -> Self:
        """Train. Every setting and every file is checked before the long work begins.

        Parameters
        ----------
        images : iterable of paths, bytes, Pillow images, arrays or Samples
        y : one label per image, or an indicator matrix of shape (n, C)
            In an indicator 1 is positive, 0 or -1 negative and NaN ignored; its columns take the
            names that a data set's samples carry. Lists of label names work too.
        saliency_maps : one array or path per image, optional
            The model then needs maps to predict, too.
        groups : one hashable per image, optional
            Images of one group, such as frames of one video, are always held out together.
            Copies of one picture are found, and join a group by themselves.
        progress : bool or callable, optional
            True draws bars. A function is called as ``progress(stage, done, total)``.
        on_error : callable, optional
            An image that cannot be read is passed to ``on_error(sample, error)`` and left out,
            instead of ending the call.

        Returns
        -------
        self
        """
        data = read_training_set(list(as_samples(images, saliency_maps)), y, groups)
        settings = resolve_settings(self.get_params(deep=False), data.samples)
        check_settings(settings, data, maps_given=saliency_maps is not None)
        earlier = getattr(self, "features_", None) if self.warm_start else None
        earlier = earlier and replace(earlier, sources=self.sources_)
        features = learn_levels(settings, data.samples, earlier)

        with ExitStack() as held:
            held.enter_context(blas_limit(thread_count(settings.n_jobs)))
            extractors = [source.extractor for source in features.sources.values()]
            held.enter_context(remembering_tokens(extractors))
            cache = held.enter_context(open_cache(features, data.samples, settings))
            known = cache.read_appearances() if cache else {}
            data = check_images(data, features, settings.n_jobs, on_error, progress, known)
            cache = cache and cache.for_readable(data.rows, data.appearances)
            features = learn_vocabularies(
                features, data.decoded, settings, are_few(data.labels), earlier, cache, progress
            )
            check_memory(features, data, settings)
            first, *later = settings.stages(features)

            plain = features.without_learned_maps()
            vectors = encode_images([plain] * len(data), data, settings, held, cache, progress)
            data = replace(data, decoded=())  # which frees the pictures
            data, duplicates = group_copies(
                plain.only(first.sources), vectors, data, settings.n_jobs
            )
            folds = draw_folds(data, settings)
            if features.learned_maps:  # they learn from the labels, so they had to wait for folds
                own_features = learn_maps(features, data, folds, settings, progress)
                vectors = encode_images(own_features, data, settings, held, None, progress)
                index = search_copies(first, vectors, data, settings.n_jobs)[1]
                duplicates = replace(duplicates, index=index)
            vectors, later_vectors = vectors[: len(first.channels)], vectors[len(first.channels) :]

            channels, held_out = train_channels(first, vectors, data, folds, settings, progress)
            fusion, fused = fuse_channels(held_out, data, folds, settings)
            second_look = looked_again = None
            if later:
                second_look, fused, looked_again = train_second_look(
                    later[0], later_vectors, fused, data, folds, settings, progress
                )
            second_stage, fused = train_second_stage(
                settings.second_stage, vectors, fusion, fused, data, folds, settings.n_jobs
            )
            references, result = assess_held_out(
                first, vectors, fused, looked_again, data, duplicates.conflicts, settings
            )

        if earlier is not None and self.n_calibration_images_:
            lost = f"the calibration on {self.n_calibration_images_:,} images no longer applies"
            warnings.warn(f"{lost}; calibrate the updated model again", stacklevel=2)
        forget_fit(self)
        self.classes_, self.multilabel_ = result.classes, result.multilabel
        self.features_, self.channels_ = first, channels
        self.fusion_, self.second_look_, self.second_stage_ = fusion, second_look, second_stage
        self.references_, self.copy_index_ = references, duplicates.index
        self.calibrator_, self.conformal_ = result.calibrator, result.conformal
        self.safeguards_, self.out_of_fold_ = result.safeguards, result
        self.copies_ = [data.rows[rows] for rows in duplicates.copies]
        self.conflicts_ = [data.rows[rows] for rows in duplicates.conflicts]
        self.n_images_, self.n_calibration_images_ = len(data), 0
        self.class_counts_ = (data.labels.indicator == 1).sum(axis=0)
        return self

    def calibrate(
        self,
        images: Images,
        y: Any,
        saliency_maps: Maps = None,
        progress: Progress | None = None,
        on_error: ErrorHandler | None = None,
        *,
        groups: Any = None,
    ) -> Self:
        """Base sets and decisions on images that training never saw, which makes them exact.

        After `fit` alone they rest on out-of-fold scores, which is close but carries no proof.
        Copies of training images are left out, with a warning.

        Parameters
        ----------
        images, y, saliency_maps, progress, on_error
            As for `fit`.
        groups : one hashable per image, optional
            Images of one group, such as tiles of one slide, tend to be right or wrong together.
            Each group therefore counts once as evidence for a precision, as do copies.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        samples = list(self._samples(images, saliency_maps))
        labels = read_held_out_labels(y, samples, self.classes_, self.multilabel_)
        if len(samples) != len(labels):
            raise ValueError(f"there are {len(samples)} images, but y has {len(labels)} rows")
        given = group_numbers(groups, len(samples))
        result = self.assess(samples, progress=progress, on_error=on_error, copies=True)
        unseen = unseen_rows(result)
        result = with_groups(result, given[result.rows])
        result = calibrated(result, labels.take(result.rows), unseen)
        self.conformal_, self.safeguards_ = result.conformal, result.safeguards
        self.n_calibration_images_ = len(unseen)
        return self

    def assess(
        self,
        images: Images,
        saliency_maps: Maps = None,
        progress: Progress | None = None,
        on_error: ErrorHandler | None = None,
        *,
        embeddings: bool = False,
        copies: bool = False,
    ) -> Assessment:
        """Everything that the model says about some images, from one encoding of them.

        Parameters
        ----------
        images, saliency_maps, progress, on_error
            As for `fit`. The images may be lazy, and are read in constant memory.
        embeddings : bool
            Also keep each image's embedding, as `transform` gives it.
        copies : bool
            Also look for copies, of training images and among the images themselves.

        Returns
        -------
        Assessment
            Labels, probabilities, sets, familiarity and decisions.
        """
        samples = reported(
            self._samples(images, saliency_maps), "predicting", length_of(images), progress
        )
        if embeddings and self.references_ is None:
            raise ValueError(
                "this model was stored by pinfast 0.1.0; train it again to embed images"
            )
        index = self.copy_index_ if copies else None
        scorer = replace(
            self._scorer(), references=self.references_, embeds=embeddings, copy_index=index
        )
        scored = scorer.score(samples, self.n_jobs, on_error)
        return Assessment(
            scored.rows,
            scored.fused,
            self.calibrator_,
            self.conformal_,
            scored.exemplars,
            evidence=scored.evidence if self.references_ else None,
            safeguards=self.safeguards_ or Safeguards(),
            embeddings=scored.embeddings if embeddings else None,
            groups=index.group(scored.fingerprints, scored.fused, self.n_jobs) if index else None,
            looked_again=scored.looked_again if self.second_look_ else None,
            seen=index.contains(scored.fingerprints) if index else None,
        )

    def transform(
        self, images: Images, saliency_maps: Maps = None, progress: Progress | None = None
    ) -> Array:
        """Embed images, so that those which look alike lie close together.

        Parameters
        ----------
        images, saliency_maps, progress
            As for `fit`.

        Returns
        -------
        float32 ndarray of shape (n, width)
            Rows of unit length and at most 512 values. Those of different fits cannot be compared.
        """
        result = self.assess(images, saliency_maps, progress, embeddings=True)
        return self._output(cast("Array", result.embeddings), images)

    def predict(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Name each image's best class.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.

        Returns
        -------
        ndarray of shape (n,) or (n, C)
            The classes or, with several labels per image, an indicator of 0 and 1.
        """
        return self._classify(images, saliency_maps).labels

    def decision_function(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Score each image for each class.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.

        Returns
        -------
        ndarray of shape (n, C) or (n,)
            As in scikit-learn, two exclusive classes give one score: the second one's lead.
        """
        scores = decision_scores(self._classify(images, saliency_maps).scores, self.multilabel_)
        return 2 * scores if scores.ndim == 1 else scores

    def predict_proba(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Give calibrated probabilities.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.

        Returns
        -------
        ndarray of shape (n, C)
        """
        return self.assess(images, saliency_maps).probabilities

    def p_values(self, images: Images, saliency_maps: Maps = None) -> Array:
        """Give conformal p-values. A small one rules the label out.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.

        Returns
        -------
        ndarray of shape (n, C)
        """
        return self.assess(images, saliency_maps).p_values

    def predict_set(self, images: Images, alpha: float = 0.1, saliency_maps: Maps = None) -> Array:
        """Give each image a set of labels that misses a true one at a rate of at most ``alpha``.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.
        alpha : float

        Returns
        -------
        bool ndarray of shape (n, C)
            With one label per image, an empty row says that the image is unfamiliar.
        """
        return self.assess(images, saliency_maps).sets(alpha)

    def channel_scores(self, images: Images, saliency_maps: Maps = None) -> ChannelScores:
        """Score images by each channel alone, as the fusion rule sees them.

        Parameters
        ----------
        images, saliency_maps
            As for `fit`.

        Returns
        -------
        scores : ndarray of shape (channels, n, C)
            In the order of ``features_.channels``.
        confidences : ndarray of the same shape, or None
        """
        samples = self._samples(images, saliency_maps)
        return self._scorer().channel_scores(samples, self.n_jobs)

    def score(
        self,
        images: Images,
        y: Any,
        saliency_maps: Maps = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Measure the model on labelled images.

        Parameters
        ----------
        images, y, saliency_maps
            As for `fit`.
        sample_weight : array-like of shape (n,), optional
            How much each image counts in the accuracy.

        Returns
        -------
        float
            The accuracy or, with several labels per image, the mean average precision.
        """
        check_is_fitted(self)
        if self.multilabel_ and sample_weight is not None:
            raise ValueError("mean average precision takes no sample_weight")
        result = self._classify(images, saliency_maps)
        if self.multilabel_:
            labels = read_held_out_labels(y, images, self.classes_, multilabel=True)
            return mean_average_precision(labels.indicator, result.scores)
        truth = read_labels(y)
        if truth.indices is None or len(truth) != len(result):
            raise ValueError(f"y must hold one label for each of the {len(result)} images")
        pairs = zip(truth.classes[truth.indices].tolist(), result.labels.tolist(), strict=True)
        right = [true == predicted for true, predicted in pairs]
        return float(accuracy_score(right, np.ones(len(right)), sample_weight=sample_weight))

    def save(self, path: PathLike) -> dict[str, object]:
        """Write the model to one file, for `pinfast.load`.

        Parameters
        ----------
        path : path

        Returns
        -------
        dict
            Any parts that a file cannot hold, as for `pinfast.save`.
        """
        check_is_fitted(self)
        return model_file.save(self, path)

    @property
    def sources_(self) -> dict[str, ImageEncoder]:
        """The fitted sources, by name, followed by those of the second look."""
        later = self.second_look_.features.sources if self.second_look_ else {}
        return self.features_.sources | later

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the parameters, as in scikit-learn.

        Parameters
        ----------
        deep : bool
            Include those of the parts, such as ``sources__orh__encoder__n_components``, even where
            the preset supplies the part.

        Returns
        -------
        dict
        """
        params = super().get_params(deep=False)
        if not deep:
            return params
        return params | nested_parameters(params)

    def set_params(self, **params: Any) -> Self:
        """Change parameters, as in scikit-learn.

        Parameters
        ----------
        **params
            Any of the names that `get_params` lists. A part that the preset supplies becomes a
            parameter of the model when one of its own is changed.

        Returns
        -------
        self
        """
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        nested = {key: value for key, value in params.items() if "__" in key}
        return super().set_params(**changed_parts(self.get_params(deep=False), nested))

    def _n_columns(self) -> int:
        return int(cast("Array", self.assess([], embeddings=True).embeddings).shape[1])

    def _samples(self, images: Images, saliency_maps: Maps) -> Iterable[Sample]:
        check_is_fitted(self)
        if saliency_maps is not None and not self.features_.needs_supplied_maps:
            raise ValueError("this model was not trained with saliency_maps, so it cannot use them")
        return as_samples(images, saliency_maps)

    def _classify(self, images: Images, saliency_maps: Maps) -> Assessment:
        """An assessment for its scores and labels alone, which familiarity never changes."""
        samples = self._samples(images, saliency_maps)
        scored = self._scorer().score(samples, self.n_jobs, None)
        safeguards = self.safeguards_ or Safeguards()
        return Assessment(
            scored.rows, scored.fused, self.calibrator_, self.conformal_, safeguards=safeguards
        )

    def _scorer(self) -> Scorer:
        return Scorer(
            self.features_, self.channels_, self.fusion_, self.second_stage_, self.second_look_
        )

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
