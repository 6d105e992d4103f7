"""The dense descriptors in float64, one patch at a time."""

import numpy as np
from scipy.ndimage import gaussian_filter


def filter_matrix(centres, size, weight):
    """Row i weights the pixels around centres[i]; the edge pixels continue outside."""
    outside = np.arange(-200, size + 200)
    weights = np.maximum(0, weight(np.abs(outside + 0.5 - np.asarray(centres)[:, None])))
    matrix = np.zeros((len(centres), size))
    np.add.at(matrix.T, outside.clip(0, size - 1), weights.T)
    return matrix / matrix.sum(axis=1, keepdims=True)


def resize(image, shape):
    for axis, size in enumerate(shape):
        factor = image.shape[axis] / size
        centres = (np.arange(size) + 0.5) * factor
        matrix = filter_matrix(centres, image.shape[axis], lambda d, f=factor: max(1, f) - d)
        image = np.moveaxis(np.tensordot(matrix, image, (1, axis)), 0, axis)
    return image


def cell_means(planes, size, step, weight):
    """patches x 4 x 4 x planes."""
    offsets = (np.arange(4) + 0.5) * size / 4
    down, across = (
        [filter_matrix(start + offsets, side, weight) for start in range(0, side - size + 1, step)]
        for side in planes.shape[:2]
    )
    return np.array([x @ np.tensordot(y, planes, 1) for y in down for x in across])


def orh(rgb, size, step, root=False):
    grey = np.pad(rgb @ [0.299, 0.587, 0.114], 1, mode="edge")
    grey = gaussian_filter(grey, size / 40, mode="nearest", radius=int(np.ceil(3 * size / 40)))
    dy, dx = (slope[1:-1, 1:-1] for slope in np.gradient(grey))
    apart = (np.arctan2(dy, dx)[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    planes = np.hypot(dx, dy)[..., None] * np.maximum(0, 1 - np.abs(apart))
    window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)
    cells = cell_means(planes, size, step, lambda d: size / 4 - d)
    values = (cells * np.outer(window, window)[..., None]).reshape(-1, 128)
    values = np.minimum(values / np.linalg.norm(values, axis=1, keepdims=True), 0.2)
    if root:
        return np.sqrt(values / values.sum(axis=1, keepdims=True))
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def col(rgb, size, step):
    means, squares = (
        cell_means(planes, size, step, lambda d: np.minimum(1, size / 8 + 0.5 - d))
        for planes in (rgb, rgb**2)
    )
    return np.stack([means, np.sqrt(np.maximum(0, squares - means**2))], axis=-1).reshape(-1, 96)
