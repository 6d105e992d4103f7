import pytest

from tests.saliency.objects import objects


@pytest.fixture(scope="session")
def training():
    return objects(30, seed=0)


@pytest.fixture(scope="session")
def unseen():
    return objects(6, seed=1)
