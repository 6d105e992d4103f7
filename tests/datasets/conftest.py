import json

import pytest
from PIL import Image


@pytest.fixture
def make(tmp_path):
    """Creates empty files, which is enough for most readers."""

    def create(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return create


@pytest.fixture
def table(make):
    def write(text, encoding="utf-8"):
        path = make("a.jpg", "in/b c.png") / "table.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def write(make, tmp_path):
    """Writes lines of text, or anything else as JSON."""

    def create(name, *lines, encoding="utf-8"):
        path = make(name) / name
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        path.write_text(text, encoding)
        return path

    return create


@pytest.fixture
def paint(make):
    """Creates real images of 200 x 100 pixels."""

    def create(*names):
        root = make(*names)
        for name in names:
            Image.new("RGB", (200, 100)).save(root / name, "PNG")
        return root

    return create


@pytest.fixture
def shown(tmp_path):
    """The labels of each image of a data set, by its path in the test's folder."""

    def labels(dataset):
        rows = dataset.y.tolist()
        if dataset.multilabel:
            rows = [[dataset.classes[i] for i in (row == 1).nonzero()[0]] for row in dataset.y]
        paths = (path.resolve().relative_to(tmp_path).as_posix() for path in dataset.paths)
        return dict(zip(paths, rows, strict=True))

    return labels
