import gc
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import pinfast
from pinfast import Categorizer, cli
from pinfast.descriptors import NeuralPatches, _backbone, _neural, remembering_tokens
from pinfast.encoding import ImageEncoder, MeanEncoder
from pinfast.images import load_picture
from tests.categorizer.scenes import scenes

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

DINO = "facebook/dinov2-small"
TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "patch_size": 8,
    "image_size": 32,
}


def saved(network, folder):
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}")
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a small network of random weights."""
    torch.manual_seed(0)
    network = transformers.Dinov2Model(transformers.Dinov2Config(**TINY))
    return saved(network, tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def altered(tiny, tmp_path):
    def copy(**settings):
        folder = shutil.copytree(tiny, tmp_path / "altered")
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | settings))
        return folder

    return copy


@pytest.fixture
def photo(rng):
    coarse = Image.fromarray(rng.integers(256, size=(6, 9, 3), dtype=np.uint8))
    return np.asarray(coarse.resize((320, 160), Image.Resampling.BICUBIC))


@pytest.fixture
def passes(tiny):
    """PyTorch's thread count during each forward pass of the tiny network."""
    counts = []
    network = _backbone.backbone(str(tiny), "float32")._network
    with network.register_forward_hook(lambda *_: counts.append(torch.get_num_threads())):
        yield counts


def neural_preset(folder, **settings):
    """The preset, made small."""
    model = Categorizer.from_preset("neural", n_folds=3, random_state=0, **settings)
    for source in model.sources.values():
        source.extractor.set_params(model=folder, size=32, precision="float32")
    model.sources["llc"].encoder.set_params(n_components=32)
    return model


def test_the_real_model_gives_the_tokens_of_transformers(photo):
    square = Image.fromarray(photo).resize((224, 224), Image.Resampling.BICUBIC)
    standard = (np.asarray(square) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        batch = torch.from_numpy(standard).float().permute(2, 0, 1)[None]
        expected = transformers.AutoModel.from_pretrained(DINO)(batch).last_hidden_state[0].numpy()
    patches, whole = NeuralPatches().extract(photo), NeuralPatches(tokens="global").extract(photo)
    np.testing.assert_allclose(patches.descriptors, expected[1:], atol=2e-3)
    np.testing.assert_allclose(whole.descriptors, expected[:1], atol=2e-3)
    assert patches.shape == whole.shape == (160, 320)
    assert whole.boxes.tolist() == [[0, 0, 320, 160]]
    corners = [[0, 0, 20, 10], [20, 0, 40, 10], [0, 10, 20, 20], [300, 150, 320, 160]]
    assert patches.boxes[[0, 1, 16, -1]].tolist() == corners


def test_bfloat16_gives_nearly_the_same_tokens(photo):
    exact, quick = (
        NeuralPatches(size=112, precision=precision).extract(photo).descriptors
        for precision in ("float32", "bfloat16")
    )
    cosines = torch.cosine_similarity(torch.from_numpy(exact), torch.from_numpy(quick))
    assert cosines.mean() > 0.999
    assert not np.array_equal(exact, quick)


@pytest.mark.parametrize(("native", "same_as"), [(False, "float32"), (True, "bfloat16")])
def test_auto_follows_the_processor(altered, photo, monkeypatch, native, same_as):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    folder = altered()
    auto, named = (NeuralPatches(folder, precision=p).extract(photo) for p in ("auto", same_as))
    np.testing.assert_array_equal(auto.descriptors, named.descriptors)


@pytest.mark.parametrize(
    ("network", "config", "first_patch"),
    [
        ("ViTForImageClassification", "ViTConfig", 1),
        ("Dinov2WithRegistersForImageClassification", "Dinov2WithRegistersConfig", 5),
    ],
)
def test_other_architectures_load_silently(network, config, first_patch, tmp_path, rng, capfd):
    network = getattr(transformers, network)(getattr(transformers, config)(**TINY)).eval()
    folder, pixels = saved(network, tmp_path), rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
    with torch.inference_mode():
        batch = torch.from_numpy(pixels / 127.5 - 1).float().permute(2, 0, 1)[None]
        expected = network.base_model(batch).last_hidden_state[0, first_patch:]
    capfd.readouterr()
    found = NeuralPatches(folder, size=32).extract(pixels).descriptors
    np.testing.assert_allclose(found, expected.numpy(), atol=1e-4)
    assert len(NeuralPatches(folder, size=50).extract(pixels)) == 36
    assert capfd.readouterr() == ("", "")


def test_every_form_of_an_image_gives_the_same_tokens(tiny, photo, tmp_path):
    grey, extractor = photo[..., 0], NeuralPatches(tiny, size=32)
    Image.fromarray(grey).save(tmp_path / "grey.png")
    expected = extractor.extract(np.dstack([grey] * 3)).descriptors
    for image in (grey, grey / 255, grey * np.uint16(257), tmp_path / "grey.png"):
        np.testing.assert_array_equal(extractor.extract(image).descriptors, expected)
    assert len(extractor.extract(grey[:1, :1])) == 16


def test_boxes_stay_in_the_pixels_of_a_file_that_was_reduced(tiny, tmp_path):
    Image.new("RGB", (1600, 800)).save(tmp_path / "large.jpg")
    patches = NeuralPatches(tiny, size=32).extract(tmp_path / "large.jpg")
    assert patches.boxes[-1].tolist() == [1200, 600, 1600, 800]


def test_weights_and_pyramids_choose_the_same_tokens(tiny, photo):
    def top_right(sample, boxes):
        return (boxes[:, 0] >= 160) & (boxes[:, 3] <= 80)

    extractor = NeuralPatches(tiny, size=32)
    expected = extractor.extract(photo).descriptors[[2, 3, 6, 7]].mean(axis=0)
    weighted = ImageEncoder(extractor, MeanEncoder(normalize=None), saliency=top_right)
    quarters = ImageEncoder(extractor, MeanEncoder(normalize=None, pyramid=(2,)))
    np.testing.assert_allclose(weighted.fit_transform([photo])[0], expected, atol=1e-5)
    np.testing.assert_allclose(quarters.fit_transform([photo])[0, 16:32], expected, atol=1e-5)


def test_sources_share_a_pass_for_as_long_as_the_picture_lives(tiny, photo, passes):
    picture = load_picture(photo)
    NeuralPatches(tiny).extract(picture).descriptors[:] = 0
    NeuralPatches(tiny, tokens="global").extract(picture)
    assert NeuralPatches(tiny).extract(picture).descriptors.any()
    assert len(passes) == 1
    assert len(NeuralPatches(tiny, size=32).extract(picture)) == 16
    held = len(_neural._BY_PICTURE)
    del picture
    gc.collect()
    assert len(_neural._BY_PICTURE) < held


@pytest.mark.parametrize("mirror", [False, True])
def test_the_preset_makes_one_pass_a_view_on_one_thread_each(tiny, passes, mirror):
    images, y = scenes(30, seed=0)
    model = neural_preset(tiny, mirror=mirror, n_jobs=1).fit(images, y)
    assert len(passes) == 30 * (1 + mirror)
    assert not _neural._MEMORIES
    expected = model.decision_function(images)
    passes.clear()
    scores = model.set_params(n_jobs=4).decision_function(images)
    assert passes == [1] * 30 * (1 + mirror)
    np.testing.assert_array_equal(scores, expected)


def test_remembered_tokens_are_bounded_and_follow_the_pixels(tiny, photo, passes, monkeypatch):
    monkeypatch.setattr(_neural, "_MEMORY_BYTES", 2 * 16 * 16 * 4)  # two images
    extractor, pixels = NeuralPatches(tiny, size=32), photo.copy()
    with remembering_tokens():
        for level in (0, 1, 2) * 2:
            pixels[0, 0] = level
            extractor.extract(pixels)
    assert len(passes) == 4


def test_the_real_preset_learns_from_two_photographs_a_class(data):
    classes = ["elephant", "laptop"]
    paths = np.array([sorted((data / "caltech101" / name).iterdir())[:5] for name in classes]).T
    model = Categorizer.from_preset("neural", random_state=0).fit(paths[:2].ravel(), classes * 2)
    assert model.predict(paths[2:].ravel()).tolist() == classes * 3


def test_the_settings_of_pytorch_are_left_alone(altered, photo):
    def settings():
        with ThreadPoolExecutor(1) as pool:
            in_new_thread = pool.submit(torch.get_num_threads).result()
        return (
            (torch.get_num_threads(), in_new_thread, torch.is_grad_enabled()),
            (torch.get_default_dtype(), torch.get_rng_state().tolist()),
            transformers.logging.get_verbosity(),
        )

    folder, usual = altered(), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = settings()
        for n_jobs in (4, 1):
            NeuralPatches(folder, size=64, n_jobs=n_jobs).transform([photo] * 24)
            assert settings() == before
    finally:
        torch.set_num_threads(usual)


def test_a_saved_model_only_names_its_backbone(tiny, tmp_path):
    images, y = scenes(12, seed=0)
    model, path = neural_preset(tiny).fit(images, y), tmp_path / "model.pinfast"
    assert model.save(path) == {}
    assert b"torch" not in pickle.dumps(model)
    np.testing.assert_array_equal(
        pinfast.load(path).decision_function(images), model.decision_function(images)
    )


def test_loading_and_info_need_no_extra_and_predicting_names_it(
    tiny, photo, tmp_path, monkeypatch, capsys
):
    neural_preset(tiny).fit(*scenes(12, seed=0)).save(path := tmp_path / "model.pinfast")
    monkeypatch.setattr(_backbone, "_LOADED", {})
    for module in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, module, None)
    assert cli.main(["info", str(path), "--format", "json"]) == 0
    assert "NeuralPatches" in capsys.readouterr().out
    with pytest.raises(ModuleNotFoundError, match=r"^torch is missing.*\[neural\]'$"):
        pinfast.load(path).predict([photo])


def test_code_in_a_backbone_is_not_run(tiny, altered, photo, tmp_path):
    folder = altered(auto_map={"AutoModel": "own.Model", "AutoConfig": "own.Config"})
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    found, expected = (NeuralPatches(name).extract(photo).descriptors for name in (folder, tiny))
    np.testing.assert_array_equal(found, expected)
    assert not (tmp_path / "ran").exists()


def test_pickled_weights_are_not_read(altered, photo):
    from safetensors.torch import load_file

    folder = altered()
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(OSError, match=r"cannot load the backbone.*model\.safetensors"):
        NeuralPatches(folder).extract(photo)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"model_type": "bert"}, "model_type is 'bert'"), ({"num_hidden_layers": 2}, "weights lack")],
)
def test_a_bad_backbone_is_not_blamed_on_the_image(altered, photo, settings, message):
    with pytest.raises(OSError, match=message):
        NeuralPatches(altered(**settings)).extract(photo)


@pytest.mark.parametrize(
    "settings", [{"model": 3}, {"tokens": "cls"}, {"size": 0}, {"size": 4096}, {"precision": 16}]
)
def test_bad_parameters_are_named(settings, photo):
    with pytest.raises(ValueError, match=f"^{next(iter(settings))} must be"):
        NeuralPatches(**settings).extract(photo)


@pytest.mark.parametrize("order", ["torch, pinfast.descriptors", "pinfast.descriptors, torch"])
def test_pytorch_may_be_imported_before_or_after(order):
    script = f"""
import {order}, numpy
image = numpy.random.default_rng(0).random((96, 96))
for _ in range(2):
    rows = torch.from_numpy(pinfast.descriptors.ORH(n_jobs=2).extract(image).descriptors)
    assert torch.allclose((rows @ rows.T).diagonal(), torch.tensor(1.0), atol=1e-3)
"""
    environment = {**os.environ, "OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=300)
