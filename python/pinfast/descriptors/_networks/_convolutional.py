"""The graph of a MobileNet or an EfficientNet, from a checkpoint of timm.

The names and shapes of the weights give every block's structure, except for its stride and
activation. The layer ``blocks.s.b`` is the map after block b of stage s, as timm numbers them.
``blocks.s.b.conv_dw`` is the wide map inside it, after the activated depthwise convolution.
``head`` is the vector that the network's own classifier would read.
"""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.descriptors._networks._graph import Graph, Weights

_BATCH_NORM_EPSILON = 1e-5


class _Family(NamedTuple):
    strides: tuple[int, ...]  # of each stage's first block
    activation: str
    relu_stages: int = 0  # how many of the first stages use ReLU instead


# By how the name of the architecture begins. The rest of it gives a width or a depth.
FAMILIES = {
    "mobilenetv3_large_": _Family((1, 2, 2, 2, 1, 2, 1), "HardSwish", relu_stages=3),
    "mobilenetv3_small_": _Family((2, 2, 2, 1, 2, 1), "HardSwish", relu_stages=2),
    "mobilenetv4_conv_small": _Family((2, 2, 2, 2, 1), "Relu"),
    "efficientnet_b0": _Family((1, 2, 2, 2, 1, 2, 1), "Silu"),
}


def convolutional_graph(architecture: str, tensors: Mapping[str, Array]) -> tuple[bytes, list[str]]:
    """The serialized graph and its layers' names."""
    family = next(family for name, family in FAMILIES.items() if architecture.startswith(name))
    return _Convolutional(family, Weights(tensors)).build()


class _Convolutional:
    def __init__(self, family: _Family, weights: Weights) -> None:
        self.graph, self.family, self.weights = Graph(), family, weights
        self.channels = 3  # of the latest convolution

    def build(self) -> tuple[bytes, list[str]]:
        graph, family = self.graph, self.family
        x = self.convolve(graph.image, "conv_stem", "bn1", family.activation, stride=2)
        for stage, stride in enumerate(family.strides):
            activation = "Relu" if stage < family.relu_stages else family.activation
            names = (f"blocks.{stage}.{index}" for index in count())
            for block in takewhile(self.weights.has_module, names):
                x = self.block(x, block, activation, stride if block.endswith(".0") else 1)
                self.expose_map(block, x)
        if self.weights.has_module("bn2"):  # EfficientNet widens before it pools
            x = self.convolve(x, "conv_head", "bn2", family.activation)
            self.expose_map("conv_head", x)
            x = graph.apply("GlobalAveragePool", x)
        else:
            x = graph.apply("GlobalAveragePool", x)
            x = self.convolve(x, "conv_head", "norm_head", family.activation)
        graph.expose("head", graph.apply("Flatten", x))
        return graph.serialized()

    def expose_map(self, name: str, x: str) -> None:
        """The runtime keeps channels together, so they cost least as the last dimension."""
        self.graph.expose(name, self.graph.apply("Transpose", x, perm=(0, 2, 3, 1)))

    def block(self, x: str, block: str, activation: str, stride: int) -> str:
        def has(part: str) -> bool:
            return self.weights.has_module(f"{block}.{part}")

        def step(x: str, conv: str, norm: str, activation: str | None, stride: int = 1) -> str:
            return self.convolve(x, f"{block}.{conv}", f"{block}.{norm}", activation, stride)

        shortcut, channels = x, self.channels
        if has("conv"):  # a plain convolution
            return step(x, "conv", "bn1", activation, stride)
        if has("pw_exp"):  # MobileNetV4's universal inverted bottleneck
            if has("dw_start"):
                x = step(x, "dw_start.conv", "dw_start.bn", None, 1 if has("dw_mid") else stride)
            x = step(x, "pw_exp.conv", "pw_exp.bn", activation)
            if has("dw_mid"):
                x = step(x, "dw_mid.conv", "dw_mid.bn", activation, stride)
            x = step(x, "pw_proj.conv", "pw_proj.bn", None)
        elif has("conv_pwl"):  # an inverted residual
            x = step(x, "conv_pw", "bn1", activation)
            x = step(x, "conv_dw", "bn2", activation, stride)
            if has("se"):  # the other blocks' wide maps are large, and would slow every pass
                self.expose_map(f"{block}.conv_dw", x)
            x = step(self.excite(x, f"{block}.se"), "conv_pwl", "bn3", None)
        else:  # a depthwise separable convolution
            x = step(x, "conv_dw", "bn1", activation, stride)
            x = step(self.excite(x, f"{block}.se"), "conv_pw", "bn2", None)
        if stride == 1 and self.channels == channels:
            return self.graph.apply("Add", x, shortcut)
        return x

    def excite(self, x: str, module: str) -> str:
        """Squeeze and excitation, if the block has it: each channel is scaled by a gate."""
        if not self.weights.has_module(module):
            return x
        inner, outer = (
            ("Silu", "Sigmoid") if self.family.activation == "Silu" else ("Relu", "HardSigmoid")
        )
        gates = self.graph.apply("GlobalAveragePool", x)
        gates = self.convolve(gates, f"{module}.conv_reduce", None, inner)
        gates = self.convolve(gates, f"{module}.conv_expand", None, outer)
        return self.graph.apply("Mul", x, gates)

    def convolve(
        self, x: str, conv: str, norm: str | None, activation: str | None, stride: int = 1
    ) -> str:
        """A convolution with its batch norm, or else its own bias, and its activation."""
        weights, kernel = self.weights, self.weights[f"{conv}.weight"]
        if norm is None or f"{conv}.bias" in weights:
            bias = weights[f"{conv}.bias"]
        else:
            deviation = np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
            scale = weights[f"{norm}.weight"] / deviation
            kernel = kernel * scale[:, None, None, None]
            bias = weights[f"{norm}.bias"] - scale * weights[f"{norm}.running_mean"]
        self.channels, inputs, side, _ = kernel.shape
        groups = self.channels if inputs == 1 else 1
        x = self.graph.apply(
            "Conv", x, kernel, bias, strides=[stride] * 2, pads=[side // 2] * 4, group=groups
        )
        return x if activation is None else self.activate(x, activation)

    def activate(self, x: str, activation: str) -> str:
        if activation == "Silu":
            return self.graph.silu(x)
        if activation == "HardSigmoid":
            return self.graph.apply(activation, x, alpha=1 / 6)
        return self.graph.apply(activation, x)
