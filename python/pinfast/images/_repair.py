"""Copies of damaged JPEG, PNG and WebP files that hold nothing but their pixels.

Pillow gives up at a fault anywhere in a file. Its one remedy is a global switch that also accepts
missing pixels, so a file that it refuses is tried again without its metadata.
"""

import io
import re
import zlib
from typing import IO

from PIL import Image

JPEG_START, PNG_START = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"

_JPEG_END, _JPEG_SCAN, _JPEG_TABLES = b"\xff\xd9", b"\xff\xda", b"\xff\xdb"
# Arbitrary bits, each with a restart marker. Whichever of the eight markers libjpeg waits for, it
# accepts one of these three in its place, and then decodes the bits.
_FILLERS = (b"\x35\xca", b"\xff\xd0"), (b"\xa7\x5c", b"\xff\xd3"), (b"\x6b\xd1", b"\xff\xd6")
_PNG_END = b"\0\0\0\0IEND" + zlib.crc32(b"IEND").to_bytes(4)
# A scan's header, up to its number of components. They follow, with two bytes each, and then its
# first and last coefficient and its precision.
_SCAN_HEADER = re.compile(rb"\xff\xda\0[\x08\x0a\x0c\x0e][\1-\4]", re.DOTALL)


def without_metadata(file: IO[bytes]) -> tuple[bytes, bytes]:
    """The file's pixels as a file, and its EXIF block. Both are empty for other formats."""
    file.seek(0)
    start = file.read(12)
    if start.startswith(JPEG_START):
        return _bare_jpeg(start + file.read())
    if start.startswith(PNG_START):
        return _bare_png(start + file.read())
    if start.startswith(b"RIFF") and start.endswith(b"WEBP"):
        return _bare_webp(start + file.read())
    return b"", b""


def _bare_png(content: bytes) -> tuple[bytes, bytes]:
    """A chunk is its length, its name, its data and a checksum."""
    kept, exif, at = [PNG_START], b"", len(PNG_START)
    while 0 <= at < len(content):
        name, end = content[at + 4 : at + 8], at + 12 + int.from_bytes(content[at : at + 4])
        if name in (b"IHDR", b"PLTE", b"tRNS", b"IDAT"):
            kept.append(content[at:end])
        elif name == b"eXIf":
            exif = content[at + 8 : end - 4]
        elif not content[end + 4 : end + 8].isalpha():  # its length is wrong
            following = re.compile(b"PLTE|tRNS|IDAT").search(content, at + 8)
            end = following.start() - 4 if following else -1
        at = end
    return b"".join([*kept, _PNG_END]), exif


def _bare_webp(content: bytes) -> tuple[bytes, bytes]:
    """A chunk is its name, its length and its data, padded to an even length."""
    kept, exif, at = [b"WEBP"], b"", 12
    while at < len(content):
        name, size = content[at : at + 4], int.from_bytes(content[at + 4 : at + 8], "little")
        chunk = content[at : (at := at + 8 + size + size % 2)]
        if name in (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF"):
            kept.append(chunk)
        elif name == b"EXIF":
            exif = chunk[8:]
    body = b"".join(kept)
    return b"RIFF" + len(body).to_bytes(4, "little") + body, exif


def _bare_jpeg(content: bytes) -> tuple[bytes, bytes]:
    """A segment is a marker of two bytes, its length and its data. The pixels follow a scan's."""
    kept, exif, at = [content[:2]], b"", 2
    while 0 <= at < len(content) and not content.startswith(_JPEG_SCAN, at):
        end = at + 2 + int.from_bytes(content[at + 2 : at + 4])
        segment = content[at:end]
        if segment[4:10] == b"Exif\0\0":
            exif = exif or segment[4:]
        if not content.startswith(b"\xff", end):  # its length is wrong
            end = content.find(_JPEG_TABLES, at + 2)
        elif segment[1] < 0xE0 or segment[4:9] == b"Adobe":  # Adobe's names the colour space
            kept.append(segment)
        at = end
    header, scans = b"".join(kept), content[at:]
    if _JPEG_END in scans:
        return header + scans, exif
    return _with_end_marker(header, scans), exif


def _with_end_marker(header: bytes, scans: bytes) -> bytes:
    """The whole file, if nothing but its end marker is missing.

    A decoder that meets the marker early makes up the remaining pixels. So the file is decoded with
    different fillers before the marker: the pictures are equal only if no filler was needed.
    """
    # A long run of zeros is space that was never written, and a last 0xFF is half of the marker.
    scans = scans[: len(scans.rstrip(b"\0")) + 64].removesuffix(b"\xff")
    pictures = set()
    for filler, restart in _FILLERS:
        ending = 32 * filler + restart + 32 * filler + _JPEG_END
        with Image.open(io.BytesIO(header + scans + ending)) as image:
            pictures.add(zlib.crc32(image.tobytes()))
            n_components, is_progressive = len(image.getbands()), "progressive" in image.info
    if len(pictures) > 1 or not _has_last_scans(scans, n_components, is_progressive):
        raise ValueError("it is truncated: some of its pixels are missing")
    return header + scans + _JPEG_END


def _has_last_scans(scans: bytes, n_components: int, is_progressive: bool) -> bool:
    """Whether every component has the scan that gives its last coefficient its last bit."""
    finished: set[int] = set()
    for header in _SCAN_HEADER.finditer(scans):
        end = header.end() + 2 * header[0][-1]
        last, precision = scans[end + 1 : end + 3].ljust(2, b"\0")
        if not is_progressive or (last == 63 and precision % 16 == 0):
            finished.update(scans[header.end() : end : 2])
    return len(finished) == n_components
