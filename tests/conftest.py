import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from pinfast import _core

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--one-isa", action="store_true", help="test only the build that is in use")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "isa" in item.fixturenames:
            item.add_marker("kernel")
            if config.getoption("one_isa") and item.callspec.params["isa"] != _core.isa:
                item.add_marker(pytest.mark.skip(reason="--one-isa"))


@pytest.fixture(params=_core.supported_isas())
def isa(request, monkeypatch):
    """Runs the test once on each build that this processor supports."""
    monkeypatch.setattr(_core, "_active", _core._build(request.param))
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "PINFAST_DATA" not in os.environ:
        pytest.skip("PINFAST_DATA is not set")
    return Path(os.environ["PINFAST_DATA"])
