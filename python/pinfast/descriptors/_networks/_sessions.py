"""ONNX Runtime's sessions: one per graph, image size and number of threads."""

import os
import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from pinfast._utils.arrays import Array
from pinfast._utils.extras import import_extra
from pinfast.descriptors._networks._vetting import vet

_ONLY_FATAL_MESSAGES = 4  # errors are raised, so printing them too would say them twice

# By the object that holds the graph, and then by (side, threads): a session's layers, and itself.
_SESSIONS: WeakKeyDictionary[object, dict[tuple[int, int], tuple[Sequence[str], Any]]]
_SESSIONS = WeakKeyDictionary()
_LOCK = threading.RLock()


def session(owner: object, graph: Array, layers: Sequence[str], side: int, threads: int) -> Any:
    """A session for these layers, which lives as long as ``owner``. Threads may share it."""
    with _LOCK:
        sessions = _SESSIONS.setdefault(owner, {})
        if (side, threads) not in sessions or sessions[side, threads][0] != layers:
            sessions[side, threads] = layers, _open(graph.tobytes(), layers, side, threads)
        return sessions[side, threads][1]


def _open(graph: bytes, layers: Sequence[str], side: int, threads: int) -> Any:
    # Its official builds otherwise report their use to Microsoft. It reads this as it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = import_extra("onnxruntime", "neural")
    model = vet(graph)
    if len(layers) < len(model.graph.output):
        extractor = import_extra("onnx.utils", "neural").Extractor(model)
        graph = extractor.extract_model([model.graph.input[0].name], layers).SerializeToString()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _ONLY_FATAL_MESSAGES
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Left to guess, it might read the same bytes in its own format, which was not vetted.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.add_free_dimension_override_by_name("side", side)
    return runtime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], read_config_from_model=False
    )


def _before_fork() -> None:
    """Close the sessions with threads of their own, for which a child would wait for ever."""
    _LOCK.acquire()
    for sessions in list(_SESSIONS.values()):
        for side, threads in list(sessions):
            if threads > 1:
                del sessions[side, threads]


def _in_child() -> None:
    """Another thread of the parent may have been inside a session, holding its locks."""
    _SESSIONS.clear()
    _LOCK.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_LOCK.release, after_in_child=_in_child
    )
