from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
from scipy.stats import binomtest

from pinfast.report import Evaluation, html_page

PROBABILITIES = np.array([[0.9, 0.1], [0.8, 0.2], [0.45, 0.55], [0.3, 0.7], [0.95, 0.05]])


def assessed(classes, labels, probabilities=PROBABILITIES, **others):
    """Images after a first that was skipped. Answers above 0.6 are accepted."""
    labels = np.array(labels)
    sure = probabilities.max(axis=1) > 0.6
    fields = {
        "rows": np.arange(len(labels)) + 1,
        "classes": np.array(classes),
        "multilabel": labels.ndim == 2,
        "labels": labels,
        "scores": probabilities,
        "probabilities": probabilities,
        "sets": lambda alpha: alpha < probabilities,
        "accepted": lambda _: probabilities > 0.6 if labels.ndim == 2 else sure,
        "decisions": lambda _: np.where(sure, "accept", "review"),
        "safeguards": SimpleNamespace(precision=None),
        "judges_familiarity": True,
        "unfamiliar": np.zeros(len(labels), bool),
        "groups": None,
        "seen": None,
    }
    return SimpleNamespace(**fields | others)


def with_mistakes(wrong, count=200, **others):
    """Sure answers "a", of which the first few are wrong."""
    result = assessed(["a", "b"], ["a"] * count, np.tile([0.95, 0.05], (count, 1)), **others)
    return Evaluation(result, ["a"] + ["b"] * wrong + ["a"] * (count - wrong), ["x"] * (count + 1))


def verdicts(evaluation):
    return {promise.name: promise.verdict for promise in evaluation.promises}


def test_one_label_per_image():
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
    assert [row["precision"] for row in evaluation.per_class().rows] == [2 / 3, 1 / 2]
    assert [(row["share"], row["right"]) for row in evaluation.decisions().rows] == [
        (4 / 5, 3 / 4),
        (1 / 5, 0),
        (0, None),
    ]
    wilson = binomtest(3, 5).proportion_ci(method="wilson")
    assert summary["accuracy_interval"] == pytest.approx(wilson, abs=1e-4)


@pytest.mark.parametrize(
    ("wrong", "coverage", "precision"),
    [(9, "kept", "kept"), (15, "kept", "short"), (25, "short", "BROKEN"), (35, "BROKEN", "BROKEN")],
)
def test_a_promise_is_broken_only_beyond_chance(wrong, coverage, precision):
    found = verdicts(with_mistakes(wrong))
    assert found["coverage"].startswith(coverage)
    assert found["precision"].startswith(precision)


def test_a_small_calibration_leaves_more_to_chance():
    safeguards = SimpleNamespace(precision=SimpleNamespace(n_examples_=30))
    assert verdicts(with_mistakes(35, safeguards=safeguards))["coverage"] != "BROKEN"


def test_copies_count_once_and_training_images_not_at_all():
    copied = with_mistakes(40, groups=np.arange(200) // 20)
    assert "BROKEN" not in verdicts(copied).values()
    assert [promise.images for promise in copied.promises] == [10, 10, 10]
    assert verdicts(with_mistakes(9, seen=np.arange(200) >= 20))["precision"] == "BROKEN"
    assert with_mistakes(9, seen=np.ones(200, bool)).promises == []


def test_the_page_opens_with_a_broken_promise():
    def first_section(evaluation):
        return BeautifulSoup(html_page(evaluation, "t"), "html.parser").select_one("h1 + *")

    assert "alarm" not in first_section(with_mistakes(0, unfamiliar=np.arange(200) < 6))["class"]
    alarm = first_section(with_mistakes(0, unfamiliar=np.arange(200) < 20))
    assert "10.0% of the images are unfamiliar" in alarm.text


def test_the_matrix_of_many_classes_shows_the_most_confused():
    y = np.repeat(np.arange(1000), 2)
    labels = np.where(y == 700, 3, y)
    result = assessed(np.arange(1000), labels, np.eye(1000)[labels])
    page = html_page(Evaluation(result, [0, *y], ["x"] * 2001), "t")
    matrix = BeautifulSoup(page[: page.index("Most confident")], "html.parser").select(".matrix tr")
    assert len(matrix) == 25
    assert [[cell.text for cell in row][:3] for row in matrix[1:3]] == [
        ["700", "", "2"],
        ["3", "", "2"],
    ]


def test_ignored_labels_are_no_mistakes():
    y = np.array([[1, 1], [1, 0], [1, 1], [0, 1], [0, 1], [np.nan, 0]])
    evaluation = Evaluation(assessed(["a", "b"], (PROBABILITIES > 0.5) * 1), y, list("012345"))
    [mistake] = evaluation.mistakes(9).rows
    assert list(mistake.values()) == ["2", ["a", "b"], ["a"], "b", 0.8]
    assert evaluation.accuracy() == {"mean_average_precision": 1}
    assert [(promise.name, promise.images) for promise in evaluation.promises[1:3]] == [
        ("precision of 'a'", 2),
        ("precision of 'b'", 1),
    ]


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
