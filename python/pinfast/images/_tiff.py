"""TIFF files, which tifffile reads at their full depth."""

import math
import re
from dataclasses import replace
from typing import IO, Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.images._raster import MAX_PIXELS, Raster, Request, check_bands, raster_of, upright

# Values of the tags PhotometricInterpretation and ExtraSamples.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE = range(4)
_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA = 1, 2
# Values of the tag Compression that only Pillow's libtiff decodes in every version.
_FAX_OR_OLD_JPEG = (2, 3, 4, 6)
_NARROWEST_PAGE = 16


def is_tiff(start: bytes) -> bool:
    """Whether a file's first bytes are those of TIFF or BigTIFF, in either byte order."""
    return start[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_deep_tiff(file: IO[bytes]) -> bool:
    """Whether the header announces anything but unsigned values of up to 8 bits."""
    with _opened(file) as tiff:
        return _main_page(tiff).dtype not in (np.uint8, bool)


def tiff_raster(file: IO[bytes], request: Request) -> Raster | None:
    """The first picture of the file, or None if it is one that Pillow should convert."""
    with _opened(file) as tiff:
        page, bands = _main_page(tiff), request.reading.bands
        if page.dtype is None or page.dtype.kind not in "biuf":
            raise ValueError("its values are complex, or of an unknown type")
        if _is_for_pillow(page, request):
            return None
        if _has_one_page_per_row(tiff, page):
            request.check(*tiff.series[0].shape)
            return raster_of(tiff.series[0].asarray(maxworkers=1), bands, has_alpha=False)
        request.check(page.imagelength, page.imagewidth, page.samplesperpixel * page.imagedepth)
        if bands is not None and max(bands) > 0 and page.samplesperpixel == 1:
            pages = _channel_pages(tiff)
            check_bands(bands, len(pages))
            if any(pages[band].shape != page.shape for band in bands):
                raise ValueError("the chosen pages differ in size")
            values = np.dstack([_values(pages[band]) for band in bands])
            return _interpreted(values, page, tuple(range(len(bands))))
        return _interpreted(_values(page), page, bands)


def _opened(file: IO[bytes]) -> Any:
    import tifffile  # here, since most programs never meet a TIFF file

    file.seek(0)
    return tifffile.TiffFile(file)


def _main_page(tiff: Any) -> Any:
    """The first page that is not a preview of another."""
    if not tiff.pages:
        raise ValueError("it is cut short or damaged, and has no page")
    return next((page for page in tiff.pages if not page.is_reduced), tiff.pages.first)


def _is_for_pillow(page: Any, request: Request) -> bool:
    """Pillow converts CMYK, YCbCr, Lab and faxes. It also read all files for format 1."""
    if page.photometric not in range(4) or page.compression in _FAX_OR_OLD_JPEG:
        return True
    return request.reading.format_1 and page.planarconfig == 1 and page.dtype.kind == "u"


def _has_one_page_per_row(tiff: Any, page: Any) -> bool:
    """Unless told otherwise, tifffile writes an H x W x C array as H pages of W x C pixels.

    A real stack of pages looks the same, but its width is seldom by far its shortest side.
    """
    needed = page.imagewidth * (1 if page.imagewidth < _NARROWEST_PAGE else 2)
    if page.imagelength <= needed or not page.is_shaped:
        return False
    return tiff.series[0].axes == "QYX" and tiff.series[0].shape[0] > needed


def _channel_pages(tiff: Any) -> Any:
    """The channels of the first plane, as ImageJ and OME declare them, or else all pages."""
    series = tiff.series[0]
    if "C" not in series.axes:
        return tiff.pages
    axis = series.axes.index("C")
    stride = math.prod(series.shape[axis + 1 : -2])
    return [series[channel * stride] for channel in range(series.shape[axis])]


def _values(page: Any) -> Array:
    """The page as H x W x C. tifffile would fill the strips or tiles that are missing."""
    layout = page.keyframe
    if math.prod(layout.chunks) > 4 * MAX_PIXELS:
        raise ValueError(f"its tiles of {layout.tilewidth} x {layout.tilelength} are too large")
    starts, sizes = (np.array(part, np.int64) for part in (page.dataoffsets, page.databytecounts))
    if not layout.is_contiguous and (
        min(len(starts), len(sizes)) < math.prod(layout.chunked)
        or (starts + sizes).max() > page.parent.filehandle.size
        or not (sizes.all() or layout.is_geotiff)  # maps may leave out their empty tiles
    ):
        raise ValueError("it is truncated: some of its pixels are missing")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes x H x W x samples
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2)


def _interpreted(values: Array, page: Any, bands: tuple[int, ...] | None) -> Raster:
    values, bits = upright(values, page.tags.valueof("Orientation")), page.bitspersample
    if page.photometric == _PALETTE:
        colours = page.colormap.T  # of 16 bits, though some programs write 8
        colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return raster_of(colours.take(values[..., 0], axis=0), bands, has_alpha=False)
    if values.dtype == np.uint8 and isinstance(bits, int) and bits < 8:
        values = np.rint(values * (255 / (2**bits - 1))).astype(np.uint8)
    extra = page.extrasamples[0] if page.extrasamples else None
    has_alpha = extra in (_PREMULTIPLIED_ALPHA, _STRAIGHT_ALPHA)
    if bands is None and page.photometric == _RGB:
        values = values[..., : 3 + has_alpha]
    if bands is None and extra == _PREMULTIPLIED_ALPHA:
        values = _straightened(values)
    raster = raster_of(values, bands, has_alpha)
    return replace(
        raster,
        values=_without_gaps(raster.values, page),
        declared_white=_declared_white(page),
        white_is_zero=page.photometric == _WHITE_IS_ZERO,
    )


def _straightened(values: Array) -> Array:
    """Colours that were multiplied by their alpha, as they were before."""
    full = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    alpha = values[..., -1:] / np.float32(full)
    colours = np.minimum(values[..., :-1] / np.where(alpha > 0, alpha, 1), full)
    return np.dstack([colours.astype(values.dtype), values[..., -1]])


def _without_gaps(values: Array, page: Any) -> Array:
    """Pixels with a map's declared "no data" value, such as -9999, become its darkest."""
    if "GDAL_NODATA" not in page.tags or values.dtype == np.uint8:
        return values
    gaps = (values == page.nodata) | np.isnan(values)
    return np.where(gaps, 0 if gaps.all() else values[~gaps].min(), values)


def _declared_white(page: Any) -> int | None:
    """From BitsPerSample, MaxSampleValue or OME's SignificantBits, if one is below the type's."""
    if page.dtype.kind != "u" or page.dtype.itemsize == 1:
        return None
    significant = re.findall(r'SignificantBits="(\d\d?)"', page.description)[:1]
    stated = [2 ** int(bits) - 1 for bits in (page.bitspersample, *significant)]
    stated += np.ravel(page.tags.valueof("MaxSampleValue", ())).tolist()
    # Some programs note the brightest pixel in MaxSampleValue, so only a whole depth counts.
    depths = [2**bits - 1 for bits in range(9, 8 * page.dtype.itemsize)]
    return next((white for white in depths if white in stated), None)
