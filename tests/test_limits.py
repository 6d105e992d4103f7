"""Sizes past 2^31 elements, and what happens when memory is short."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pinfast import _core
from pinfast.confidence import DensityConfidence
from pinfast.descriptors import Patches
from pinfast.encoding import DiagonalGMM, FisherEncoder, VLADEncoder, fisher_vector
from pinfast.model_file import MAX_MODEL_BYTES
from pinfast.pairwise import cos_l1
from pinfast.vectors import Vectors, apply_weights

WIDTH, TAIL = 1024, 8
ROWS = 2**31 // WIDTH + TAIL  # only the tail lies past 2^31 elements
HEADROOM = 100 * 2**20
NO_CAP = 77

CAP = f"""
import mmap, resource
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * mmap.PAGESIZE + {HEADROOM}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    mmap.mmap(-1, {2 * HEADROOM})
    raise SystemExit({NO_CAP})
except OSError:
    pass
"""


def under_a_cap(setup, work):
    """What ``work`` prints or raises, in a process that may grow by `HEADROOM` after ``setup``."""
    if sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("a memory cap needs Linux, and an allocator that survives it")
    script = f"""{textwrap.dedent(setup)}
{CAP}
try:
    print({work})
except (MemoryError, ValueError) as error:
    print(f"{{type(error).__name__}}: {{error}}")
"""
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # each would need a stack
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | threads, capture_output=True, text=True
    )
    if result.returncode == NO_CAP:
        pytest.skip("the memory cap has no effect here, as under an emulator")
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def zeros(shape, dtype):
    """Pages that are never written take no memory."""
    try:
        return np.zeros(shape, dtype)
    except MemoryError:
        pytest.skip("this machine does not lend that many addresses")


@pytest.fixture(scope="module")
def tail():
    return np.random.default_rng(0).random((TAIL, WIDTH), np.float32)


@pytest.fixture(scope="module")
def huge(tail):
    """Zeros, and then the tail."""
    rows = zeros((ROWS, WIDTH), np.float32)
    rows[-TAIL:] = tail
    return rows


def test_encoders_reach_past_2_31(huge, tail):
    patches, weights = Patches(huge), np.repeat([0.0, 1.0], [ROWS - TAIL, TAIL])
    gmm = DiagonalGMM(2, max_iter=0, random_state=0).fit(tail)
    assert_array_equal(fisher_vector(patches, gmm, weights), fisher_vector(tail, gmm))
    for encoder in (
        FisherEncoder(2, 4, random_state=0).fit([tail]),
        VLADEncoder.from_words([tail[0]]),
    ):
        assert_allclose(encoder.encode(patches, weights), encoder.encode(tail), atol=1e-6)


def test_cos_l1_reaches_past_2_31(huge, tail):
    similarities = cos_l1(huge, tail[:1])
    assert_array_equal(similarities[-TAIL:], cos_l1(tail, tail[:1]))
    assert (similarities[:-TAIL] == -2).all()


def test_densities_reach_past_2_31(huge, tail):
    density = DensityConfidence("parzen", metric="precomputed").fit(1 - np.eye(WIDTH))
    assert_array_equal(density.score_samples(huge)[-TAIL:], density.score_samples(tail))


def test_float16_products_reach_past_2_31(tail):
    weights = zeros((ROWS, WIDTH), np.float16)
    weights[-TAIL:] = tail
    products = apply_weights(tail[:1], weights)
    assert_array_equal(products[:, -TAIL:], apply_weights(tail[:1], weights[-TAIL:]))
    assert not products[:, :-TAIL].any()


def test_vectors_on_disk_reach_past_2_31(tail, tmp_path):
    with Vectors(ROWS, WIDTH, cache_dir=tmp_path) as vectors:
        assert vectors.on_disk
        vectors[-TAIL:] = tail
        assert_allclose(vectors[-TAIL:], tail, atol=1e-3)
        assert not vectors[:TAIL].any()


def test_a_kernel_matrix_reaches_past_2_31():
    """Only the last two rows count: the points 1 and -1."""
    count = 46_343
    kernel, costs = zeros((count, count), np.float32), np.zeros((1, count), np.float32)
    kernel[-2:, -2:], costs[0, -2:] = [[1, -1], [-1, 1]], [9, -9]
    dual = np.zeros((1, count))
    _core.classifiers.solve_svms(kernel, costs, dual, "hinge", 1e-3, 1)
    assert_allclose(dual[0, -2:], [0.5, -0.5])


def test_a_mixture_learns_from_2_31_values_in_little_memory():
    """As float32, these bytes would take 8 GB."""
    setup = f"""
    import numpy as np
    from pinfast.encoding import DiagonalGMM
    X = np.zeros(({ROWS * 8}, {WIDTH // 8}), np.uint8)
    X[-{TAIL}:] = 200
    means = np.repeat([[1], [190]], X.shape[1], axis=1)
    start = DiagonalGMM.from_parameters([0.5, 0.5], means, np.ones(means.shape))
    """
    work = "DiagonalGMM(max_iter=1, init=start).fit(X).means_[:, -1].round(2)"
    assert under_a_cap(setup, work) == str(np.array([0.0, 200.0]))


def test_a_failed_allocation_in_a_parallel_region_is_a_memory_error():
    """Each thread's block of posteriors would take most of a gigabyte."""
    setup = """
    import numpy as np
    from pinfast.encoding import DiagonalGMM
    def mixture(count):
        ones = np.ones((count, 1))
        return DiagonalGMM.from_parameters(ones[:, 0] / count, ones, ones).set_params(n_jobs=2)
    X = np.zeros((4096, 1))
    mixture(2).predict(X)  # starts the threads
    """
    assert under_a_cap(setup, "mixture(100_000).predict(X)").startswith("MemoryError")


def test_a_photograph_of_50_megapixels_is_reduced_while_decoding(tmp_path):
    """Pillow would hold it in 200 MB."""
    Image.new("RGB", (8700, 5800), "teal").save(tmp_path / "a.jpg")
    work = f"ORH(max_pixels=100_000).extract({str(tmp_path / 'a.jpg')!r}).boxes.max(axis=0)[2:]"
    corner = under_a_cap("from pinfast.descriptors import ORH", f"*{work}")
    assert_allclose(np.array(corner.split(), float), [8700, 5800], rtol=0.01)


@pytest.mark.parametrize(
    ("size", "limit"),
    [((13_300, 13_300), "175,000,000"), ((20_000, 20_000), "limit"), ((200_001, 800), "per side")],
)
def test_too_many_pixels_are_refused_before_decoding(tmp_path, size, limit):
    Image.new("1", size).save(tmp_path / "a.png", compress_level=1)
    work = f"ORH(max_pixels=100_000).extract({str(tmp_path / 'a.png')!r})"
    message = under_a_cap("from pinfast.descriptors import ORH", work)
    assert message.startswith(f"ImageError: cannot read {tmp_path / 'a.png'}")
    assert limit in message


def test_too_many_descriptors_are_refused_before_any_is_made():
    setup = """
    import numpy as np
    from pinfast.descriptors import ORH
    image = np.zeros((4000, 4000), np.uint8)
    """
    message = under_a_cap(setup, "ORH(step=1).extract(image)")
    assert message.startswith("ImageError")
    assert "20,000,000" in message


@pytest.mark.parametrize("call", ["ORH().extract", "encoder.encode"])
def test_too_many_descriptors_are_refused_before_decoding(tmp_path, call):
    Image.new("1", (13_200, 13_200)).save(tmp_path / "a.png", compress_level=1)
    setup = """
    import numpy as np
    from pinfast.descriptors import ORH
    from pinfast.encoding import ImageEncoder, MeanEncoder
    encoder = ImageEncoder(ORH(), MeanEncoder()).fit([np.eye(30)])
    """
    message = under_a_cap(setup, f"{call}({str(tmp_path / 'a.png')!r})")
    assert message.startswith("ImageError")
    assert "20,000,000" in message


def test_too_large_a_model_is_not_loaded(tmp_path):
    with (tmp_path / "model").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    message = under_a_cap("from pinfast import load", f"load({str(tmp_path / 'model')!r})")
    assert message.startswith("ModelFileError")
    assert f"limit of {MAX_MODEL_BYTES:,}" in message


def test_too_large_a_model_is_not_saved(tmp_path):
    with (tmp_path / "weights").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES)
    setup = f"""
    import numpy as np
    from pinfast import save
    from pinfast.classifiers import SVM
    model = SVM()
    model.coef_ = np.memmap({str(tmp_path / "weights")!r}, np.float32, "r")
    """
    message = under_a_cap(setup, f"save(model, {str(tmp_path / 'model')!r})")
    assert f"limit of {MAX_MODEL_BYTES:,}" in message
    assert [path.name for path in tmp_path.iterdir()] == ["weights"]
