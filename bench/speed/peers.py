"""The peers that both a race and the sweep use. Each imports its package only when called."""

import numpy as np


def normalised(X):
    return X / np.abs(X).sum(axis=1, keepdims=True)


def faiss_l1(X, Y):
    import faiss

    return faiss.pairwise_distances(X, Y, faiss.METRIC_L1)


def numpy_p_values(calibration, test):
    n = len(calibration)
    return (1 + n - np.searchsorted(np.sort(calibration), test)) / (n + 1)


def crepes_p_values(calibration, test):
    from crepes import ConformalClassifier

    return ConformalClassifier().fit(calibration).predict_p(test, smoothing=False)


def opencv_means(saliency_map, boxes):
    import cv2

    sums = cv2.integral(saliency_map, sdepth=cv2.CV_64F)
    x0, y0, x1, y1 = boxes.astype(np.intp).T
    return (sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]) / ((x1 - x0) * (y1 - y0))


def opencv_fine_grained(pixels):
    import cv2

    cv2.setNumThreads(1)
    return cv2.saliency.StaticSaliencyFineGrained_create().computeSaliency(pixels)


def spams_codes(X, atoms):
    import spams

    return spams.lasso(X.T, D=atoms.T, lambda1=0.15, lambda2=2e-4, mode=2, numThreads=1).T


def faiss_llc(X, words):
    """Each descriptor's five nearest words, and their coefficients."""
    import faiss

    nearest = faiss.knn(X, words, 5)[1]
    offsets = words[nearest]
    offsets -= X[:, None]
    scatter = offsets @ offsets.transpose(0, 2, 1)
    diagonal = np.einsum("tii->ti", scatter)
    diagonal += 1e-4 * diagonal.sum(axis=1, keepdims=True)
    codes = np.linalg.solve(scatter, np.ones((len(X), 5, 1), np.float32))[..., 0]
    return nearest, codes / codes.sum(axis=1, keepdims=True)


def vlfeat_vlad(X, words):
    from cyvlfeat.kmeans import kmeans_quantize
    from cyvlfeat.vlad import vlad

    assignments = np.zeros((len(X), len(words)), np.float32)
    assignments[np.arange(len(X)), kmeans_quantize(X, words)] = 1
    return vlad(X, words, assignments, square_root=True)
