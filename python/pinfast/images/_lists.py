"""From whatever a caller passes as several images to samples."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

from pinfast._utils.tables import listed
from pinfast.images._sample import ImageLike, MapLike, Sample, as_sample, image_name


def as_samples(
    images: Iterable[ImageLike], saliency_maps: Iterable[MapLike | None] | None = None
) -> Iterator[Sample]:
    """Each image as a `Sample` with its map, one at a time.

    Parameters
    ----------
    images : iterable of images
        An array of N images is N x H x W, N x H x W x C or N x C x H x W. A data frame must have
        one column.
    saliency_maps : iterable, optional
        One map, or None, per image.

    Returns
    -------
    iterator of Sample

    Raises
    ------
    ValueError
        If ``images`` is a single image. A wrong number of maps is an error at once if both lengths
        are known, and otherwise when the shorter side ends.
    """
    images = _only_column(images)
    _require_several(images, "images")
    shape: Sequence[int] = getattr(images, "shape", ())
    if len(shape) == 3 and shape[0] == 3:
        raise ValueError(
            f"images is {image_name(images)}, which may be one colour image with its channels "
            "first or three grey images; pass [image] for one, or list(images) for three"
        )
    if saliency_maps is None:
        return map(as_sample, images)
    _require_several(saliency_maps, "saliency_maps")
    n_images, n_maps = (len(x) if isinstance(x, Sized) else None for x in (images, saliency_maps))
    if None not in (n_images, n_maps) and n_images != n_maps:
        raise ValueError(f"saliency_maps has {n_maps} maps for {n_images} images")
    return _paired(images, iter(saliency_maps))


def _only_column(images: Any) -> Any:
    """``frame[["path"]]`` means ``frame["path"]``."""
    if not hasattr(images, "columns"):
        return images
    if len(columns := list(images.columns)) != 1:
        raise ValueError(
            f"images is a data frame with the columns {listed(columns)}; "
            'pass the one that holds the paths, as in frame["path"]'
        )
    return images[columns[0]]


def _paired(images: Iterable[ImageLike], maps: Iterator[Any]) -> Iterator[Sample]:
    end: Any = object()
    for count, image in enumerate(images):
        if (saliency_map := next(maps, end)) is end:
            raise ValueError(f"saliency_maps has only {count} maps, fewer than there are images")
        yield as_sample(image, saliency_map)
    if next(maps, end) is not end:
        raise ValueError("saliency_maps has more maps than there are images")


def _require_several(items: Any, name: str) -> None:
    shape: Sequence[int] = getattr(items, "shape", ())
    one_array = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))
    one_file = isinstance(items, str | bytes | bytearray) or hasattr(items, "read")
    if one_array or one_file or isinstance(items, Mapping) or not isinstance(items, Iterable):
        raise ValueError(
            f"{name} must be a list with one entry per image, not {image_name(items)}; "
            "put a single one in brackets"
        )
