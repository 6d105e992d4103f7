import json
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image

from pinfast import presets
from pinfast.classifiers import KernelRidge
from pinfast.cli import main
from pinfast.descriptors import ORH
from pinfast.encoding import FisherEncoder, ImageEncoder

# Stripes at these angles, under names that a spreadsheet, Rich or a terminal might act on.
ANGLES = {"=flat": 0, "[red]upright": 90, "slant\x1b[2J": 45}
# What a command says on standard error about the data that it read.
SUMMARY = re.compile(r"^(layout|images|classes|splits|groups|left out|notes): (.*)\n", re.MULTILINE)


@dataclass
class Result:
    code: int
    out: str
    err: str
    summary: dict[str, str]

    @property
    def json(self):
        return json.loads(self.out)

    def failed_with(self, words, code=1):
        """Whether there is nothing but one line of error, which has ``words``."""
        [line] = self.err.splitlines()
        return (self.code, self.out) == (code, "") and line.startswith("error: ") and words in line


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with warnings.catch_warnings(action="default", category=UserWarning):
            code = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return Result(code, out, SUMMARY.sub("", err), dict(SUMMARY.findall(err)))

    return call


@pytest.fixture(scope="package", autouse=True)
def tiny_preset():
    """Adds the preset "tiny", which trains in a moment."""

    def tiny():
        source = ImageEncoder(ORH(16, 8, 1), FisherEncoder(1, 8))
        return {"sources": {"orh": source}, "classifier": KernelRidge()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(presets._PRESETS, "tiny", tiny)
        patch.setattr(presets, "NAMES", (*presets.NAMES, "tiny"))
        yield


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    """``<split>/<class>/``, with 12 images per class to train, 7 to validate and 4 to test."""
    root, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    y, x = np.mgrid[:48, :48]
    for split, count in {"train": 12, "val": 7, "test": 4}.items():
        for name, degrees in ANGLES.items():
            (root / split / name).mkdir(parents=True)
            for index in range(count):
                angle = np.radians(degrees + rng.normal(0, 3))
                wave = np.sin(0.7 * (y * np.cos(angle) + x * np.sin(angle)) + rng.uniform(0, 6))
                pixels = (128 + 60 * wave + rng.normal(0, 15, wave.shape)).clip(0, 255)
                file = root / split / name / f"{split}-{degrees}-{index}.png"
                Image.fromarray(pixels.astype(np.uint8)).save(file)
    return root


@pytest.fixture(scope="package")
def model(photos, tiny_preset, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "stripes.pinfast"
    assert main(["train", str(photos), "-o", str(path), "--preset", "tiny"]) == 0
    return path


@pytest.fixture
def tags(photos, tmp_path):
    """A table of the same images with several labels each."""
    labels = {"0": "level;straight", "90": "straight", "45": "leaning"}
    lines = ["path,labels,split"]
    for file in sorted(photos.rglob("*.png")):
        split, degrees, _ = file.stem.split("-")
        lines.append(f"{file},{labels[degrees]},{split}")
    (tmp_path / "tags.csv").write_text("\n".join(lines))
    return tmp_path / "tags.csv"
