import numpy as np
import pytest
from PIL import Image

from pinfast.descriptors._networks import Network
from tests.descriptors.networks.builders import own_graph, transformer


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder with a small DINOv2."""
    pytest.importorskip("onnx")
    transformer(folder := tmp_path_factory.mktemp("tiny"))
    return folder


@pytest.fixture
def own(tmp_path):
    """An .onnx file."""
    (path := tmp_path / "own.onnx").write_bytes(own_graph().SerializeToString())
    return path


@pytest.fixture
def photo(rng):
    coarse = Image.fromarray(rng.integers(256, size=(6, 9, 3), dtype=np.uint8))
    return np.asarray(coarse.resize((320, 160), Image.Resampling.BICUBIC))


@pytest.fixture
def passes(monkeypatch):
    """The number of threads of each forward pass."""
    counts, run = [], Network.run

    def counted(network, pixels, side, threads):
        counts.append(threads)
        return run(network, pixels, side, threads)

    monkeypatch.setattr(Network, "run", counted)
    return counts
