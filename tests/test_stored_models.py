"""A file of each format version must keep giving the answers that it gave when it was written."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pinfast
from tests.categorizer.scenes import scenes

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", [1])
def test_a_stored_model_predicts_as_it_did(isa, version):
    model = pinfast.load(FIXTURES / f"format-{version}.pinfast")
    expected = np.loadtxt(FIXTURES / f"format-{version}-scores.txt")
    assert_allclose(model.decision_function(scenes(len(expected), seed=1)[0]), expected, atol=2e-3)
