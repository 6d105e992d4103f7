"""The neural presets, from files to scores, beside the networks that users would run instead."""

import pytest

from bench.experiments import neural, probes, trust

pytest.importorskip("onnx")

MOBILENET, DINOV2 = "MobileNetV3 on ONNX Runtime", "DINOv2-small in PyTorch"
TARGETS = {"neural-fast": {MOBILENET: round(1 / 1.3, 2), DINOV2: 12}, "neural": {DINOV2: 4}}


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize("preset", neural.PRESETS)
def test_preset(race, preset):
    training, y, test, _ = trust.split("blood-cells", seed=0)
    model, paths = neural.fitted(preset, training, y, n_jobs=1), test[::16]
    peers = {
        MOBILENET: lambda: probes.features("mobilenet", paths),
        DINOV2: lambda: probes.pytorch_features(paths),
    }
    work = f'"{preset}" preset, {len(paths)} images'
    race(work, lambda: model.predict(paths), peers, TARGETS[preset], rounds=2)
