"""Living inside another program: forks, threads, interrupts and global state."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from pinfast import _core
from pinfast._utils.threads import map_in_order, thread_count
from pinfast.classifiers import KernelRidge
from pinfast.pairwise import cos_l1
from tests.categorizer.scenes import scenes, small_model

needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="there is only one core")

PRELUDE = """
import os, signal, threading, time
import numpy as np
from pinfast.encoding import DiagonalGMM, fisher_vector
rng = np.random.default_rng(0)
gmm = DiagonalGMM.from_parameters(np.full(64, 1 / 64), rng.normal(size=(64, 16)), np.ones((64, 16)))
X = rng.normal(size=(9000, 16))
"""


def run(script, **environment):
    """A variable of None is removed."""
    variables = {**os.environ, **environment}
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env={name: value for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_forked_child_can_use_threads():
    script = """
    expected = fisher_vector(X, gmm, n_jobs=2)
    for _ in range(5):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(0 if (fisher_vector(X, gmm, n_jobs=2) == expected).all() else 1)
        print(os.waitpid(child, 0)[1], end="", flush=True)
        fisher_vector(X, gmm, n_jobs=2)
    """
    assert run(PRELUDE + textwrap.dedent(script)) == "00000"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_ends_a_long_kernel(n_jobs):
    """The call would take many minutes, and a Python thread can signal only if the GIL is free."""
    script = f"""
    from pinfast.pairwise import cos_l1
    rows = np.broadcast_to(rng.random(4096, np.float32), (20_000, 4096)).copy()
    threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        cos_l1(rows, rows[1:], n_jobs={n_jobs})
    except KeyboardInterrupt:
        print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    """
    prelude = PRELUDE + "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    assert run(prelude + textwrap.dedent(script), PINFAST_ISA="baseline") == "interrupted True"


def test_n_jobs_bounds_a_classifiers_blas_and_progress_is_reported(rng):
    seen = set()

    def note(stage, done, total):
        pools = [pool for pool in threadpool_info() if "libscipy_openblas" in pool["filepath"]]
        seen.update((stage, pool["num_threads"]) for pool in pools)

    X, y = rng.normal(size=(60, 30)), np.arange(60) % 3
    with threadpool_limits(2, "blas"):
        KernelRidge(n_jobs=1).fit(X, y, progress=note)
    with threadpool_limits(1, "blas"):
        KernelRidge(n_jobs=2).fit(X, y, progress=note)
    assert seen == {("cross-validating", 1)}


def test_an_error_in_a_parallel_region_is_an_exception():
    rows = _core.descriptors.array_rows(np.zeros((5000, 1), np.float32))
    mixture = _core.encoding.Mixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1)))
    codes = np.arange(5001), np.full(5000, 7), np.ones(5000)
    with pytest.raises(ValueError, match="does not exist"):
        _core.encoding.moments(rows, mixture, 1e-6, codes, None, None, 1, 3)


def test_python_threads_share_one_model():
    images, y = scenes(18, seed=0)
    model = small_model().fit(images, y)
    expected = model.p_values(images)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(model.p_values, [images] * 8):
            assert_array_equal(found, expected)


OVERLAPPING_FITS = """
import threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits
from pinfast.classifiers import KernelRidge

blas = ThreadpoolController().select(user_api="blas")
X, y = np.random.default_rng(0).normal(size=(60, 30)), np.arange(60) % 3

def threads():
    return sorted({library.num_threads for library in blas.lib_controllers})

def start_fit(pool):
    inside, go_on = threading.Event(), threading.Event()
    def pause(*progress):
        inside.set()
        go_on.wait()
    fit = pool.submit(KernelRidge(n_jobs=1).fit, X, y, progress=pause)
    inside.wait()
    return lambda: (go_on.set(), fit.result())

with ThreadPoolExecutor(2) as pool:
    for order in (1, -1):
        for finish in [start_fit(pool), start_fit(pool)][::order]:
            print(threads(), end=" ")
            finish()
        print(threads(), end=" ")
    with threadpool_limits(1):  # the host program can still set the limit
        print(threads())
"""


@needs_two_cores
def test_overlapping_fits_give_blas_its_threads_back():
    """In a process of its own, where no other thread has set BLAS's limit."""
    assert run(OVERLAPPING_FITS, OPENBLAS_NUM_THREADS="2") == "[1] [1] [2] [1] [1] [2] [1]"


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("rows", [100, 10_000], ids=["kernel ends", "kernel polls"])
def test_the_program_ends_while_a_daemon_thread_is_in_a_kernel(rows, n_jobs):
    """The kernel asks for the GIL, at its end or to poll for Ctrl-C, during a slow shutdown."""
    script = f"""
    import sys, threading, time
    import numpy as np
    from pinfast.pairwise import cos_l1

    class SlowToDelete:
        def __del__(self, sleep=time.sleep):
            sleep(0.3)

    def serve(rows):
        while True:
            cos_l1(rows, rows[1:], n_jobs={n_jobs})

    sys.modules["slow"] = SlowToDelete()
    threading.Thread(target=serve, args=[np.ones(({rows}, 2048), np.float32)], daemon=True).start()
    time.sleep(0.2)
    print("ending")
    """
    assert run(script, PINFAST_ISA="baseline") == "ending"


def test_a_thread_that_outlives_the_main_one_still_gets_its_answers():
    script = """
    import threading
    from pinfast._utils.threads import map_in_order

    def serve():
        threading.main_thread().join()
        print(sum(map_in_order(lambda item, threads: item, range(50), 2)))

    threading.Thread(target=serve).start()
    """
    assert run(script) == "1225"


@needs_two_cores
@pytest.mark.parametrize("classifier", ["None", "RidgeClassifier()"])
def test_no_thread_spins_after_a_single_frame(classifier):
    """Spinning is what makes frames dear on a busy machine, and it shows while the caller sleeps.

    A spinning thread burns milliseconds after each frame, and a sleeping one nothing. The
    vectors are long enough that scikit-learn's product with them would wake BLAS's threads.
    """
    script = f"""
    import time
    import numpy as np
    from sklearn.linear_model import RidgeClassifier
    from pinfast import Categorizer
    from pinfast.descriptors import ORH
    from pinfast.encoding import FisherEncoder, ImageEncoder

    rng = np.random.default_rng(0)
    source = ImageEncoder(ORH(16, 4, 1), FisherEncoder(64, 64, pyramid=(3,), max_iter=1))
    model = Categorizer(sources={{"orh": source}}, classifier={classifier}, n_folds=2, n_jobs=2)
    model.fit(list(rng.random((32, 40, 40, 3))), np.arange(32) % 8)
    frame, idle = rng.random((200, 200, 3)), []
    time.sleep(0.3)
    for _ in range(9):
        model.predict([frame])
        before = time.process_time()
        time.sleep(0.03)
        idle.append(time.process_time() - before)
    print(np.median(idle))
    """
    unset = dict.fromkeys(["OMP_WAIT_POLICY", "OMP_NUM_THREADS", "OPENBLAS_THREAD_TIMEOUT"])
    assert float(run(script, **unset, OPENBLAS_NUM_THREADS="2")) < 0.0005


def test_overlapping_parallel_loops_keep_their_own_results(isa, rng):
    rows = rng.random((150, 70), np.float32)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda i: cos_l1(rows, n_jobs=1 + i % 5), range(100)):
            assert_array_equal(found, cos_l1(rows, n_jobs=1))


def test_thread_limits_are_obeyed():
    count = "from pinfast._utils.threads import thread_count as n; print(n(None), n(3))"
    assert (
        run(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {count}") == "1 3"
    )
    assert run(count, LOKY_MAX_CPU_COUNT="1") == "1 3"  # joblib reads a quota the same way
    assert run(count, OMP_NUM_THREADS="1") == "1 3"
    with threadpool_limits(1):
        assert thread_count(None) == 1
    with pytest.raises(ValueError, match="n_jobs"):
        thread_count(0)


def test_joblib_workers_share_the_cores():
    script = """
    import joblib
    from pinfast._utils.threads import thread_count
    counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
    print(max(counts) <= max(1, joblib.cpu_count() // 2))
    """
    assert run(script, OMP_NUM_THREADS=None) == "True"


def test_the_map_keeps_order_and_gives_a_lone_item_every_thread():
    assert list(map_in_order(lambda item, threads: (item, threads), range(50), 3)) == [
        (i, 1) for i in range(50)
    ]
    assert list(map_in_order(lambda item, threads: threads, [0], 3)) == [3]


def test_importing_changes_no_global_state():
    script = """
    import logging, os, random, signal, warnings
    import numpy as np, scipy.linalg, sklearn.svm, threadpoolctl
    from PIL import Image

    def state():
        return (
            random.getstate(), np.random.get_state()[1].tolist(), np.geterr(),
            list(logging.root.handlers), signal.getsignal(signal.SIGINT), Image.MAX_IMAGE_PIXELS,
            float(np.float32(1e-40) * np.float32(2)),  # zero if denormals are flushed
            dict(os.environ), list(warnings.filters),
            {pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        )

    before = state()
    import pinfast
    pinfast.Categorizer, pinfast.datasets, pinfast.explanation, pinfast.plot, pinfast.report
    print(state() == before)
    """
    assert run(script) == "True"
