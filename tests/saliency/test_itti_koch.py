import numpy as np
import pytest
from scipy import ndimage

from pinfast import _core
from pinfast.saliency import IttiKoch


def blur(plane, taps, gain=1, step=1):
    for _ in range(2):
        offset = np.arange(len(plane)) - np.arange(0, len(plane), step)[:, None]
        matrix = sum(tap * (offset == k - (len(taps) - 1) // 2) for k, tap in enumerate(taps))
        plane = (gain * matrix / matrix.sum(axis=1, keepdims=True) @ plane).T
    return plane


def pyramid(plane):
    levels = [plane]
    while len(levels) < 9 and min(levels[-1].shape) > 1:
        levels.append(blur(levels[-1], [1, 5, 10, 10, 5, 1], step=2))
    return levels


def gabor_energy(plane, angle):
    y, x = np.mgrid[-4:5, -4:5]
    phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / 7
    filters = [wave(phase) * np.exp(-(x**2 + y**2) / 2 / (7 / 3) ** 2) for wave in (np.cos, np.sin)]
    filters = [(f - f.mean()) / (9 * f.std()) for f in filters]
    return sum(abs(ndimage.correlate(plane, f, mode="nearest")) for f in filters)


def compete(plane):
    def gaussian(values, share, gain):
        sigma = share * max(plane.shape)
        reach = min(int(3 * sigma), max(0, min(plane.shape) // 2 - 1))
        return blur(values, np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2), gain)

    for _ in range(3):
        change = gaussian(plane, 0.02, 0.5) - gaussian(plane, 0.25, 1.5) - 0.02 * plane.max()
        plane = np.maximum(0, plane + change)
    return plane


def rescaled(plane, top):
    return (plane - plane.min()) * (top / np.ptp(plane) if np.ptp(plane) >= 1e-5 else 0)


def contrast(levels):
    shape = levels[4].shape
    small = [
        ndimage.map_coordinates(
            level, (np.indices(shape) + 0.5) * 2.0 ** (4 - i) - 0.5, order=1, mode="nearest"
        )
        for i, level in enumerate(levels)
    ]
    edges = [np.minimum(np.arange(n) + 1, n - np.arange(n)) for n in shape]
    fade = np.outer(*(np.minimum(1, edge / (round(max(shape) / 20) + 1)) for edge in edges))
    pairs = [(c, c + d) for c in (2, 3, 4) for d in (3, 4) if c + d < len(levels)]
    return compete(sum(compete(rescaled(abs(small[c] - small[s]) * fade, 10)) for c, s in pairs))


def reference(rgb):
    r, g, b = np.moveaxis(rgb, 2, 0)
    brightest = np.where(rgb.max(axis=2) < 0.1, np.inf, rgb.max(axis=2))
    intensity = pyramid(rgb.mean(axis=2))
    color = sum(contrast(pyramid(c / brightest)) for c in (r - g, b - np.minimum(r, g)))
    edges = sum(contrast([gabor_energy(x, o * np.pi / 4) for x in intensity]) for o in range(4))
    return compete(rescaled(contrast(intensity) + compete(color) / 2 + compete(edges) / 4, 2))


@pytest.fixture(scope="module", params=[(131, 277, 3), (203, 70, 1)])
def scene(request):
    rng = np.random.default_rng(0)
    pixels = rng.integers(10, 60, request.param, dtype=np.uint8)
    for y, x in rng.integers(0, request.param[:2], (6, 2)):
        pixels[y : y + 25, x : x + 18] = rng.integers(0, 256, request.param[2])
    return pixels, reference(np.broadcast_to(pixels, (*pixels.shape[:2], 3)) / 255)


def test_against_the_reference(isa, scene):
    pixels, expected = scene
    assert expected.max() > 1
    for form in (pixels, pixels / np.float32(255)):
        np.testing.assert_allclose(_core.saliency.itti_koch(form), expected, atol=2e-3)


@pytest.mark.parametrize("smoothing", [0, 0.08])
def test_a_red_disc_stands_out(smoothing):
    y, x = np.mgrid[:300, :400]
    disc = np.hypot(x - 290, y - 90) < 20
    image = np.where(disc[..., None], [1, 0.25, 0.25], 0.5)
    saliency_map = IttiKoch(smoothing).map(image)
    assert disc.flat[saliency_map.argmax()]
    assert (saliency_map[90, 230] > 0.02 * saliency_map.max()) == (smoothing > 0)


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (201, 37, 90)])
def test_a_flat_image_gives_uniform_weights(isa, color):
    image = np.full((301, 403, 3), color, np.uint8)
    assert not IttiKoch().map(image).any()
    assert IttiKoch().weights(image, [[0, 0, 9, 9], [50, 50, 99, 99]]).tolist() == [1, 1]
