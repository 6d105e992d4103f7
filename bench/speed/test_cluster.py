"""Two Dask workers of one thread against one, on this machine."""

from contextlib import ExitStack

import numpy as np
import pytest

from bench.speed import workloads
from pinfast import cluster
from pinfast.encoding import DiagonalGMM

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def clients():
    """For one worker, and for two, started as docs/scaling.md says."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with ExitStack() as running, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MALLOC_MMAP_THRESHOLD_", "32000000")
        patch.setenv("MALLOC_TRIM_THRESHOLD_", "256000000")
        yield [
            running.enter_context(distributed.Client(n_workers=n, set_as_default=False, **options))
            for n in (1, 2)
        ]


def race_workers(race, work, clients, call):
    one, two = clients
    peers = {"one worker": lambda: call(one)}
    race(f"{work} on two workers", lambda: call(two), peers, {"one worker": 1.7}, rounds=2)


@pytest.mark.parametrize("step", ["Predicting", "Encoding"])
def test_images(race, data, clients, step):
    model = workloads.trained_preset(data, "balanced")
    paths = sorted((data / "voc2007" / "JPEGImages").iterdir())[:640]
    method = model.predict if step == "Predicting" else model.features_.sources["orh"].transform

    def call(client):
        with cluster.using(client):
            method(paths)

    race_workers(race, f"{step} 640 files", clients, call)


def test_em(race, data, clients):
    import dask.array

    X = np.tile(workloads.descriptor_sample(data, 100_000), (8, 1))
    held = {
        client: client.persist(dask.array.from_array(X, chunks=(100_000, -1))) for client in clients
    }
    model = DiagonalGMM(max_iter=5, tol=0, init=workloads.fisher_encoder(data).gmm_)

    def call(client):
        with dask.config.set(scheduler=client):
            model.fit(held[client])

    race_workers(race, "5 EM iterations of 800,000 x 64", clients, call)
