"""The support vector machine."""

from typing import Any

from sklearn.utils import check_random_state

from pinfast._utils.registry import saveable
from pinfast.classifiers._one_vs_rest import Classifier
from pinfast.classifiers._solvers._base import Solver, Training, kernel_pays
from pinfast.classifiers._solvers._streaming import StreamingSolver
from pinfast.classifiers._solvers._svm import DualSVM, NewtonSVM
from pinfast.labels import ClassWeight
from pinfast.vectors import DEFAULT_MEMORY_LIMIT

LOSSES = ("hinge", "squared_hinge")


@saveable("classifiers.SVM", "C_")
class SVM(Classifier):
    """One-vs-rest support vector machines.

    Each minimises ``|w|^2 / 2 + C sum_i weight_i loss(y_i f(x_i))`` with a free bias. The other
    parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    C : float, optional
        By default chosen by cross-validation, and kept as ``C_``.
    loss : {"hinge", "squared_hinge"}
        ``max(0, 1 - y f)``, or its square.

    Examples
    --------
    >>> SVM(C=0.25).fit([[1], [-1]], ["yes", "no"]).decision_function([[2]])
    array([1.], dtype=float32)
    """

    _regularisation = "C"
    _bytes_per_pair = 8
    _uses_disk = True

    def __init__(
        self,
        C: float | None = None,
        *,
        loss: str = "hinge",
        kernel: str = "linear",
        class_weight: ClassWeight = None,
        cv: int = 5,
        memory_limit: float = DEFAULT_MEMORY_LIMIT,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.loss = loss
        self.kernel = kernel
        self.class_weight = class_weight
        self.cv = cv
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        tall = n_rows > max(min(2000, 100 * n_features), 4 * n_features)
        fits = self._bytes_per_pair * n_rows**2 <= self.memory_limit
        return self.kernel != "linear" or kernel_pays(n_rows, n_features) or (fits and not tall)

    def check_parameters(self) -> None:
        super().check_parameters()
        if self.loss not in LOSSES:
            raise ValueError(f"loss must be one of {LOSSES}, not {self.loss!r}")

    def _solver(self, training: Training) -> Solver:
        count, width = training.vectors.shape
        if self.uses_gram(count, width):
            return DualSVM(training, self.loss)
        # Newton's steps grow with the width squared, and classes do not share them as they share
        # a pass of streaming.
        narrow = width <= min(count / 4, max(64, 256 / len(training.signed_weights)))
        if narrow and 4 * count * width <= self.memory_limit:
            return NewtonSVM(training, self.loss, check_random_state(self.random_state))
        return StreamingSolver(
            training, self.loss, lambda sample: DualSVM(sample, self.loss), self.random_state
        )
