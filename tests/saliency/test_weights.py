import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pinfast.saliency import patch_weights

REDUCTIONS = ["mean", "max", "center"]


def reference(saliency_map, boxes, reduce, shape):
    cells = np.array(saliency_map.shape)
    weights = []
    for box in boxes.astype(np.float64):
        low, high = box[[1, 0]] * cells / shape, box[[3, 2]] * cells / shape
        down, across = (
            np.diff(np.clip(np.arange(n + 1), a, b))
            for n, a, b in zip(cells, low, high, strict=True)
        )
        cover = np.outer(down, across)
        if reduce == "mean":
            weights.append((cover * saliency_map).sum() / cover.sum())
        elif reduce == "max":
            weights.append(saliency_map[np.ix_(down > 2.5e-4, across > 2.5e-4)].max())
        else:
            weights.append(
                saliency_map[tuple(np.clip((low + high) // 2, 0, cells - 1).astype(int))]
            )
    return weights


def test_worked_example(isa):
    weights = [patch_weights([[0, 1], [2, 5]], [[0, 0, 2, 2]], how).item() for how in REDUCTIONS]
    assert weights == [2, 5, 5]


@pytest.mark.parametrize("reduce", REDUCTIONS)
@pytest.mark.parametrize("cells", [(37, 53), (1, 1), (6, 17), (90, 71)])
def test_against_the_reference(isa, rng, reduce, cells):
    saliency_map = rng.random(cells, np.float32)
    grid = [(x, y, x + 8, y + 8) for y in range(0, 30, 7) for x in range(0, 46, 5)]
    corners = rng.uniform(-3, (50, 34), (40, 2))
    loose = np.hstack([corners, corners + rng.uniform(3.5, 30, (40, 2))])
    boxes = np.vstack([grid, loose]).astype(np.float32)
    weights = patch_weights(saliency_map, boxes, reduce, shape=(37, 53))
    np.testing.assert_allclose(weights, reference(saliency_map, boxes, reduce, (37, 53)), rtol=1e-6)


def test_a_long_row_of_boxes(isa, rng):
    row = rng.random((1, 1300), np.float32)
    boxes = [(x, 0, x + 1, 1) for x in range(1300)]
    np.testing.assert_allclose(patch_weights(row, boxes), row[0], rtol=1e-6)


@given(st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=4, max_size=4))
@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_any_box_gets_a_value_of_the_map(reduce, corners):
    box = np.sort(np.reshape(corners, (2, 2)), axis=0).reshape(1, 4)
    assert 1.999 < patch_weights([[2, 3, 2], [3, 2, 3]], box, reduce).item() < 3.001


def test_class_dependent_maps(rng):
    maps = rng.random((9, 11, 3))
    maps[..., 1] = 0
    boxes = [[0, 0, 4, 4], [3, 2, 11, 9]]
    weights = patch_weights(maps, boxes)
    assert weights.shape == (2, 3)
    np.testing.assert_array_equal(weights[:, 2], patch_weights(maps[..., 2], boxes))
    np.testing.assert_array_equal(weights[:, 1], 1)


def test_empty_parts_of_a_map_weigh_exactly_nothing(isa, rng):
    saliency_map = rng.random((200, 300)) ** 20
    saliency_map[100:, 150:] = 0
    boxes = [[0, 0, 9, 9]] + [[x + 0.3, 120.7, x + 20, 190.1] for x in range(150, 280)]
    assert np.flatnonzero(patch_weights(saliency_map, boxes)).tolist() == [0]
    assert (patch_weights(saliency_map, boxes[1:]) == 1).all()
    assert patch_weights(saliency_map, []).shape == (0,)


@pytest.mark.parametrize(
    "bad",
    [
        {"saliency_map": [[-1.0]]},
        {"saliency_map": [[np.nan]]},
        {"saliency_map": [1.0]},
        {"boxes": [[5, 0, 2, 1]]},
        {"boxes": [[0, 0, np.inf, 1]]},
        {"boxes": [[0, 0]]},
        {"reduce": "sum"},
        {"shape": (0, 3)},
    ],
)
def test_errors_name_the_argument(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        patch_weights(**{"saliency_map": [[1]], "boxes": [[0, 0, 1, 1]], **bad})
