"""The PinView report's footnotes 2 and 7, which give no figures.

Footnote 2: a bag of words gains from weights as Fisher vectors do, but stays behind them.
Footnote 7: a linear classifier leads to the same conclusions as the kernel one, at a lower level.
"""

from sklearn.base import clone

from bench.experiments import voc_scores
from bench.experiments.intervals import compared, mean_precision
from bench.experiments.tables import Table, gain, with_interval
from pinfast.classifiers import SVM, SparseLogisticRegression
from pinfast.encoding import BagOfWordsEncoder

WORDS = BagOfWordsEncoder(1024, 64, normalize="l1", max_descriptors=128_000)
KERNEL_SLR = SparseLogisticRegression(kernel="precomputed")
BASELINE = "Fisher vectors, kernel SLR"
# The classifier, and the encoder if it is not the report's.
SYSTEMS = {
    BASELINE: (KERNEL_SLR, None),
    "1,024 words, kernel SLR": (KERNEL_SLR, WORDS),
    "Fisher vectors, linear SLR": (SparseLogisticRegression(), None),
    "Fisher vectors, kernel SVM": (SVM(kernel="precomputed"), None),
    "Fisher vectors, linear SVM": (SVM(), None),
}


def run(cache, training, test):
    """For each system, the sum of COL and ORH without and with the true boxes as weights."""
    estimates = {
        name: [_sum(cache, *system, training, test, kind) for kind in voc_scores.MAPS.values()]
        for name, system in SYSTEMS.items()
    }
    return {
        name: {"unweighted": compared(plain, estimates[BASELINE][0]), "boxes": compared(own, plain)}
        for name, (plain, own) in estimates.items()
    }


def tables(results):
    header = ["COL + ORH", "mAP", "Against the first row", "With boxes", "Gain from boxes"]
    rows = [
        [name, with_interval(plain), gain(plain), f"{boxes['value']:.1f}", gain(boxes)]
        for name, (plain, boxes) in zip(results, map(dict.values, results.values()), strict=True)
    ]
    title = "Footnotes 2 and 7. Words against Fisher vectors, and linear against kernel classifiers"
    note = "The report gives no figures. The boxes are the true ones (IF-SBB), so an oracle."
    return [Table(title, header, rows, note)]


def figures(results):
    return {}


def _sum(cache, classifier, encoder, training, test, weighting):
    total = 0
    for chain in voc_scores.ENCODERS.values():
        chain = chain if encoder is None else clone(chain).set_params(encoder=encoder)
        source = voc_scores.Source(chain, training, test, weighting)
        total = total + voc_scores.scores(cache, classifier, source).test
    return mean_precision(test.y, total)
