"""Records what timm makes of one image, since timm needs torchvision and the tests do without.

pip install --no-deps timm && python -m tests.descriptors.networks.timm_reference
"""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
from PIL import Image

MODELS = (
    "timm/mobilenetv3_large_100.ra_in1k",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "timm/efficientnet_b0.ra_in1k",
)
RECORD = Path(__file__).with_suffix(".npz")
SIZE = 104  # which the strides do not divide


def picture():
    coarse = np.random.default_rng(0).integers(256, size=(12, 18, 3), dtype=np.uint8)
    return np.kron(coarse, np.ones((10, 10, 1), np.uint8))


def excerpt(descriptors):
    """32 values from all over positions x channels."""
    return descriptors.ravel()[np.linspace(0, descriptors.size - 1, 32).astype(int)]


def import_timm():
    parts = ("datasets", "models.feature_extraction", "ops", "ops.misc", "transforms.functional")
    for name in ("", ".models", ".transforms", *(f".{part}" for part in parts)):
        sys.modules[f"torchvision{name}"] = MagicMock()
    sys.modules["torchvision.ops.misc"].FrozenBatchNorm2d = type("FrozenBatchNorm2d", (), {})
    import timm

    return timm


def layers_of(network):
    """Positions x channels of each block, and of the head."""
    import torch

    settings, layers = network.pretrained_cfg, {}
    square = np.asarray(Image.fromarray(picture()).resize((SIZE, SIZE), Image.Resampling.BICUBIC))
    batch = torch.from_numpy((square / 255 - settings["mean"]) / settings["std"])

    def note(module, name):
        module.register_forward_hook(lambda _, x, y: layers.update({name: y[0].flatten(1).T}))

    for name, block in network.named_modules():
        if name.startswith("blocks.") and name.count(".") == 2:
            note(block, name)
            if hasattr(block, "conv_pwl") and not isinstance(block.se, torch.nn.Identity):
                note(block.bn2, f"{name}.conv_dw")  # timm's batch norms hold the activation
    with torch.inference_mode():
        features = network.eval().forward_features(batch.float().permute(2, 0, 1)[None])
        layers["head"] = network.forward_head(features, pre_logits=True)
    return {name: values.numpy() for name, values in layers.items()}


if __name__ == "__main__":
    timm, record = import_timm(), {}
    for model in MODELS:
        layers = layers_of(timm.create_model(f"hf-hub:{model}", pretrained=True))
        record[model] = np.array(
            [(name, excerpt(values)) for name, values in layers.items()], "S20, (32,)f4"
        )
    np.savez_compressed(RECORD, **record)
