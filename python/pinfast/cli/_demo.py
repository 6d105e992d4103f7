"""``pinfast demo``"""

import tempfile
from contextlib import chdir, nullcontext
from itertools import islice, product
from pathlib import Path
from typing import Annotated

import typer

from pinfast._utils.extras import import_extra
from pinfast.cli._evaluate import evaluate
from pinfast.cli._options import DEFAULT_SEED, Jobs
from pinfast.cli._predict import predict
from pinfast.cli._train import train

# Each class's function in `skimage.data`. All are inside the wheel, and CC0 by their docstrings.
_PHOTOGRAPHS = {
    "brick": "brick",
    "cameraman": "camera",
    "cat": "chelsea",
    "coffee": "coffee",
    "grass": "grass",
    "gravel": "gravel",
}
_SIDE, _CROPS_PER_CLASS = 56, {"train": 25, "test": 15}


def demo(
    keep: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="A new folder in which to keep the images and model."),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Train and evaluate on sample photographs, offline, in seconds."""
    import_extra("skimage", "demo")
    if keep is not None:
        keep.mkdir(parents=True, exist_ok=True)
        if any(keep.iterdir()):
            raise ValueError(f"{keep} is not empty; name a new folder")
    with nullcontext(keep) if keep else tempfile.TemporaryDirectory() as folder, chdir(folder):
        data, model = Path("photos"), Path("demo.pinfast")
        _write_crops(data)
        print(f"Crops of {len(_PHOTOGRAPHS)} photographs; no two share a pixel.")
        print(f"\n$ pinfast train {data} -o {model} --preset fast")
        train(data, model, preset="fast", jobs=jobs)
        print(f"\n$ pinfast evaluate {model} {data}")
        evaluate(model, data, jobs=jobs)
        print(f"\n$ pinfast predict {model} {data}/test/*/00.png --alpha 0.1")
        predict(model, sorted(data.glob("test/*/00.png")), alpha=0.1, jobs=jobs)


def _write_crops(folder: Path) -> None:
    """Write ``<split>/<class>/``, from squares that do not overlap and are dealt at random."""
    import numpy as np
    from PIL import Image

    rng = np.random.default_rng(DEFAULT_SEED)
    for name, function in _PHOTOGRAPHS.items():
        pixels = getattr(import_extra("skimage.data", "demo"), function)()
        starts = (range(0, length - _SIDE + 1, _SIDE) for length in pixels.shape[:2])
        corners = iter(rng.permutation(list(product(*starts))))
        for split, count in _CROPS_PER_CLASS.items():
            (folder / split / name).mkdir(parents=True)
            for index, (top, left) in enumerate(islice(corners, count)):
                crop = Image.fromarray(pixels[top : top + _SIDE, left : left + _SIDE])
                crop.save(folder / split / name / f"{index:02}.png")
