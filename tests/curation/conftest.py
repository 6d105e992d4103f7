import pytest

from pinfast.curation import _blocks
from tests.categorizer.scenes import scenes, small_model


@pytest.fixture(scope="package")
def training():
    return scenes(45, seed=0)


@pytest.fixture(scope="package")
def model(training):
    return small_model().fit(*training)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_blocks, "_IMAGES_PER_BLOCK", 16)
