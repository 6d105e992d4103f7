import pytest

from pinfast.datasets import read_dataset


@pytest.fixture
def cells(table):
    """Reads a table with these cells in its column of labels."""

    def read(name, values, **options):
        rows = (
            f'{"a" * n}.jpg,"{v.replace(chr(34), 2 * chr(34))}"' for n, v in enumerate(values, 1)
        )
        return read_dataset(table("\n".join([f"path,{name}", *rows])), **options)

    return read


@pytest.mark.parametrize(
    "both",
    [
        "scab rust",
        "scab, rust",
        "scab/rust",
        "scab + rust",
        "scab\nrust",
        "[scab, rust]",
        "['scab', 'rust']",
        '["scab","rust"]',
        "['scab' 'rust']",
        "{'rust', 'scab'}",
        "('scab', 'rust')",
        '{"choices": ["scab", "rust"]}',
    ],
)
def test_several_labels_however_they_are_listed(cells, both):
    dataset = cells("labels", [both, "scab", "rust", "golden retriever"])
    assert dataset.classes == ["golden retriever", "rust", "scab"]
    assert dataset.y.tolist() == [[0, 1, 1], [0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_tags_that_never_stand_alone(cells):
    tags = ["clear road", "clear water", "haze road", "haze water", "clear road water"]
    assert cells("tags", tags).classes == ["clear", "haze", "road", "water"]


@pytest.mark.parametrize(
    "names",
    [
        ["golden retriever", "labrador retriever"],
        ["hot dog", "dog"],
        ["tench, Tinca tinca", "Free (ok)", "(none)"],
    ],
)
def test_names_of_several_words_stay_whole(cells, names):
    assert cells("label", names).y.tolist() == names


def test_doubt_about_spaces_names_the_option(cells):
    names = ["tiger", "shark", "tiger shark"]
    with pytest.warns(UserWarning, match="'tiger shark' is read as one label.*--label-separator"):
        assert cells("label", names).y.tolist() == names
    assert cells("label", names, label_separator=" ").classes == ["shark", "tiger"]
    assert cells("labels", names, label_separator="").y.tolist() == names


def test_class_numbers_between_spaces(cells):
    assert cells("Target", ["16 0", "7 1 0", "5"]).classes == ["0", "1", "16", "5", "7"]


def test_doubt_about_commas_names_the_option(cells):
    with pytest.warns(UserWarning, match="'a,b' is read as one label"):
        cells("label", ["a,b", "a,c"])


def test_vectors_of_0_and_1_are_not_taken_for_names(cells):
    with pytest.raises(ValueError, match=r"line 2: \[1 0 0\] names no class"):
        cells("label", ["[1 0 0]", "[0, 1, 0]"])
