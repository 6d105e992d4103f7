import os
import subprocess
import sys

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
