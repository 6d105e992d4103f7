import importlib

import pytest

from bench.speed.sweep import UNTIMED, all_jobs


@pytest.mark.parametrize("package", UNTIMED)
def test_every_public_name_is_in_the_sweep(package):
    module = importlib.import_module(f"pinfast.{package}")
    timed = [covered for job in all_jobs() for covered in job.covers]
    untimed = {name for name in module.__all__ if getattr(module, name) not in timed}
    assert untimed == set(UNTIMED[package].split())
