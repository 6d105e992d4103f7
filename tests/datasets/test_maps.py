import pytest

from pinfast import Sample
from pinfast.datasets import read_fixations, with_saliency_maps


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,duration\na,1234.5,-2,0.25\na,,,\nb,1,2,3",
        "Gaze\n\nStimulus;X (px);Y [px];Duration\na;1.234,5;\u22122;0,25\na;NA;NA;9\nb;1;2;3",
        'Fixation Y,Fixation X,image,duration\n-2,"1,234.5",a,2.5E-1\n2,1,b,3\nSum,1,,3',
    ],
)
def test_fixations_as_people_save_them(table, text):
    fixations = read_fixations(table(text), durations=True)
    assert list(fixations) == ["a", "b"]
    assert fixations["a"].xy.tolist() == [[1234.5, -2]]
    assert fixations["a"].durations.tolist() == [0.25]
    assert read_fixations(table(text))["a"].durations is None


def test_doubtful_numbers_are_not_guessed(table):
    with pytest.raises(ValueError, match=r"line 2: '1,234' may be 1234 or 1\.234"):
        read_fixations(table("image;x;y\na;1,234;5"))
    assert read_fixations(table("image;x;y\na;1,234;5"), decimal=",")["a"].xy[0, 0] == 1.234
    assert read_fixations(table("image,x,y\na,1.234,5"))["a"].xy[0, 0] == 1.234
    with pytest.raises(ValueError, match="line 3: 'left' is not a number"):
        read_fixations(table("image,x,y\na,1,2\na,left,2"))


def test_maps_are_matched_by_stem(make):
    root = make("cat/1.png", "dog/1.png", "Only.npy", "deep/er/x.png")
    images = ["p/dog/1.jpg", "p/cat/1.jpg", "p/cat/only.jpg", "x.jpg"]
    found = [sample.saliency_map for sample in with_saliency_maps(images, root)]
    assert found == [
        root / name for name in ("dog/1.png", "cat/1.png", "Only.npy", "deep/er/x.png")
    ]
    with pytest.raises(ValueError, match=r"matches p/cow/1\.jpg"):
        with_saliency_maps([*images, "p/cow/1.jpg"], root)
    with pytest.raises(ValueError, match="matches both"):
        with_saliency_maps(["a/only.jpg", "b/only.jpg"], root)


def test_an_image_may_lack_fixations(table):
    with pytest.warns(UserWarning, match=r"b\.jpg"):
        a, b = with_saliency_maps(["a.jpg", "b.jpg"], table("image,x,y\nC:\\study\\a.JPG,1,2"))
    assert (a.saliency_map.xy.tolist(), b.saliency_map.xy.tolist()) == ([[1, 2]], [])


def test_fixations_without_any_position_are_refused(table):
    with pytest.raises(ValueError, match="no row with both"):
        read_fixations(table("image,x,y\na.jpg,3,\n"))


def test_maps_match_crops_and_either_form_of_an_accent():
    crop = Sample("cafe\u0301.jpg", crop=(0, 0, 5, 5))
    assert with_saliency_maps([crop], {"caf\u00e9": "map.png"})[0].saliency_map == "map.png"
