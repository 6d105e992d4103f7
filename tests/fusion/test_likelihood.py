import numpy as np
import pytest
from scipy.special import expit, log_softmax

from pinfast import _core


def problem(rng, sources, n, n_classes, softmax):
    scores = rng.normal(size=(sources, n, n_classes))
    targets = rng.dirichlet(np.ones(n_classes), n)
    costs = rng.random((n, 1 if softmax else n_classes))
    rows = rng.permutation(n)[: n - n // 5]
    return scores, targets, costs, softmax, rows, rng.normal(size=(sources + 1, n_classes))


def reference(scores, targets, costs, softmax, rows, parameters):
    scores, targets, costs = scores[:, rows], targets[rows], costs[rows]
    logits = (scores * parameters[:-1, None]).sum(axis=0) + parameters[-1]
    if softmax:
        logs = log_softmax(logits, axis=1)
        losses, slopes = -targets * logs, np.exp(logs) - targets
    else:
        losses, slopes = np.logaddexp(0, logits) - targets * logits, expit(logits) - targets
    terms = np.concatenate([scores, np.ones_like(scores[:1])])
    return (costs * losses).sum(), (terms * costs * slopes).sum(axis=1)


@pytest.mark.parametrize("softmax", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 2), (2, 700, 16), (5, 33, 37)])
@pytest.mark.parametrize("size", [1, 100])
def test_loss_matches_float64(isa, rng, shape, softmax, size):
    *data, parameters = problem(rng, *shape, softmax)
    loss, gradient = _core.fusion.loss(*data, size * parameters, 1)
    expected_loss, expected_gradient = reference(*data, size * parameters)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    np.testing.assert_allclose(gradient, expected_gradient, atol=2e-4)


def test_any_thread_count_gives_the_same_bits(isa, rng):
    arguments = problem(rng, 3, 9000, 120, True)
    one, three = (_core.fusion.loss(*arguments, threads) for threads in (1, 3))
    assert one[0] == three[0]
    np.testing.assert_array_equal(one[1], three[1])


def test_rows_out_of_range_are_refused(rng):
    *data, _, parameters = problem(rng, 1, 4, 2, True)
    with pytest.raises(ValueError, match="out of range"):
        _core.fusion.loss(*data, [4], parameters, 1)
