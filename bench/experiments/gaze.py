"""How well each automatic map predicts where people look, on the OSIE fixations."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.base import clone

from bench.experiments.intervals import accuracy, compared
from bench.experiments.tables import Table, gain, with_interval
from pinfast import saliency
from pinfast.datasets import find_images, with_saliency_maps
from pinfast.images import load_picture

BASELINE = "Centred Gaussian"
FIXED = {
    BASELINE: saliency.CenteredGaussian(),
    "Itti-Koch": saliency.IttiKoch(),
    "Itti-Koch, smoothed": saliency.IttiKoch(smoothing=0.08),
}
OPENCV = {"spectral residual": "SpectralResidual", "fine-grained": "FineGrained"}
LEARNED = {
    "Objectness": saliency.Objectness(random_state=0),
    "PatchProbability": saliency.PatchProbability(random_state=0),
    "NearestNeighbors": saliency.NearestNeighbors(random_state=0),
    "TreeSOM": saliency.TreeSOM(random_state=0),
}


def run(cache, training, folder):
    """The mean over images of the AUC. ``training`` is the `Dataset` with boxes to learn from."""
    areas = {name: cache.get(_gaze_fixed, kind, folder) for name, kind in FIXED.items()}
    for name, method in OPENCV.items():
        areas[f"OpenCV {name}"] = cache.get(_gaze_opencv, method, 0, folder)
        areas[f"OpenCV {name}, smoothed"] = cache.get(_gaze_opencv, method, 0.04, folder)
    for name, kind in LEARNED.items():
        areas[f"{name}, from gaze"] = cache.get(_gaze_cross_validated, kind, folder)
    from_boxes = cache.get(_gaze_from_boxes, LEARNED["Objectness"], training, folder)
    areas["Objectness, from VOC boxes"] = from_boxes
    return {name: compared(accuracy(own), accuracy(areas[BASELINE])) for name, own in areas.items()}


def tables(results):
    rows = [[name, with_interval(row), gain(row)] for name, row in results.items()]
    note = (
        "Fixated pixels against all pixels, in %, with 95% intervals. Maps learned from gaze are "
        "cross-validated in 5 folds of images, which share a vocabulary that saw no gaze."
    )
    return [Table("Gaze on OSIE", ["Map", "AUC", "Against the centred Gaussian"], rows, note)]


def figures(results):
    return {}


def area_under_curve(saliency_map, xy):
    """The chance that a fixated pixel outranks a random one; a tie counts half."""
    x, y = np.rint(xy).astype(int).T
    inside = (x >= 0) & (x < saliency_map.shape[1]) & (y >= 0) & (y < saliency_map.shape[0])
    ranked, fixated = np.sort(saliency_map, axis=None), saliency_map[y[inside], x[inside]]
    ranks = [np.searchsorted(ranked, fixated, side) for side in ("left", "right")]
    return np.mean(ranks) / ranked.size


def _samples(folder):
    return with_saliency_maps(find_images([folder / "images"]), folder / "fixations.csv")


def _areas(draw, samples):
    """The map is drawn from the image alone."""
    return np.array([area_under_curve(draw(own.image), own.saliency_map.xy) for own in samples])


def _gaze_fixed(cache, kind, folder):
    return _areas(kind.map, _samples(folder))


def _gaze_opencv(cache, method, smoothing, folder):
    import cv2

    def draw(image):
        blue_first = np.ascontiguousarray(load_picture(image).pixels[..., ::-1])
        _, values = getattr(cv2.saliency, f"StaticSaliency{method}_create")().computeSaliency(
            blue_first
        )
        return gaussian_filter(values, smoothing * len(values))

    return _areas(draw, _samples(folder))


def _gaze_from_boxes(cache, kind, training, folder):
    fitted = clone(kind).set_params(n_jobs=cache.n_jobs).fit(training.samples, training.y)
    return _areas(fitted.map, _samples(folder))


def _gaze_cross_validated(cache, kind, folder):
    samples, kind = _samples(folder), clone(kind).set_params(n_jobs=cache.n_jobs)
    maps = kind.cross_fit(kind.teacher(samples, None), folds=np.arange(len(samples)) % 5)
    return np.hstack([_areas(own.map, [sample]) for own, sample in zip(maps, samples, strict=True)])
