"""ONNX's standard backend interface. It needs the `onnx` package.

import tercel.backend as backend  # Instead of onnx_tensorrt.backend.
outputs = backend.prepare(model, device="CUDA:0").run(x)
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import _core
from ._engine import Engine, Model, load
from ._errors import Error

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# onnx-tensorrt's, which have no meaning here, and those that ONNX's test runner passes along.
_IGNORED = {"max_batch_size", "max_workspace_size", "serialize_engine", "verbose", "atol", "rtol"}


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._outputs = base.namedtupledict("Outputs", [output.name for output in engine.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """From an array, or a list or dict of them, to a tuple that also takes outputs' names."""
        if isinstance(inputs, Mapping):
            values = self.engine._arrange((), inputs)
        else:
            values = self.engine._arrange(
                inputs if isinstance(inputs, list | tuple) else [inputs], {}
            )
        return self._outputs(*self.engine._run(values))


class Backend(base.Backend):
    """`device` is "CPU", "CUDA" or "CUDA:N". The default is a GPU if there is one."""

    @classmethod
    def prepare(
        cls, model: onnx.ModelProto | Model, device: str = "auto", **kwargs: Any
    ) -> BackendRep:
        """Other keywords are those of `tercel.load`."""
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        options = {name: value for name, value in kwargs.items() if name not in _IGNORED}
        return BackendRep(load(source, device=device.lower(), **options))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "auto", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except Error:
            return False
        return True

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "auto", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "auto",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, as `opset_version` defines it, or else the newest opset."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid(domain, version) for domain in {"", node.domain}],
        )
        return cls.run_model(model, feeds, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind, _, number = device.lower().partition(":")
        return kind == "cpu" or (kind == "cuda" and int(number or 0) < _core.gpu_count())


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
