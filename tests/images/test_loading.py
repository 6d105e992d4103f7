import io
import pickle
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pinfast.images import ImageError, Reading, Sample, as_samples, image_shape, load_picture


def unit(image, **options):
    pixels = load_picture(image, **options).pixels
    return pixels / (255 if pixels.dtype == np.uint8 else 1)


def test_every_form_of_one_picture_loads_alike(rgb, tmp_path):
    path = tmp_path / "é a.PNG"
    Image.fromarray(rgb).save(path)
    deep = rgb.astype(np.uint16) * 257
    forms = [path, str(path), Image.fromarray(rgb), Sample(path), np.asfortranarray(rgb)]
    for form in [*forms, deep, deep.astype(">u2"), rgb / 255]:
        picture = load_picture(form)
        assert picture.shape == (12, 20)
        assert picture.pixels.flags.c_contiguous
        assert picture.pixels.dtype in (np.uint8, np.float32)
        assert load_picture(picture) is picture
        np.testing.assert_allclose(unit(form), rgb / 255, atol=1e-7)


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (2, 2, 1)])
def test_grey_has_one_channel(shape):
    assert load_picture(np.zeros(shape, np.uint8)).pixels.shape == (*shape[:2], 1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(rgb, tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(rgb).save(path, exif=exif)
    with Image.open(path) as opened:
        upright = ImageOps.exif_transpose(opened)
    with Image.open(path) as opened:
        for form in (path, opened, opened, upright):
            picture = load_picture(form)
            assert picture.shape == ((20, 12) if orientation > 4 else (12, 20))
            np.testing.assert_array_equal(picture.pixels, upright)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bit_grey_is_not_clipped(tmp_path, suffix):
    levels = np.array([[0, 300, 32768, 65535]], np.uint16)
    Image.fromarray(levels).save(tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(unit(tmp_path / f"a.{suffix}")[..., 0], levels / 65535, atol=1e-7)


def test_transparency_lies_over_white():
    rgba = np.array([[[0, 0, 0, 0], [0, 100, 0, 255], [0, 0, 0, 51]]], np.uint8)
    expected = np.array([[[255, 255, 255], [0, 100, 0], [204, 204, 204]]]) / 255
    for form in (rgba, rgba / 255, Image.fromarray(rgba), Image.fromarray(rgba).quantize()):
        np.testing.assert_allclose(unit(form), expected, atol=1e-6)
    assert unit(Image.fromarray(rgba[..., 2:])).ravel().tolist() == [1, 0, 0.8]


def test_a_backdrop_replaces_the_white(tmp_path):
    rgba = np.array([[[255, 255, 255, 0], [255, 255, 255, 51]]], np.uint8)
    Image.fromarray(np.array([[7, 13107]], np.uint16)).save(tmp_path / "a.png", transparency=7)
    for form in (rgba, rgba / 255, Image.fromarray(rgba[..., 2:]), Sample(tmp_path / "a.png")):
        np.testing.assert_allclose(unit(form, backdrop=0)[0, :, 0], [0, 0.2], atol=1e-6)


def test_a_caller_may_refuse_a_size_before_anything_is_decoded(rgb, tmp_path):
    def refuse(sides):
        raise ValueError(f"it is {sides}")

    path = tmp_path / "a.bmp"
    Image.fromarray(rgb).save(path)
    path.write_bytes(path.read_bytes()[:100])
    for form in (Sample(path), Image.fromarray(rgb), rgb * np.nan, load_picture(rgb)):
        with pytest.raises(ImageError, match=r"it is \(12, 20\)"):
            load_picture(form, check_size=refuse)


def test_threads_may_share_an_image_that_is_not_yet_decoded(rng, tmp_path):
    pixels = rng.integers(0, 256, (500, 600, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image, ThreadPoolExecutor(4) as pool:
        for picture in pool.map(load_picture, [image] * 4):
            np.testing.assert_array_equal(picture.pixels, pixels)


@pytest.mark.parametrize("suffix", ["jpg", "bmp"])
def test_large_files_are_reduced_but_keep_their_shape(tmp_path, suffix):
    Image.new("L", (2501, 1703), 90).save(tmp_path / f"a.{suffix}")
    picture = load_picture(tmp_path / f"a.{suffix}", max_pixels=100_000)
    assert picture.shape == image_shape(tmp_path / f"a.{suffix}") == (1703, 2501)
    assert 100_000 <= picture.pixels.size < 400_000
    assert (picture.pixels == 90).all()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((4, 4), 255.0), r"\[0, 1\].*255"),
        (np.full((4, 4), np.nan), r"\[0, 1\]"),
        (np.zeros((4, 4), np.int64), "use uint8"),
        (np.zeros((8, 8, 5), np.uint8), "5 bands; choose"),
        (np.zeros((2, 3, 8, 8), np.uint8), "H x W x C"),
        (b"text", "encoded image of 4 bytes: it is not an image"),
        (np.zeros((0, 4), np.uint8), "4 x 0"),
        (np.broadcast_to(0.5, (20_000, 20_000)), "limit"),
        (None, "a path, a Pillow image"),
        ("missing.jpg", "missing.jpg: No such file"),
    ],
)
def test_bad_images_are_explained(image, message):
    with pytest.raises(ImageError, match=message):
        load_picture(image)


def test_unreadable_files_are_named(rgb, tmp_path):
    path = tmp_path / "bad.jpg"
    Image.fromarray(rgb).save(path)
    postscript = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 5 5\n%%EndComments\n%%EOF\n"
    for content in (path.read_bytes()[:-40], b"text", b"", postscript):
        path.write_bytes(content)
        with pytest.raises(ImageError, match=r"bad\.jpg"):
            load_picture(path)


def test_a_huge_file_is_refused_from_its_header(tmp_path):
    path = tmp_path / "huge.png"
    Image.new("L", (1, 1)).save(path)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(ImageError, match=r"huge\.png.*limit"):
        load_picture(path)


@given(
    suffix=st.sampled_from(["jpg", "png", "gif"]), at=st.floats(0, 0.99), byte=st.integers(0, 255)
)
def test_a_damaged_file_loads_or_is_named(tmp_path, suffix, at, byte):
    path = tmp_path / f"a.{suffix}"
    Image.radial_gradient("L").resize((16, 16)).save(path)
    content = bytearray(path.read_bytes())
    content[int(at * len(content))] = byte
    path.write_bytes(content)
    try:
        name = load_picture(path).name
    except ImageError as error:
        name = str(error)
    assert path.name in name


def test_real_formats_load_as_a_viewer_shows_them(data):
    folder = data / "image-formats"
    upright = unit(folder / "exif/Portrait_1.jpg")[::8, ::8]
    for path in folder.glob("exif/*.jpg"):
        reduced = load_picture(path, max_pixels=upright.size // 3)
        assert np.abs(reduced.pixels[::8, ::8] / 255 - upright).mean() < 0.05
    for path in folder.glob("jpeg/*.jpeg"):
        right = path.with_suffix(".png")
        right = right if right.exists() else folder / "jpeg/video-001.png"
        assert np.abs(unit(path) - unit(right)).mean() < 0.04, path
    for path in folder.glob("pngsuite/basn*.png"):
        np.testing.assert_array_equal(unit(path), unit(str(path).replace("basn", "basi")))
        assert 0.1 < unit(path).mean() < 0.9, path
    for path in folder.glob("pngsuite/t[bm]*.png"):
        assert (unit(path)[0, 0] == 1).all(), path
        assert unit(path).min() < 0.2, path
    # One drawing: opaque in colour, from a palette and in grey, and with a transparent ground.
    opaque, drawn = (unit(folder / f"pngsuite/{name}.png") for name in ("tp0n2c08", "tp1n3p08"))
    assert np.abs(unit(folder / "pngsuite/tp0n3p08.png") - opaque).max() < 0.1
    assert np.abs(unit(folder / "pngsuite/tp0n0g08.png") - opaque).mean() < 0.15
    assert ((drawn == 1) | (np.abs(drawn - opaque) < 0.1)).all()
    assert opaque[0, 0].max() < drawn[0, 0].min() == 1


def test_an_endless_strip_is_refused():
    with pytest.raises(ImageError, match="200,000 per side"):
        load_picture(np.zeros((1, 200_001), np.uint8))


def test_bytes_and_open_files_are_images(rgb, tmp_path):
    Image.fromarray(rgb).save(path := tmp_path / "a.png")
    Image.fromarray(rgb).save(written := io.BytesIO(), "TIFF")  # left at its end
    with path.open("rb") as file:
        sample = Sample(file)
    assert sample.name == pickle.loads(pickle.dumps(sample)).name == str(path)
    content = path.read_bytes()
    for form in (
        sample,
        sample,
        written,
        written,
        content,
        bytearray(content),
        memoryview(content),
    ):
        np.testing.assert_array_equal(load_picture(form).pixels, rgb)
    with path.open() as text, pytest.raises(ValueError, match="binary mode"):
        Sample(text)


def test_a_frame_may_be_declared_blue_first(rgb):
    frame = rgb[..., ::-1]
    with_alpha = np.dstack([frame, np.full((12, 20), 255, np.uint8)])
    for form in (frame, frame / 255, with_alpha, Image.fromarray(frame), load_picture(rgb)):
        np.testing.assert_allclose(unit(Sample(form, channel_order="bgr")), rgb / 255, atol=1e-6)
    with pytest.raises(ValueError, match="for arrays"):
        Sample("a.jpg", channel_order="bgr")
    with pytest.raises(ValueError, match="'rgb' or 'bgr'"):
        Sample(rgb, channel_order="grb")


def test_channels_may_come_first(rgb):
    planes = np.moveaxis(rgb, 2, 0)
    for sample in as_samples(np.stack([planes, planes])):
        np.testing.assert_array_equal(load_picture(sample).pixels, rgb)
    np.testing.assert_array_equal(load_picture(planes[:1]).pixels, rgb[..., :1])
    with pytest.raises(ValueError, match=r"\[image\] for one, or list\(images\) for three"):
        as_samples(planes)


def photograph(height, width):
    waves = np.sin(np.arange(height) / 3)[:, None] * np.cos(np.arange(width) / 5)
    grey = (120 + 80 * waves).astype(np.uint8)
    return Image.fromarray(np.dstack([grey, grey + 20, grey - 30]))


def test_a_jpeg_of_ordinary_size_gives_exactly_its_pixels(tmp_path):
    photograph(600, 800).save(path := tmp_path / "a.jpg")
    with Image.open(path) as image:
        np.testing.assert_array_equal(load_picture(path, 10_000).pixels, image)
    older = load_picture(Sample(path, reading=Reading(format_1=True)), 10_000)
    assert (older.pixels.shape, older.shape) == ((150, 200, 3), (600, 800))


@pytest.mark.parametrize(("suffix", "tolerance"), [("jpg", 0.5), ("bmp", 0)])
def test_every_form_of_a_large_photograph_is_reduced_alike(tmp_path, suffix, tolerance):
    photograph(1801, 2403).save(path := tmp_path / f"a.{suffix}")
    from_file = load_picture(path, 200_000).pixels
    assert from_file.shape == (451, 601, 3)
    with Image.open(path) as image:
        for form in (image, np.asarray(image)):
            difference = load_picture(form, 200_000).pixels - from_file.astype(int)
            assert np.abs(difference).mean() <= tolerance


def test_heic_is_read_without_changing_pillow(tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    if "HEIF" in Image.OPEN:  # imageio registers it, under the tests of the demo
        monkeypatch.delitem(Image.OPEN, "HEIF")
        monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    image, exif = photograph(64, 96), Image.Exif()
    exif[274] = 6
    pillow_heif.from_pillow(image).save(
        path := tmp_path / "a.heic", quality=95, exif=exif.tobytes()
    )
    assert np.abs(unit(path) - np.rot90(image, -1) / 255).mean() < 0.02
    assert "HEIF" not in Image.OPEN
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"a\.heic.*\[heic\]"):
        load_picture(path)
