"""What each preset costs per image, from its file to its scores."""

import pytest

from bench.speed import workloads


@pytest.mark.parametrize("folder", ["voc2007", "caltech101"])
def test_fast_against_balanced(race, data, folder):
    paths = sorted((data / folder).rglob("*.jpg"))[-3000::30]
    fast, balanced = (workloads.trained_preset(data, name) for name in ("fast", "balanced"))
    race(
        f'"fast" on 100 images of {folder}',
        lambda: fast.decision_function(paths),
        {'"balanced"': lambda: balanced.decision_function(paths)},
        targets={'"balanced"': 3},
    )


def test_accurate_against_vlfeat(race, data):
    paths, peer = workloads.photographs(data, 70)[60:], "Pillow + VLFeat + PCA, ORH alone"
    model, encoder = workloads.trained_preset(data, "accurate"), workloads.fisher_encoder(data)
    race(
        '"accurate" on 10 images',
        lambda: model.decision_function(paths),
        {peer: lambda: workloads.vlfeat_chain(paths, encoder)},
        targets={peer: 2},
        rounds=2,
    )
