"""A graph may come from anyone's model file, so it may do nothing but compute."""

from collections.abc import Iterator
from typing import Any

from pinfast._utils.extras import import_extra

_STANDARD_DOMAINS = ("", "ai.onnx")


def vet(graph: bytes) -> Any:
    """The parsed graph; a ``ValueError`` unless it is self-contained, of standard operators."""
    onnx = import_extra("onnx", "neural")
    try:
        model = onnx.load_model_from_string(graph)
    except import_extra("google.protobuf.message", "neural").DecodeError as error:
        raise ValueError("the network is not an ONNX graph") from error
    if model.functions:
        raise ValueError("the network's graph defines operators of its own")
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto):
            if part.external_data or part.data_location != onnx.TensorProto.DEFAULT:
                raise ValueError("the network's graph refers to another file")
        elif isinstance(part, onnx.NodeProto):
            if part.domain not in _STANDARD_DOMAINS or not onnx.defs.has(part.op_type):
                name = f"{part.domain}.{part.op_type}".lstrip(".")
                raise ValueError(f"the network's graph has the non-standard operator {name}")
            if part.op_type == "Loop":
                raise ValueError("the network's graph has a Loop, which might never end")
    return model


def _parts(message: Any) -> Iterator[Any]:
    """A message and all those inside it: tensors also hide in attributes and in subgraphs."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)
