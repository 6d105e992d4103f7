"""Classifiers of feature vectors, with an unpenalised bias.

`KernelClassifier` reads the input and turns scores into answers. Under it, `Classifier` is the base
of the four one-vs-rest classifiers, each of which only picks a solver from ``_solvers``.
`GramClassifier` is the base of those in ``_two_stage``, which keep the training rows for a second
look.
"""

from pinfast.classifiers._base import KernelClassifier
from pinfast.classifiers._kfda import SparseKFDA
from pinfast.classifiers._logistic import SparseLogisticRegression
from pinfast.classifiers._one_vs_rest import Classifier
from pinfast.classifiers._ridge import KernelRidge
from pinfast.classifiers._svm import SVM
from pinfast.classifiers._two_stage._base import GramClassifier
from pinfast.classifiers._two_stage._baselines import CascadedSVM, ExemplarSVM, TopNRetrainedSVM
from pinfast.classifiers._two_stage._candidates import Refinement
from pinfast.classifiers._two_stage._stage import ExemplarStage
from pinfast.classifiers._two_stage._top_n import TopNExemplarSVM

__all__ = [
    "SVM",
    "CascadedSVM",
    "Classifier",
    "ExemplarSVM",
    "ExemplarStage",
    "GramClassifier",
    "KernelClassifier",
    "KernelRidge",
    "Refinement",
    "SparseKFDA",
    "SparseLogisticRegression",
    "TopNExemplarSVM",
    "TopNRetrainedSVM",
]
