"""What the networks compute, against PyTorch."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from pinfast.descriptors import NeuralPatches
from pinfast.encoding import ImageEncoder, MeanEncoder
from pinfast.images import load_picture
from tests.descriptors.networks import timm_reference
from tests.descriptors.networks.builders import kernel, transformer

onnx = pytest.importorskip("onnx")


def batch_of(standard):
    return pytest.importorskip("torch").from_numpy(standard).float().permute(2, 0, 1)[None]


def test_dinov2_gives_the_tokens_of_transformers(photo):
    network = pytest.importorskip("transformers").AutoModel.from_pretrained("facebook/dinov2-small")
    square = Image.fromarray(photo).resize((224, 224), Image.Resampling.BICUBIC)
    standard = (np.asarray(square) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = network.requires_grad_(False)(batch_of(standard)).last_hidden_state[0].numpy()
    patches, whole = NeuralPatches().extract(photo), NeuralPatches(tokens="global").extract(photo)
    assert_allclose(patches.descriptors, expected[1:], atol=2e-3)
    assert_allclose(whole.descriptors, expected[:1], atol=2e-3)
    assert patches.shape == whole.shape == (160, 320)
    assert whole.boxes.tolist() == [[0, 0, 320, 160]]
    corners = [[0, 0, 20, 10], [20, 0, 40, 10], [0, 10, 20, 20], [300, 150, 320, 160]]
    assert patches.boxes[[0, 1, 16, -1]].tolist() == corners


def test_int8_gives_nearly_the_same_tokens_and_cannot_saturate(photo):
    exact, quick = (NeuralPatches(precision=p, unit_length=True).fit() for p in ("float32", "int8"))
    cosines = np.vecdot(exact.extract(photo).descriptors, quick.extract(photo).descriptors)
    assert 0.98 < cosines.mean() < 0.99999
    tensors = onnx.load_model_from_string(quick.network_.graph.tobytes()).graph.initializer
    weights = [onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == t.INT8]
    assert 2 * 255 * max(np.abs(matrix.astype(int)).max() for matrix in weights) < 2**15


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ViTForImageClassification", {"intermediate_size": 24}),
        ("ViTModel", {"intermediate_size": 24, "qkv_bias": False, "hidden_act": "gelu_new"}),
        ("Dinov2WithRegistersForImageClassification", {}),
        ("Dinov2Model", {"use_swiglu_ffn": True}),
    ],
)
def test_every_block_of_every_transformer_at_any_size(kind, settings, tmp_path, rng, capfd):
    network = transformer(tmp_path, kind, **settings).base_model
    arguments = {"interpolate_pos_encoding": True} if kind.startswith("ViT") else {}
    capfd.readouterr()
    for side in (16, 32, 56):
        pixels = rng.integers(256, size=(side, side, 3), dtype=np.uint8)
        states = network(batch_of(pixels / 127.5 - 1), output_hidden_states=True, **arguments)
        for index, state in enumerate(states.hidden_states[1:]):
            expected = network.layernorm(state)[0].numpy()
            extractor = NeuralPatches(tmp_path, layer=f"blocks.{index}", size=side + 2)
            patches = extractor.extract(pixels).descriptors
            whole = extractor.set_params(tokens="global").extract(pixels).descriptors
            assert_allclose(patches, expected[-((side // 8) ** 2) :], atol=2e-4)
            assert_allclose(whole, expected[:1], atol=2e-4)
    assert extractor.layer_names() == ("blocks.0", "blocks.1", "blocks.2")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_weights_may_be_stored_in_half_precision(dtype, tmp_path, photo):
    network = transformer(tmp_path / "half").to(getattr(pytest.importorskip("torch"), dtype))
    transformer(tmp_path / "full")
    network.save_pretrained(tmp_path / "half")
    network.float().save_pretrained(tmp_path / "full")
    half, full = (NeuralPatches(tmp_path / name).extract(photo) for name in ("half", "full"))
    assert_array_equal(half.descriptors, full.descriptors)


@pytest.mark.parametrize("model", timm_reference.MODELS)
def test_every_block_of_a_convolutional_network_is_that_of_timm(model):
    picture = load_picture(timm_reference.picture())
    extractor = NeuralPatches(model, size=timm_reference.SIZE).fit()
    default = extractor.extract(picture)  # of a pass that leaves out the earlier layers
    extractor.network_.wanted.update(extractor.layer_names())
    with np.load(timm_reference.RECORD) as record:
        for layer, expected in record[model]:
            found = extractor.set_params(layer=layer.decode()).extract(picture).descriptors
            assert_allclose(timm_reference.excerpt(found), expected, rtol=1e-3, atol=2e-3)
    assert len(default) == 16
    again = extractor.set_params(layer=None).extract(load_picture(timm_reference.picture()))
    assert_allclose(again.descriptors, default.descriptors, atol=1e-4)
    whole = extractor.set_params(layer=None, tokens="global").extract(picture)
    assert_array_equal(whole.descriptors, found)  # the head


def test_the_named_outputs_of_an_own_graph(own, rng):
    pixels = rng.integers(256, size=(16, 16, 3), dtype=np.uint8)
    standard = (pixels / 255 - [0.1, 0.2, 0.3]) / 0.5
    cells = np.einsum("rycxk,dkyx->rcd", standard.reshape(2, 8, 2, 8, 3), kernel()).reshape(4, -1)

    def check(expected, **settings):
        extractor = NeuralPatches(own, size=16, mean=(0.1, 0.2, 0.3), std=0.5, **settings)
        patches = extractor.extract(pixels)
        assert_allclose(patches.descriptors, expected, atol=1e-4)
        return patches.boxes.tolist()

    for layer in ("cells", "listed", None):
        assert check(cells, layer=layer)[1] == [8, 0, 16, 8]
    for layer in ("cells", "listed"):
        check([cells.mean(axis=0)], layer=layer, tokens="global")
    assert check([cells.max(axis=0)], layer="peak") == [[0, 0, 16, 16]]
    check([cells.max(axis=0)], tokens="global")
    check(cells / np.linalg.norm(cells, axis=1, keepdims=True), unit_length=True)


def test_descriptors_of_zeros_stay_zeros_at_unit_length(own):
    patches = NeuralPatches(own, mean=0, unit_length=True).extract(np.zeros((4, 4)))
    assert not patches.descriptors.any()


def test_every_form_of_an_image_gives_the_same_tokens(tiny, photo, tmp_path):
    grey, extractor = photo[..., 0], NeuralPatches(tiny, size=32)
    Image.fromarray(grey).save(tmp_path / "grey.png")
    expected = extractor.extract(np.dstack([grey] * 3)).descriptors
    for image in (grey, grey / 255, grey * np.uint16(257), tmp_path / "grey.png"):
        assert_array_equal(extractor.extract(image).descriptors, expected)
    assert len(extractor.extract(grey[:1, :1])) == 16


def test_boxes_stay_in_the_pixels_of_a_file_that_was_reduced(own, tmp_path):
    Image.new("RGB", (4000, 2000)).save(tmp_path / "large.jpg")
    patches = NeuralPatches(own, size=32).extract(tmp_path / "large.jpg")
    assert patches.boxes[-1].tolist() == [3000, 1500, 4000, 2000]


def test_weights_and_pyramids_choose_the_same_cells(own, photo):
    def top_right(sample, boxes):
        return (boxes[:, 0] >= 160) & (boxes[:, 3] <= 80)

    extractor = NeuralPatches(own, layer="cells", size=32)
    expected = extractor.extract(photo).descriptors[[2, 3, 6, 7]].mean(axis=0)
    weighted = ImageEncoder(extractor, MeanEncoder(normalize=None), saliency=top_right)
    quarters = ImageEncoder(extractor, MeanEncoder(normalize=None, pyramid=(2,)))
    assert_allclose(weighted.fit_transform([photo])[0], expected, atol=1e-4)
    assert_allclose(quarters.fit_transform([photo])[0, 64:128], expected, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": 3},
        {"layer": "absent"},
        {"tokens": "cls"},
        {"size": 0},
        {"size": 4096},
        {"precision": "bfloat16"},
        {"mean": (1, 2)},
        {"mean": "imagenet"},
        {"std": 0},
    ],
)
def test_bad_parameters_are_named(own, settings, photo):
    extractor = NeuralPatches(**{"model": own} | settings)
    for use in (extractor.fit, extractor.extract):
        with pytest.raises(ValueError, match=f"^{next(iter(settings))} must be"):
            use(photo)
