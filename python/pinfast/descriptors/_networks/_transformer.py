"""The graph of a vision transformer, DINOv2 or ViT, from a checkpoint of Transformers.

The layer ``blocks.i`` holds the tokens after block i, under the network's final layer norm, as
1 x tokens x width: the class token, any registers, and then the patches row by row.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast.descriptors._networks._graph import Graph, Weights, integers

MODEL_TYPES = ("dinov2", "dinov2_with_registers", "vit")

# By ``hidden_act``: the operator and its attributes.
_ACTIVATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "gelu": ("Gelu", {}),
    "gelu_new": ("Gelu", {"approximate": "tanh"}),
    "gelu_pytorch_tanh": ("Gelu", {"approximate": "tanh"}),
    "relu": ("Relu", {}),
}
# Without VNNI, x86 adds pairs of products of uint8 and int8 in 16 bits, which saturate at 32,767.
# 2 x 255 x 64 stays below that, so every processor gets the same sums.
_LARGEST_WEIGHT = 64
_EMBEDDING = "embeddings.patch_embeddings.projection"
_PROJECTIONS = ("query", "key", "value")

_Linear = Callable[[str, Array, Array], str]


def transformer_graph(
    config: Mapping[str, Any], tensors: Mapping[str, Array], int8: bool
) -> tuple[bytes, list[str], int]:
    """The serialized graph, its layers' names and its patch size."""
    prefix = f"{config['model_type']}."  # present in a checkpoint that has a classifier on top
    weights = Weights({name.removeprefix(prefix): tensor for name, tensor in tensors.items()})
    patch_size = weights[f"{_EMBEDDING}.weight"].shape[-1]
    return *_Transformer(config, weights).build(int8), patch_size


class _Transformer:
    """Values between the steps are tokens x width."""

    def __init__(self, config: Mapping[str, Any], weights: Weights) -> None:
        self.graph, self.config, self.weights = Graph(), config, weights
        self.is_vit = config["model_type"] == "vit"
        self.width = weights["embeddings.cls_token"].shape[-1]

    def build(self, int8: bool) -> tuple[bytes, list[str]]:
        graph, tokens = self.graph, self.embed()
        norms = ("layernorm_before", "layernorm_after") if self.is_vit else ("norm1", "norm2")
        for index in range(self.config.get("num_hidden_layers", 12)):
            block = f"encoder.layer.{index}"
            # The first block has outliers, which would cause three quarters of the error.
            linear = self.integer_linear if int8 and index > 0 else self.linear
            for step, norm in zip((self.attend, self.feed_forward), norms, strict=True):
                change = step(self.normalize(tokens, f"{block}.{norm}"), block, linear)
                tokens = graph.apply("Add", tokens, change)
            layer = graph.apply("Unsqueeze", self.normalize(tokens, "layernorm"), integers(0))
            graph.expose(f"blocks.{index}", layer)
        return graph.serialized()

    def embed(self) -> str:
        graph, weights = self.graph, self.weights
        kernel, bias = self.parameters(_EMBEDDING)
        patches = graph.apply("Conv", graph.image, kernel, bias, strides=kernel.shape[2:])
        positions = weights["embeddings.position_embeddings"][0]
        side = math.isqrt(len(positions) - 1)
        has_registers = self.config["model_type"] == "dinov2_with_registers"
        resized = graph.apply(
            "Resize",
            positions[1:].T.reshape(1, -1, side, side),
            "",
            "",
            graph.apply("Shape", patches),
            mode="cubic",
            # PyTorch's bicubic filter is another one when it antialiases.
            antialias=int(has_registers),
            exclude_outside=int(has_registers),
            cubic_coeff_a=-0.5 if has_registers else -0.75,
        )
        patches = graph.reshape(graph.apply("Add", patches, resized), self.width, -1)
        leading = [weights["embeddings.cls_token"][0] + positions[:1]]
        if has_registers:
            leading.append(weights["embeddings.register_tokens"][0])
        return graph.apply("Concat", np.vstack(leading), graph.apply("Transpose", patches), axis=0)

    def attend(self, tokens: str, block: str, linear: _Linear) -> str:
        graph, heads = self.graph, self.config.get("num_attention_heads", 12)
        matrices, biases = zip(
            *(self.parameters(f"{block}.attention.attention.{name}") for name in _PROJECTIONS),
            strict=True,
        )
        joined = linear(tokens, np.vstack(matrices), np.hstack(biases))
        joined = graph.apply("Transpose", graph.reshape(joined, 0, 3 * heads, -1), perm=(1, 0, 2))
        query, key, value = graph.apply_for(3, "Split", joined, num_outputs=3)
        logits = graph.apply("MatMul", query, graph.apply("Transpose", key, perm=(0, 2, 1)))
        logits = graph.apply("Mul", logits, np.array((self.width / heads) ** -0.5, np.float32))
        mixed = graph.apply("MatMul", graph.apply("Softmax", logits), value)
        mixed = graph.reshape(graph.apply("Transpose", mixed, perm=(1, 0, 2)), 0, -1)
        return linear(mixed, *self.scaled(block, "attention.output.dense", "layer_scale1"))

    def feed_forward(self, tokens: str, block: str, linear: _Linear) -> str:
        graph = self.graph
        if self.config.get("use_swiglu_ffn"):
            hidden = linear(tokens, *self.parameters(f"{block}.mlp.weights_in"))
            gates, values = graph.apply_for(2, "Split", hidden, axis=1, num_outputs=2)
            hidden = graph.apply("Mul", graph.silu(gates), values)
            return linear(hidden, *self.scaled(block, "mlp.weights_out", "layer_scale2"))
        if (activation := self.config.get("hidden_act", "gelu")) not in _ACTIVATIONS:
            raise ValueError(
                f"its hidden_act is {activation!r}, not one of {', '.join(_ACTIVATIONS)}"
            )
        operator, attributes = _ACTIVATIONS[activation]
        inner, outer = (
            ("intermediate.dense", "output.dense") if self.is_vit else ("mlp.fc1", "mlp.fc2")
        )
        hidden = linear(tokens, *self.parameters(f"{block}.{inner}"))
        hidden = graph.apply(operator, hidden, **attributes)
        return linear(hidden, *self.scaled(block, outer, "layer_scale2"))

    def normalize(self, tokens: str, norm: str) -> str:
        epsilon = float(self.config.get("layer_norm_eps", 1e-12 if self.is_vit else 1e-6))
        return self.graph.apply(
            "LayerNormalization", tokens, *self.parameters(norm), epsilon=epsilon
        )

    def linear(self, tokens: str, matrix: Array, bias: Array) -> str:
        return self.graph.apply("Add", self.graph.apply("MatMul", tokens, matrix.T), bias)

    def integer_linear(self, tokens: str, matrix: Array, bias: Array) -> str:
        """Each row of weights has its own step. The tokens get theirs from the image at hand."""
        graph = self.graph
        steps = np.maximum(np.abs(matrix).max(axis=1), 1e-20) / _LARGEST_WEIGHT
        levels, step, zero = graph.apply_for(3, "DynamicQuantizeLinear", tokens)
        sums = graph.apply("MatMulInteger", levels, np.rint(matrix.T / steps).astype(np.int8), zero)
        product = graph.apply("Mul", graph.as_float(sums), graph.apply("Mul", step, steps))
        return graph.apply("Add", product, bias)

    def parameters(self, module: str) -> tuple[Array, Array]:
        """A module's weight and bias."""
        weight = self.weights[f"{module}.weight"]
        if module.endswith(_PROJECTIONS) and not self.config.get("qkv_bias", True):
            return weight, np.zeros(len(weight), np.float32)
        return weight, self.weights[f"{module}.bias"]

    def scaled(self, block: str, module: str, layer_scale: str) -> tuple[Array, Array]:
        """The parameters of a linear layer, times the scale that DINOv2 applies after it."""
        matrix, bias = self.parameters(f"{block}.{module}")
        if self.is_vit:
            return matrix, bias
        scale = self.weights[f"{block}.{layer_scale}.lambda1"]
        return matrix * scale[:, None], bias * scale
