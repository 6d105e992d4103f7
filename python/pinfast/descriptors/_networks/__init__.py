"""Pretrained networks on ONNX Runtime.

`_files` finds a network and reads it. A checkpoint holds only weights, so `_transformer` and
`_convolutional` write its graph with `_graph`; a user's own graph is taken as it is. Either way the
result is a `Network`: one graph with the weights inside it, and how its input is prepared. That is
all that a model file holds. `_sessions` runs it, once `_vetting` has found that it can only
compute, and `_passes` lets all sources share one forward pass per image.
"""

from pinfast.descriptors._networks._files import read_network
from pinfast.descriptors._networks._network import Network
from pinfast.descriptors._networks._passes import layer_of, remembering

__all__ = ["Network", "layer_of", "read_network", "remembering"]
