"""Least squares on targets of +1 and -1."""

from pinfast._utils.registry import saveable
from pinfast.classifiers._one_vs_rest import Classifier
from pinfast.classifiers._solvers._base import Solver, Training, kernel_pays
from pinfast.classifiers._solvers._ridge import DualRidge, NormalEquations
from pinfast.classifiers._solvers._streaming import StreamingSolver


@saveable("classifiers.KernelRidge", "alpha_")
class KernelRidge(Classifier):
    """One-vs-rest least squares, with one factorisation for all classes.

    Each class minimises ``sum_i weight_i (y_i - f(x_i))^2 + alpha |w|^2`` with a free bias. The
    other parameters, the attributes and the methods are those of `Classifier`.

    Parameters
    ----------
    alpha : float, optional
        By default chosen by cross-validation, and kept as ``alpha_``.

    Examples
    --------
    >>> KernelRidge(alpha=2).fit([[1], [-1]], ["yes", "no"]).predict([[0.5]])
    array(['yes'], dtype='<U3')
    """

    _bytes_per_pair = 12
    _uses_disk = True

    def uses_gram(self, n_rows: int, n_features: int) -> bool:
        if self.kernel != "linear" or kernel_pays(n_rows, n_features):
            return True
        fits = self._bytes_per_pair * n_rows**2 <= self.memory_limit
        return fits and not self._is_tall(n_rows, n_features)

    def _is_tall(self, n_rows: int, n_features: int) -> bool:
        return n_rows > 3 * n_features and 40 * n_features**2 <= self.memory_limit

    def _solver(self, training: Training) -> Solver:
        if self.uses_gram(*training.vectors.shape):
            return DualRidge(training)
        if self._is_tall(*training.vectors.shape):
            return NormalEquations(training)
        return StreamingSolver(training, "squared_error", DualRidge, self.random_state)
