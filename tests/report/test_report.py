from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from pinfast.report import Evaluation, html_page

PROBABILITIES = np.array([[0.9, 0.1], [0.8, 0.2], [0.45, 0.55], [0.3, 0.7], [0.95, 0.05]])


def assessed(classes, labels):
    """Five images, after a first that was skipped."""
    return SimpleNamespace(
        rows=np.arange(1, 6),
        classes=np.array(classes),
        labels=np.array(labels),
        scores=PROBABILITIES,
        probabilities=PROBABILITIES,
        sets=lambda alpha: alpha < PROBABILITIES,
    )


def test_one_label_an_image():
    evaluation = Evaluation(
        assessed(["a", "b"], list("aabba")), list("baaabb"), list("012345"), 0.25
    )
    summary = evaluation.summary()
    assert summary["accuracy"] == pytest.approx(3 / 5)
    assert summary["mean_class_accuracy"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert (summary["coverage"], summary["mean_set_size"]) == pytest.approx((4 / 5, 7 / 5))
    assert [(row["path"], row["probability"]) for row in evaluation.mistakes(9).rows] == [
        ("5", 0.95),
        ("3", 0.55),
    ]
    assert [tuple(row.values()) for row in evaluation.confusions(9).rows] == [
        ("a", "b", 1, 1 / 3),
        ("b", "a", 1, 1 / 2),
    ]
    assert {"rejected": 0.2, "accuracy": 3 / 4} in evaluation.rejection().rows


def test_ignored_labels_are_no_mistakes():
    y = np.array([[1, 1], [1, 0], [1, 1], [0, 1], [0, 1], [np.nan, 0]])
    evaluation = Evaluation(assessed(["a", "b"], (PROBABILITIES > 0.5) * 1), y, list("012345"))
    [mistake] = evaluation.mistakes(9).rows
    assert list(mistake.values()) == ["2", ["a", "b"], ["a"], "b", 0.8]
    assert evaluation.accuracy() == {"mean_average_precision": 1}


def test_the_page_stands_alone_and_names_stay_text(tmp_path):
    a, b = "</style><script>x</script>", '"><i>&amp;'
    image = tmp_path / '"><b>.png'
    Image.new("I;16", (600, 300), 40_000).save(image)
    paths = [*"01234", str(image)]
    evaluation = Evaluation(assessed([a, b], [a, a, b, b, a]), [b, a, a, a, b, b], paths)
    page = BeautifulSoup(html_page(evaluation, "</title><u>"), "html.parser")
    assert not page.select("script, i, b, u, link, [href]")
    assert {a, b, str(image), "</title><u>"} <= set(page.stripped_strings)
    assert len(page.select("figure")) == 2
    assert [element["src"][:16] for element in page.select("[src]")] == ["data:image/jpeg;"]
