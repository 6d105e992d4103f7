import pytest

from tests.categorizer.scenes import scenes, small_model


@pytest.fixture(scope="session")
def training():
    return scenes(45, seed=0)


@pytest.fixture(scope="session")
def unseen():
    return scenes(30, seed=1)


@pytest.fixture(scope="session")
def model(training):
    return small_model().fit(*training)
