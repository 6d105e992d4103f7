import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pinfast import _core


def import_with_isa(name):
    return subprocess.run(
        [sys.executable, "-c", "from pinfast import _core; print(_core._active.__name__)"],
        env={**os.environ, "PINFAST_ISA": name},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("name", _core.supported_isas())
def test_the_environment_picks_the_build(name):
    assert import_with_isa(name.upper()).stdout.strip() == f"pinfast._core._{name}"


def test_the_widest_build_is_the_default():
    assert import_with_isa("").stdout.strip().endswith(_core.supported_isas()[-1])


def test_an_unknown_instruction_set_is_refused():
    assert "runs only baseline" in import_with_isa("mmx").stderr


def test_the_wheel_carries_the_notices_of_what_is_compiled_in():
    installed_in = str(Path(_core.__file__).parents[2])
    wheel = next(iter(importlib.metadata.distributions(name="pinfast", path=[installed_in])), None)
    if wheel is None:
        pytest.skip("pinfast was not installed from a wheel")
    assert "Wenzel Jakob" in wheel.read_text("licenses/pybind11/LICENSE")
    for words in ("Gael Guennebaud", "mozilla.org/MPL/2.0", "gitlab.com/libeigen/eigen"):
        assert words in wheel.read_text("licenses/eigen/NOTICE")
