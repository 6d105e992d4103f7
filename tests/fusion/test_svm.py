import numpy as np
import pytest
from sklearn.svm import SVC

from pinfast.fusion import SVMFusion


# On many rows the SVM switches to its streaming solver, which stops a few percent from the optimum.
@pytest.mark.parametrize(("n", "tolerance"), [(300, 0.005), (2500, 0.03)])
def test_matches_libsvm_with_the_positives_weighted_up(sample, n, tolerance):
    scores, y = sample(n=n, n_classes=2, multilabel=True)
    fused = SVMFusion().fit(scores, y).fuse(scores)
    scaled = scores / scores.std(axis=(1, 2), keepdims=True)
    for features, truth, found in zip(scaled.T, y.T, fused.T, strict=True):
        svm = SVC(kernel="linear", class_weight={1: (1 - truth).sum() / truth.sum()})
        expected = svm.fit(features, truth).decision_function(features)
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
