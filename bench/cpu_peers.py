"""ONNX Runtime and OpenVINO on the CPU, each set up for its lowest latency.

python bench/cpu_peers.py MODEL THREADS     prints what ONNX Runtime needs for a first result
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import importlib.util
import json
import re
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import InferenceSession as Session
from program import Array

Run = Callable[[], list[Array]]

KEEPS_NAMES = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC

INPUT_TYPES = {"tensor(float16)": np.float16, "tensor(double)": np.float64}


def session_options(threads: int, exact: bool = False) -> onnxruntime.SessionOptions:
    """Unless `exact`, its sums of bytes saturate on an x86 CPU without VNNI, for speed."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return options


def open_with(model: Path | bytes, options: onnxruntime.SessionOptions) -> Session:
    return Session(model, options, providers=["CPUExecutionProvider"])


def open_session(model: Path | bytes, threads: int, exact: bool = False) -> Session:
    return open_with(model, session_options(threads, exact))


def seeded_inputs(session: Session, side: int = 1) -> dict[str, Array]:
    """Uniform in [0, 1), at batch 1. A picture whose size is open gets `side`."""
    random = np.random.default_rng(0)
    inputs = {}
    for port in session.get_inputs():
        usual = [1, 3, side, side] if len(port.shape) == 4 else [1] * len(port.shape)
        shape = [n if isinstance(n, int) else u for n, u in zip(port.shape, usual, strict=True)]
        values = random.random(shape, np.float32)
        inputs[port.name] = values.astype(INPUT_TYPES.get(port.type, np.float32))
    return inputs


def has_openvino() -> bool:
    return importlib.util.find_spec("openvino") is not None


def openvino_core() -> Any:
    # OpenVINO reports its use through this package alone, and does without it if it is absent.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino.Core()


def openvino_has_bf16() -> bool:
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":  # It still claims BF16 then, and fails.
        return False
    return "BF16" in openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def load_openvino(model: Path, threads: int, inputs: Mapping[str, Array], precision: str) -> Run:
    core = openvino_core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": precision.replace("fp", "f"),
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True, share_outputs=True).values())


def memory_mb(field: str, process: int | str = "self") -> float:
    """A line of the process's status, such as its peak resident memory, "VmHWM"."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def first_result(model: Path, threads: int) -> dict[str, float]:
    """Leaves out the time and memory that Python and the imports took."""
    resident = memory_mb("VmRSS")
    start = time.perf_counter()
    session = open_session(model, threads)
    session.run(None, seeded_inputs(session))
    return {"seconds": time.perf_counter() - start, "peak_mb": memory_mb("VmHWM") - resident}


if __name__ == "__main__":
    print(json.dumps(first_result(Path(sys.argv[1]), int(sys.argv[2]))))
