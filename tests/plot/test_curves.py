import subprocess
import sys

import numpy as np
import pytest

from pinfast import metrics, plot

Figure = pytest.importorskip("matplotlib.figure").Figure


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_one_class_shows_its_curve_and_average_precision(ax):
    y, scores = [1, 0, np.nan, 0, 1, 1], [6, 5, 4, 3, 2, 1]
    assert plot.precision_recall(y, scores, ax=ax) is ax
    np.testing.assert_array_equal(
        ax.lines[0].get_data()[::-1], metrics.precision_recall_curve(y, scores)
    )
    assert legend(ax) == ["AP 0.75"]


def test_class_names_stay_plain_text(ax):
    names = [r"$\notacommand$", "_hidden", "absent"]
    plot.precision_recall(names[:2], np.eye(2, 3), classes=names, ax=ax)
    assert legend(ax) == [f"AP 1.00  {name}" for name in names[:2]]


def test_of_many_classes_the_best_and_worst_are_named(ax):
    y, scores = np.eye(12), np.tile(-np.arange(12)[:, None], 12)
    plot.precision_recall(y, scores, ax=ax)
    assert len(ax.lines) == 12
    assert [int(text.split()[-1]) for text in legend(ax)] == [0, 1, 2, 3, 8, 9, 10, 11]


def test_two_models_share_one_diagonal(ax):
    plot.reliability([0, 1], [[0.9, 0.1], [0.1, 0.9]], label="a", ax=ax)
    plot.reliability([0, 1], [[0.6, 0.4], [0.4, 0.6]], label="b", ax=ax)
    assert legend(ax) == ["Ideal", "Error 0.100  a", "Error 0.400  b"]


def test_uniform_p_values_cover_as_promised(ax):
    p_values = np.tile(np.arange(1, 101)[:, None] / 100, 2)
    alphas, shares = plot.coverage(np.arange(100) % 2, p_values, ax=ax).lines[-1].get_data()
    np.testing.assert_allclose(shares, 1 - alphas)


def test_a_figure_is_made_when_none_is_given():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    ax = plot.rejection([True, False], [0.9, 0.1])
    pyplot.close(ax.figure)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), [[0, 0.5], [0.5, 1]])


def test_matplotlib_is_needed_only_to_draw():
    code = (
        "import sys; sys.modules['matplotlib'] = None\n"
        "import pinfast.plot; pinfast.plot.rejection([1], [1])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[plot]'" in result.stderr.splitlines()[-1]
