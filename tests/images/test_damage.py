"""Damage outside the pixels does not matter, and missing pixels are an error."""

import io
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, PngImagePlugin

from pinfast.images import ImageError, load_picture

JPEG_KINDS = [
    {},
    {"progressive": True},
    {"restart_marker_blocks": 1},
    {"subsampling": 0, "optimize": True},
]


@pytest.fixture
def encode(rng):
    image = Image.fromarray(rng.integers(0, 256, (24, 40, 3), np.uint8))

    def encode(kind, orientation=None, **options):
        if orientation:
            options["exif"] = Image.Exif()
            options["exif"][274] = orientation
        image.save(file := io.BytesIO(), kind, **options)
        return file.getvalue()

    return encode


def assert_alike(damaged, whole):
    np.testing.assert_array_equal(load_picture(damaged).pixels, load_picture(whole).pixels)
    assert not ImageFile.LOAD_TRUNCATED_IMAGES


def chunk(name, data):
    return len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"not a header", b"II*\0\xff\xff\xff\x7f", b"II*\0\x08\0\0\0\x09\0"]
)
def test_broken_exif(encode, kind, exif):
    assert_alike(encode(kind, exif=b"Exif\0\0" + exif), encode(kind))


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_needs_no_end_marker(encode, options):
    whole = encode("JPEG", 6, **options)
    for damaged in (whole[:-2], whole[:-1], whole[:-2] + bytes(3), whole + b"trailing"):
        assert_alike(damaged, whole)


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_that_is_cut_anywhere_else_is_refused(encode, options):
    whole = encode("JPEG", **options)
    markers = [at for at in range(len(whole) - 8) if whole[at] == 255 and whole[at + 1]]
    for length in [*range(3, len(whole) - 4, 23), *markers, *(at + 2 for at in markers)]:
        with pytest.raises(ImageError):
            load_picture(whole[:length])


def test_a_jpeg_that_is_cut_at_a_restart_marker_is_refused():
    for n_rows in range(2, 11):  # so that each of the eight markers is once the last
        image = Image.linear_gradient("L").resize((16, 8 * n_rows))
        image.save(file := io.BytesIO(), "JPEG", restart_marker_rows=1)
        last = file.getvalue().rindex(bytes([0xFF, 0xD0 + (n_rows - 2) % 8]))
        for length in range(last, last + 3):
            with pytest.raises(ImageError, match="truncated"):
                load_picture(file.getvalue()[:length])


@pytest.mark.parametrize(
    "segment",
    [
        b"\xff\xe0\0\x06JFIF",
        b"\xff\xe2\0\x0eICC_PROFILE\0",
        b"\xff\xe2\0\x09MPF\0bad",
        b"\xff\xfe\xff\xf0too long",
    ],
)
def test_broken_jpeg_segments(encode, segment):
    whole = encode("JPEG", 6)
    tables = whole.index(b"\xff\xdb")
    assert_alike(whole[:tables] + segment + whole[tables:], whole)


@pytest.mark.parametrize(
    "bad",
    [
        chunk(b"tEXt", b"a\0b")[:-1] + b"?",
        chunk(b"pHYs", b"short"),
        chunk(b"iCCP", b"a\0\x07b"),
        chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(PngImagePlugin.MAX_TEXT_CHUNK + 1))),
        b"\0\1\0\0tEXta wrong length",
    ],
    ids=["checksum", "short", "profile", "long text", "length"],
)
def test_broken_png_chunks(encode, bad):
    whole = encode("PNG", 6)
    for at in (whole.index(b"IDAT") - 4, len(whole) - 12):
        assert_alike(whole[:at] + bad + whole[at:], whole)


@pytest.mark.parametrize(
    ("kind", "options"), [("PNG", {}), ("GIF", {}), ("WEBP", {"xmp": b"x" * 40})]
)
def test_only_the_end_of_a_file_may_be_missing(encode, kind, options):
    whole = encode(kind, **options)
    assert_alike(whole[: -1 if kind == "GIF" else -12], whole)
    with pytest.raises(ImageError):
        load_picture(whole[:-100])
