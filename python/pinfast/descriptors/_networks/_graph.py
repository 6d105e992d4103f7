"""Writing an ONNX graph of standard operators, one operator at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra

# The first with Gelu, and the file version that goes with it.
_OPSET, _IR_VERSION = 20, 9


class Weights:
    """A checkpoint's tensors by name, as float32."""

    def __init__(self, tensors: Mapping[str, Array]) -> None:
        self._tensors = tensors

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Array:
        if name not in self._tensors:
            raise ValueError(f"its weights lack {name}")
        return self._tensors[name].astype(np.float32, copy=False)

    def has_module(self, module: str) -> bool:
        """Whether any tensor belongs to this module."""
        return any(name.startswith(f"{module}.") for name in self._tensors)


class Graph:
    """A graph from one square image of 1 x 3 x side x side to named layers.

    A value is known by its name. The side is left open, so one graph serves every size.
    """

    image = "image"

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "neural")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._layers: dict[str, str] = {}

    def apply(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """The result of an operator on values and constant arrays."""
        return self.apply_for(1, operator, *inputs, **attributes)[0]

    def apply_for(
        self, count: int, operator: str, *inputs: str | Array, **attributes: Any
    ) -> list[str]:
        """The ``count`` results of an operator."""
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        results = [f"{operator}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(self._onnx.helper.make_node(operator, names, results, **attributes))
        return results

    def _constant(self, array: Array) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def reshape(self, value: str, *shape: int) -> str:
        """As in NumPy, but 0 keeps a dimension as it is."""
        return self.apply("Reshape", value, integers(*shape))

    def as_float(self, value: str) -> str:
        return self.apply("Cast", value, to=self._onnx.TensorProto.FLOAT)

    def silu(self, value: str) -> str:
        """x / (1 + exp(-x)), which has no operator of its own."""
        return self.apply("Mul", value, self.apply("Sigmoid", value))

    def expose(self, name: str, value: str) -> None:
        """Make a value the layer ``name``."""
        self._layers[value] = name

    def serialized(self) -> tuple[bytes, list[str]]:
        """The graph with its weights, as an ``.onnx`` file holds them, and its layers' names."""
        for node in self._nodes:  # renamed, since the runtime would copy through an Identity
            for values in (node.input, node.output):
                values[:] = [self._layers.get(value, value) for value in values]
        helper, real = self._onnx.helper, self._onnx.TensorProto.FLOAT
        image = helper.make_tensor_value_info(self.image, real, [1, 3, "side", "side"])
        outputs = [
            helper.make_tensor_value_info(name, real, None) for name in self._layers.values()
        ]
        graph = helper.make_graph(self._nodes, "network", [image], outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return model.SerializeToString(), list(self._layers.values())


def integers(*values: int) -> Array:
    """Shapes, axes and indices, as ONNX takes them."""
    return np.array(values, np.int64)
