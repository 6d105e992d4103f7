import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from pinfast.images import ImageError, Reading, Sample, load_picture


@pytest.fixture
def write(tmp_path):
    def write(values, **options):
        if "bitspersample" in options:
            pytest.importorskip(
                "imagecodecs", "2026.3.6", "older versions do not write packed bits"
            )
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        return tmp_path / "a.tif"

    return write


def assert_shows(image, expected, atol=1e-3, **reading):
    pixels = load_picture(Sample(image, reading=Reading(**reading))).pixels
    levels = pixels if pixels.dtype == np.uint8 else 255 * pixels
    np.testing.assert_allclose(levels, np.atleast_3d(expected).astype(float), atol=atol)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK", "1"])
def test_orientation(rgb, tmp_path, mode, orientation):
    image = Image.fromarray(rgb).convert(mode)
    image.getexif()[274] = orientation
    image.save(path := tmp_path / "a.tif", exif=image.getexif())
    upright = ImageOps.exif_transpose(image).convert("L" if mode in "L1" else "RGB")
    with Image.open(path) as opened:
        for form in (path, opened):
            assert_shows(form, upright)
            assert load_picture(form).shape == upright.size[::-1]


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257), np.float32(1 / 255)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 5},
        {"compression": "zlib", "tile": (16, 16)},
        {"compression": "zstd"},
        {"compression": "packbits"},
    ],
)
def test_layouts_keep_their_depth(write, rgb, scale, options):
    values = rgb * scale
    assert_shows(write(values, photometric="rgb", **options), rgb)
    planes = np.moveaxis(values, 2, 0)
    assert_shows(write(planes, photometric="rgb", planarconfig="separate", **options), rgb)
    negative = (255 - rgb[..., 0]) * scale
    assert_shows(write(negative, photometric="miniswhite", **options), rgb[..., 0])


def test_palette_and_few_bits(write, rgb, rng):
    colours, indices = rng.integers(0, 256, (3, 256), np.uint16), rgb[..., 0]
    for colormap in (colours * 257, colours):
        assert_shows(write(indices, colormap=colormap, photometric="palette"), colours.T[indices])
    assert_shows(write(indices // 16, bitspersample=4), indices // 16 * 17)
    assert_shows(write(indices > 99, photometric="miniswhite"), 255 * (indices <= 99))


def test_faxes_and_jpeg(rgb, tmp_path, write):
    Image.fromarray(rgb[..., 0] > 99).save(tmp_path / "fax.tif", compression="group4")
    assert_shows(tmp_path / "fax.tif", 255 * (rgb[..., 0] > 99))
    flat = np.full((32, 32, 3), (200, 90, 30), np.uint8)
    assert_shows(write(flat, photometric="rgb", compression="jpeg"), flat, atol=3)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_only_a_declared_alpha_is_transparency(write, scale):
    values = np.array([[[51, 0, 0, 51], [9, 9, 9, 255]]], np.uint8) * scale
    for extra, first in (
        ("unassalpha", (214, 204, 204)),
        ("assocalpha", (255, 204, 204)),
        ("unspecified", (51, 0, 0)),
    ):
        assert_shows(
            write(values, photometric="rgb", extrasamples=[extra]), [[first, (9, 9, 9)]], 1
        )
    assert_shows(
        write(values[..., 2:], photometric="minisblack", extrasamples=["unassalpha"]), [[204, 9]]
    )


@pytest.mark.parametrize("planarconfig", ["contig", "separate", None])
def test_bands_are_chosen(write, rng, planarconfig):
    cube = rng.integers(0, 256, (12, 20, 6), np.uint8)
    values = np.moveaxis(cube, 2, 0) if planarconfig == "separate" else cube
    path = write(values * np.uint16(257), photometric="minisblack", planarconfig=planarconfig)
    for form in (path, values):
        with pytest.raises(ImageError, match=r"6 bands.*--bands"):
            load_picture(form)
        assert_shows(form, cube[..., [5, 0, 2]], bands=(5, 0, 2))
        assert_shows(form, cube[..., 4], bands=4)
        assert_shows(form, cube[..., 1:4] * [1, 1, 0], bands=[1, 2])
        with pytest.raises(ImageError, match="last band is 5"):
            assert_shows(form, cube, bands=6)


def test_a_cube_of_many_bands_is_not_taken_for_pages(write, rng):
    cube = rng.integers(0, 256, (70, 80, 31), np.uint8)
    assert_shows(write(cube), cube[..., 30], bands=30)


def test_complex_values_are_refused(write):
    with pytest.raises(ImageError, match="complex"):
        load_picture(write(np.ones((4, 5), np.complex64)))


def test_pages(write, rng, tmp_path):
    stack = rng.integers(0, 256, (2, 5, 12, 20), np.uint8)
    assert_shows(write(stack[0]), stack[0, 0])
    assert_shows(write(stack[0]), np.dstack(stack[0, 2:]), bands=(2, 3, 4))
    assert_shows(write(stack, imagej=True, metadata={"axes": "ZCYX"}), stack[0, 3], bands=3)
    assert_shows(write(stack, ome=True, metadata={"axes": "CZYX"}), stack[1, 0], bands=1)
    with tifffile.TiffWriter(tmp_path / "preview.tif") as writer:
        writer.write(stack[0, 0, ::2, ::2], subfiletype=1)
        writer.write(stack[0, 0])
    assert_shows(tmp_path / "preview.tif", stack[0, 0])


@pytest.mark.parametrize(
    "options",
    [
        {"bitspersample": 12},
        {"extratags": [(281, "H", 1, 4095, True)]},
        {"ome": True, "metadata": {"SignificantBits": 12}},
    ],
)
def test_a_declared_depth_is_the_white_level(write, rgb, options):
    grey = rgb[..., 0] // 4
    path = write(np.rint(grey * (4095 / 255)).astype(np.uint16), **options)
    assert_shows(path, grey, 0.1)
    assert_shows(path, grey, 0.1, white_level=65535, learned=True)
    assert_shows(path, grey / 2, 0.1, white_level=8190)


def test_a_declaration_that_is_no_depth_or_is_contradicted_is_ignored(write, rgb):
    grey = rgb[..., 0] // 2
    for stated in (4095, 127 * 257):
        assert_shows(write(grey * np.uint16(257), extratags=[(281, "H", 1, stated, True)]), grey)


def test_signed_and_float_files_are_read_without_a_model(write, rgb):
    grey = rgb[..., 0]
    grey[0, :2] = 0, 255
    assert_shows(write(np.int16(grey) * 8 - 1000), grey)
    assert_shows(write(np.float32(grey) * 0.9), grey * 0.9)
    assert_shows(write(np.float64(grey) / 10 + 290), grey)
    with_gap = np.float32(grey)
    with_gap[0, 0] = -9999
    assert_shows(
        write(with_gap, extratags=[(42113, "s", 0, "-9999", True)]),
        np.maximum(grey, grey.ravel()[1:].min()),
    )


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "jpeg"])
def test_missing_pixels_are_an_error(write, rgb, compression):
    path = write(np.tile(rgb[..., 0], (4, 4)), compression=compression, rowsperstrip=16)
    content = path.read_bytes()
    for length in (len(content) - 30, len(content) // 2, 8):
        with pytest.raises(ImageError):
            load_picture(content[:length])


def test_damaged_tags_do_not_matter(write, rgb):
    path = write(rgb, description="ImageJ=1\nimages=oops", software="a long name", metadata=None)
    with tifffile.TiffFile(path) as tiff:
        software, next_page = tiff.pages[0].tags["Software"].offset, tiff.pages.next_page_offset
    content = bytearray(path.read_bytes())
    content[software + 8 : software + 12] = content[next_page : next_page + 4] = b"\xf0\xff\xff\x7f"
    assert_shows(bytes(content), rgb)


def test_format_1_keeps_the_upper_byte_of_colour(write, rgb):
    assert_shows(write(rgb * np.uint16(16), photometric="rgb"), rgb // 16, format_1=True)
