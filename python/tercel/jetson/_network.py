"""What all the networks share."""

import logging
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from .._engine import Engine, TensorInfo
from .._errors import BadInputError
from .._options import Options
from ._flags import Flags
from ._log import Log

Result = TypeVar("Result")

# The originals' built-in networks are Caffe and UFF files. These know the same classes.
_STAND_INS = {
    r"alexnet|googlenet([-_]12)?": "resnet-18",
    r"resnet-(101|152)|vgg-(16|19)|inception-v4": "resnet-50",
    r"ssd-(mobilenet-v[12]|inception-v2)": "detr-resnet-50",
}
_WITHOUT_STAND_INS = r"|fcn-[\w-]+|\w+-(body|hand)|u2net"


def _find(name: str) -> str:
    if re.fullmatch(_WITHOUT_STAND_INS, name, re.IGNORECASE) and not Path(name).exists():
        raise BadInputError(
            "jetson-inference's own networks do not come with tercel; give the path of one's ONNX "
            "file, or of any other for this task, as `model`"
        )
    for pattern, stand_in in _STAND_INS.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            logging.getLogger("tercel").warning("%s is not available; using %s", name, stand_in)
            return stand_in
    return name


def _require_blob(name: str | None, tensors: Sequence[TensorInfo], kind: str) -> None:
    names = [tensor.name for tensor in tensors]
    if name and name not in names:
        raise BadInputError(
            f"the model has no {kind} '{name}', only {names}; the name may be left out"
        )


class Network:
    """As in the originals, a flag in `argv` beats `network`, and the keywords beat both."""

    _labels: list[str]

    def __init__(
        self,
        network: str,
        flags: Flags,
        model: str | None,
        labels: str | None,
        input_blob: str | None,
        output_blobs: Sequence[str | None],
        options: Mapping[str, Any],
    ) -> None:
        if "prototxt" in flags:
            raise BadInputError("--prototxt is not supported; convert the Caffe model to ONNX")
        if level := flags.get("log-level"):
            Log.SetLevel(level)
        self._name = _find(str(model or flags.get("network", "model") or network))
        labels = labels or flags.get("labels", "class-labels")
        self._options: dict[str, Any] = {"labels": labels, **options}
        self._load({})
        self._seconds = 0.0
        _require_blob(input_blob or flags.get("input-blob"), self._engine.inputs, "input")
        for blob in output_blobs:
            _require_blob(blob, self._engine.outputs, "output")

    def _load(self, settings: Mapping[str, str]) -> None:
        metadata = {**self._options.get("metadata", {}), **settings}
        loading = cast(Options, {**self._options, "metadata": metadata})
        self._engine = Engine(self._name, loading, prefer_fp16=True)

    def GetNetworkName(self) -> str:
        return self._name

    def GetModelPath(self) -> str:
        return self._name

    def GetNumClasses(self) -> int:
        return len(self._labels)

    def GetClassLabel(self, index: int) -> str:
        if not 0 <= index < len(self._labels):
            raise BadInputError(f"there is no class {index}; the network has {len(self._labels)}")
        return self._labels[index]

    GetClassDesc = GetClassLabel

    def GetClassSynset(self, index: int) -> str:
        """The WordNet id that starts the class's line in the labels file, or else one made up."""
        self.GetClassLabel(index)
        lines = self._engine.metadata.get("tercel.labels", "").split("\n")
        stated = re.match(r"(n\d{8})\s", lines[index]) if index < len(lines) else None
        return stated[1] if stated else f"n{index:08d}"

    def GetNetworkTime(self) -> float:
        """Milliseconds for the last picture, from its pixels to its results."""
        return self._seconds * 1000

    def GetNetworkFPS(self) -> float:
        return 1 / self._seconds if self._seconds else 0.0

    def PrintProfilerTimes(self) -> None:
        Log.Info(f"{Path(self._name).name}: {self.GetNetworkTime():.3f} ms")

    def _timed(self, work: Callable[[], Result]) -> Result:
        start = time.perf_counter()
        result = work()
        self._seconds = time.perf_counter() - start
        return result
