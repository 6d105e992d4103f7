"""Small networks of random weights."""

import numpy as np
import pytest

from pinfast import Categorizer
from pinfast.descriptors import NeuralPatches
from pinfast.encoding import FisherEncoder, ImageEncoder, MeanEncoder, VLADEncoder

TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "patch_size": 8,
    "image_size": 32,
}


def transformer(folder, network="Dinov2Model", seed=0, **settings):
    """A network of Transformers, saved in the folder. No bias is 0, and no scale is 1."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(seed)
    kind = getattr(transformers, network)
    network = kind(kind.config_class(**TINY | settings)).eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    network.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}")
    return network


def categorizer(folder, **settings):
    """Three sources on three layers of a small transformer."""
    sources = {
        layer: ImageEncoder(NeuralPatches(folder, layer=layer, tokens=tokens, size=32), encoder)
        for layer, tokens, encoder in [
            ("blocks.2", "global", MeanEncoder()),
            ("blocks.1", "patches", VLADEncoder(2, None)),
            ("blocks.0", "patches", FisherEncoder(2, None, max_iter=2)),
        ]
    }
    return Categorizer(sources, n_folds=3, random_state=0, **settings)


def kernel(seed=0):
    return np.random.default_rng(seed).normal(size=(64, 3, 8, 8)).astype(np.float32)


def own_graph(seed=0, shape="N, 3, H, W"):
    """One convolution of stride 8, as a map, as tokens and as a vector."""
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 17]>
        own (float[{shape}] pixels) => (float[N, 64, A, B] cells, float[N, T, 64] listed,
                                        float[N, 64] peak) <int64[3] flat = {{0, 0, -1}}> {{
            cells = Conv <strides = [8, 8]> (pixels, kernel)
            columns = Reshape(cells, flat)
            listed = Transpose <perm = [0, 2, 1]> (columns)
            peak = ReduceMax <axes = [1], keepdims = 0> (listed)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(kernel(seed), "kernel"))
    return model
