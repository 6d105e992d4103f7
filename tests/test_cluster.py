"""Against a real cluster of two worker processes on the loopback interface."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pinfast import cluster
from pinfast.cli import main
from pinfast.encoding import DiagonalGMM
from pinfast.images import ImageError, Regions, Sample
from tests.categorizer.scenes import scenes, small_model

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(dask|distributed|tornado)")


@pytest.fixture(scope="module")
def client():
    workers = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with workers, distributed.Client(workers, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def trained():
    images, y = scenes(70, seed=0)
    return small_model().fit(images, y), images, y


def test_training_and_prediction_match_the_local_ones(client, trained):
    local, images, y = trained
    with cluster.using(client), distributed.get_task_stream(client) as tasks:
        scores = small_model().fit(images, y).decision_function(iter(images))
    assert len(tasks.data) >= 6
    assert_allclose(scores, local.decision_function(images), atol=1e-5)


def test_an_unreadable_image_is_reported(client, trained):
    model, images, _ = trained
    mixed, failures = [*images[:40], "missing.jpg", images[40]], []
    with cluster.using(client):
        assessment = model.assess(mixed, on_error=lambda sample, _: failures.append(sample.name))
        with pytest.raises(ImageError, match=r"missing\.jpg"):
            model.predict(mixed)
    assert failures == ["missing.jpg"]
    assert assessment.rows.tolist() == [*range(40), 41]


def test_em_sums_the_blocks_of_a_dask_array(client, rng):
    import dask.array

    X = rng.normal(size=(6000, 5)) + 6 * rng.integers(3, size=(6000, 1))
    with dask.config.set(scheduler=client):
        remote = DiagonalGMM(3, random_state=0).fit(dask.array.from_array(X, chunks=(2500, 2)))
    assert_allclose(remote.means_, DiagonalGMM(3, random_state=0).fit(X).means_, atol=1e-4)


def test_the_command_takes_a_scheduler_and_relative_paths(
    client, trained, tmp_path, monkeypatch, capsys
):
    model, images, y = trained
    monkeypatch.chdir(tmp_path)
    model.save("model.pinfast")
    Image.fromarray((images[1] * 255).astype(np.uint8)).save("a.png")
    address = client.scheduler.address
    assert (
        main(["predict", "model.pinfast", "a.png", "--scheduler", address, "--format", "json"]) == 0
    )
    assert json.loads(capsys.readouterr().out)[0]["label"] == y[1]
    assert main(["encode", "model.pinfast", "a.png", "-o", "v.npy", "--scheduler", address]) == 0
    assert len(np.load(Path("v.npy"))) == 1


def test_a_worker_killed_midway_loses_nothing(client, trained):
    model, images, _ = trained
    source, victim = model.features_.sources["orh"], next(iter(client.run(os.getpid).values()))
    with cluster.using(client):
        vectors = source.stream(images * 6)
        first = next(vectors)
        os.kill(victim, signal.SIGKILL)
        found = [first, *vectors]
    assert_array_equal(found, source.transform(images * 6))


def test_workers_find_a_mask_by_its_relative_path(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = Sample("a.png", regions=Regions(mask="mask.png"))
    with cluster.using(client):
        [seen] = cluster.map_samples(lambda _, sample, __: sample.regions.mask, [sample], 1)
    assert seen == tmp_path / "mask.png"


def test_workers_that_join_during_a_call_are_used():
    def work(first, batch):
        start = time.monotonic()
        time.sleep(0.15)
        return distributed.get_worker().name, start, time.monotonic()

    workers = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with workers, distributed.Client(workers, set_as_default=False) as own, cluster.using(own):
        batches = cluster.map_batches(work, [Sample("a.png")] * 32 * 60)
        next(batches)
        workers.scale(8)
        own.wait_for_workers(8)
        names, starts, ends = np.array([result for _, result in batches]).T
    assert len(set(names)) == 8
    assert max(np.sum((starts <= moment) & (moment < ends)) for moment in starts) > 4
