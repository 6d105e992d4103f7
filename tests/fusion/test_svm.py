import numpy as np
import pytest
from sklearn.svm import SVC

from pinfast.fusion import SVMFusion


@pytest.mark.parametrize("n", [150, 2500])  # on a kernel matrix, and by Newton's method
def test_matches_libsvm_with_the_positives_weighted_up(sample, n):
    scores, y = sample(n=n, n_classes=2, multilabel=True)
    fused = SVMFusion().fit(scores, y).fuse(scores)
    scaled = scores / scores.std(axis=(1, 2), keepdims=True)
    for features, truth, found in zip(scaled.T, y.T, fused.T, strict=True):
        svm = SVC(kernel="linear", class_weight={1: (1 - truth).sum() / truth.sum()})
        expected = svm.fit(features, truth).decision_function(features)
        np.testing.assert_allclose(found, expected, atol=0.005 * np.abs(expected).max())
