import time

import numpy as np
import pytest

from bench.experiments.cache import Cache
from pinfast import Sample
from pinfast.classifiers import SVM, KernelRidge
from pinfast.datasets import Dataset
from pinfast.descriptors import ORH
from pinfast.encoding import ImageEncoder
from pinfast.images import Regions


@pytest.fixture
def computes(tmp_path):
    """Whether a fresh cache on one folder has to compute the entry for some arguments."""
    calls = []

    def step(cache, *arguments):
        calls.append(arguments)

    def computes(*arguments):
        calls.clear()
        Cache(tmp_path / "cache").get(step, *arguments)
        return bool(calls)

    return computes


def test_settings_are_part_of_the_key_but_threads_are_not(computes):
    assert computes(SVM())
    assert not computes(SVM(n_jobs=2))
    assert computes(SVM(C=2))
    assert computes(KernelRidge())
    assert computes(ImageEncoder(ORH(16)))
    assert computes(ImageEncoder(ORH(24)))


def test_files_labels_and_boxes_are_part_of_the_key(computes, tmp_path):
    def dataset(content=b"a", label="cat", right=5):
        (tmp_path / "a.jpg").write_bytes(content)
        sample = Sample(tmp_path / "a.jpg", regions=Regions([[0, 0, right, 5]]))
        return Dataset([sample], np.array([label]), [label])

    assert computes(dataset())
    assert not computes(dataset())
    assert computes(dataset(label="dog"))
    assert computes(dataset(right=6))
    assert computes(dataset(content=b"longer"))


def test_an_interrupted_write_leaves_nothing(tmp_path):
    class Interrupting:
        def __reduce__(self):
            raise KeyboardInterrupt

    def step(cache):
        return np.ones(1000), Interrupting()

    with pytest.raises(KeyboardInterrupt):
        Cache(tmp_path).get(step)
    assert not list(tmp_path.iterdir())


def test_seconds_count_a_shared_step_once_and_survive_a_restart(tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])

    def shared(cache):
        clock[0] += 10

    def user(cache, seconds):
        cache.get(shared)
        clock[0] += seconds

    for cache in Cache(tmp_path), Cache(tmp_path):
        for own in 1, 2:
            _, seconds = cache.measure("part", Cache.get, user, own)
            assert sum(seconds.values()) == 10 + own
        assert sum(cache.seconds.values()) == clock[0] == 13
