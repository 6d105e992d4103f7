"""One-vs-rest classifiers with an unpenalised bias.

`Classifier` reads the input and keeps the fitted model; a subclass only picks a `Solver`. A solver
does its costly set-up once, then gives held-out scores or a solution at any regularisation, so one
kernel matrix serves every class, fold and candidate value. Rows leave a problem by a weight of
zero, whether they are held out or their label is ignored.

The two-stage classifiers wrap an `SVM`, and keep the training rows for a second look.
"""

from pinfast.classifiers._base import Classifier
from pinfast.classifiers._baselines import CascadedSVM, ExemplarSVM, TopNRetrainedSVM
from pinfast.classifiers._exemplar_stage import ExemplarStage, Refinement
from pinfast.classifiers._kfda import SparseKFDA
from pinfast.classifiers._logistic import SparseLogisticRegression
from pinfast.classifiers._ridge import KernelRidge
from pinfast.classifiers._svm import SVM
from pinfast.classifiers._two_stage import GramClassifier, TopNExemplarSVM

__all__ = [
    "SVM",
    "CascadedSVM",
    "Classifier",
    "ExemplarSVM",
    "ExemplarStage",
    "GramClassifier",
    "KernelRidge",
    "Refinement",
    "SparseKFDA",
    "SparseLogisticRegression",
    "TopNExemplarSVM",
    "TopNRetrainedSVM",
]
