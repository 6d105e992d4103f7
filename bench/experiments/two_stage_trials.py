"""The measurements behind Yamasaki and Chen's tables, one split at a time.

Vocabularies are learned on other images, so one Gram matrix serves every split.
"""

import time

import numpy as np
from sklearn.base import clone

from bench.experiments.protocols import caltech_splits
from pinfast.classifiers import SVM, CascadedSVM, ExemplarStage, ExemplarSVM, TopNRetrainedSVM
from pinfast.descriptors import ORH
from pinfast.encoding import ImageEncoder, LLCEncoder, SparseCodingEncoder, VLADEncoder
from pinfast.folds import assign_folds
from pinfast.metrics import mean_class_accuracy
from pinfast.vectors import Vectors

RULES = {"literal": "Literal rule", "tuned": "Tuned (default)"}
CANDIDATE_COUNTS = (2, 3, 5, 10)
TOP_COUNTS = range(1, 11)


def encoders(n_words, *names):
    """The paper's two encoders with ``n_words``, or a stronger one of ours, by name."""
    sift = ORH(16, 6, 1, max_pixels=300 * 300)
    parts = {
        "ScSPM": (sift, SparseCodingEncoder(n_words)),
        "LLC": (sift, LLCEncoder(n_words)),
        "VLAD": (ORH(16, 3, root=True, max_pixels=300 * 300), VLADEncoder(512, 100, position=1)),
    }
    return {name: ImageEncoder(*parts[name], random_state=0) for name in names}


def trial_record(cache, encoder, dataset, vocabulary_images, per_class, split, in_depth):
    """``in_depth`` adds the baselines and the other numbers of candidates."""
    gram = cache.get(_gram, encoder, dataset, vocabulary_images)
    y = np.unique(dataset.y, return_inverse=True)[1]
    trial = Trial(gram, y, *caltech_splits(dataset.y, per_class, split + 1)[split], cache.n_jobs)
    record = {"first": trial.first_stage()}
    for rule in RULES:
        counts = CANDIDATE_COUNTS if in_depth else (3,)
        record[rule] = {str(count): trial.second_stage(rule, count) for count in counts}
    return record | ({"baselines": trial.baselines()} if in_depth else {})


class Trial:
    """One split under one encoder, with the first stage that every method shares."""

    def __init__(self, gram, y, train, test, n_jobs):
        self.gram, self.rows = gram[np.ix_(train, train)], gram[np.ix_(test, train)]
        self.y, self.truth, self.n_jobs = y[train], y[test], n_jobs
        self.folds = assign_folds(self.y, random_state=0)
        self.svm = SVM(kernel="precomputed", n_jobs=n_jobs).fit(self.gram, self.y, folds=self.folds)
        self.scores = self.svm.class_scores(self.rows)

    def accuracy(self, scores):
        return 100 * mean_class_accuracy(self.truth, scores.argmax(axis=1))

    def first_stage(self):
        hits = np.argsort(-self.scores, axis=1, kind="stable") == self.truth[:, None]
        right, sure = hits[:, 0], self.scores.max(axis=1) >= 0
        return {
            "accuracy": self.accuracy(self.scores),
            "top": [100 * hits[:, :count].any(axis=1).mean() for count in TOP_COUNTS],
            "positive": [int((sure & right).sum()), int((sure & ~right).sum())],
            "negative": [int((~sure & right).sum()), int((~sure & ~right).sum())],
        }

    def second_stage(self, rule, n_candidates):
        stage = ExemplarStage(n_candidates, rule=rule, threshold=0, n_jobs=self.n_jobs)
        held_out = (self.svm.out_of_fold_scores_, self.folds) if rule == "tuned" else ()
        stage.fit(self.gram, self.y, *held_out)
        start = time.process_time()
        scores = stage.refine(self.scores, self.rows).scores
        seconds = time.process_time() - start
        return {
            "accuracy": self.accuracy(scores),
            "milliseconds": 1e3 * seconds / max(1, int(stage.doubtful(self.scores).sum())),
            "setting": f"{stage.negatives_}, {stage.pooling_}" if stage.active_ else "idle",
        }

    def baselines(self):
        shared = {"kernel": "precomputed", "n_jobs": self.n_jobs}
        models = {
            "Modified SVM-kNN, N = 3": TopNRetrainedSVM(C=self.svm.C_, **shared),
            "Cascaded classification model": CascadedSVM(C=self.svm.C_, random_state=0, **shared),
            "Exemplar-SVM": ExemplarSVM(**shared),
        }
        return {
            name: self.accuracy(model.fit(self.gram, self.y).class_scores(self.rows))
            for name, model in models.items()
        }


def _gram(cache, encoder, dataset, vocabulary_images):
    """The dot products of all the images' vectors."""
    fitted = clone(encoder).set_params(n_jobs=cache.n_jobs).fit(vocabulary_images.samples)
    with Vectors(len(dataset), fitted.encoder_.length_, cache_dir=cache.folder) as vectors:
        for row, vector in enumerate(fitted.stream(dataset.samples)):
            vectors[row] = vector
        return vectors.gram(cache.n_jobs)
