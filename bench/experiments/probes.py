"""What users would write instead of pinfast: a network's last layer under a linear classifier."""

import functools
import os

import numpy as np
from PIL import Image

from pinfast.descriptors import NeuralPatches

# By name: the model, and the layer that its probe reads.
NETWORKS = {
    "mobilenet": ("timm/mobilenetv3_large_100.ra_in1k", "head"),
    "dinov2": ("facebook/dinov2-small", "blocks.11"),
}
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def prepared(path):
    square = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    standard = (np.asarray(square) / np.float32(255) - MEAN) / STD
    return np.ascontiguousarray(standard.transpose(2, 0, 1)[None])


@functools.cache
def session(network):
    """Plain ONNX Runtime on one thread, in float32, with none of the other layers as outputs."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnx.utils
    import onnxruntime

    model, layer = NETWORKS[network]
    graph = onnx.load_from_string(NeuralPatches(model).fit().network_.graph.tobytes())
    graph = onnx.utils.Extractor(graph).extract_model(["image"], [layer])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_free_dimension_override_by_name("side", 224)
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def features(network, paths):
    """MobileNetV3's final vector, or DINOv2's class token and mean patch token, for each image."""
    outputs = (session(network).run(None, {"image": prepared(path)})[0][0] for path in paths)
    return np.array([x if x.ndim == 1 else [x[0], x[1:].mean(axis=0)] for x in outputs])


def vectors(features):
    """Each part has unit length."""
    return (features / np.linalg.norm(features, axis=-1, keepdims=True)).reshape(len(features), -1)


def cached_vectors(path, paths):
    """By network, the vectors of these images. ``path`` keeps their features."""
    names = [str(path) for path in paths]
    if not path.exists():
        np.savez(path, paths=names, **{network: features(network, names) for network in NETWORKS})
    with np.load(path) as kept:
        if kept["paths"].tolist() != names:
            raise SystemExit(f"{path} holds the features of other images; delete it")
        return {network: vectors(kept[network]) for network in NETWORKS}


@functools.cache
def pytorch_dinov2():
    import transformers

    return transformers.AutoModel.from_pretrained(NETWORKS["dinov2"][0]).requires_grad_(False)


def pytorch_features(paths):
    """DINOv2-small's features in PyTorch and float32."""
    import torch

    with torch.inference_mode():
        tokens = (pytorch_dinov2()(torch.from_numpy(prepared(path)))[0][0] for path in paths)
        return np.array([[x[0].numpy(), x[1:].mean(axis=0).numpy()] for x in tokens])
