"""Times a call from Python against the same call from C++, on models that do next to nothing.

python bench/python_call.py [--device cpu] [MODEL...]

C++'s time is that of `tercel bench`, from inputs on the host to outputs there. The two sides take
turns. Each figure is the median of its quickest round, since a shared machine has slow spells that
are longer than a round.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import program
from onnx import helper
from report import table

sys.path.insert(0, str(program.PROGRAM.parent / "python"))
import tercel

ROUNDS = 15
SECONDS = 0.1


def write_model(path: Path, shape: list[int], count: int) -> Path:
    """`count` inputs, and the Relu of each."""
    nodes = [helper.make_node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(count)]
    inputs, outputs = (
        [
            helper.make_tensor_value_info(f"{side}{i}", onnx.TensorProto.FLOAT, shape)
            for i in range(count)
        ]
        for side in "xy"
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "relu", inputs, outputs)), path)
    return path


def time_python(engine: tercel.Engine, inputs: list[program.Array]) -> float:
    samples = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        _outputs = engine(*inputs)  # Kept during the next call, as in a user's loop.
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6


def compare(model: Path, device: str, folder: Path) -> list[str]:
    engine = tercel.load(model, device=device, threads=1)
    random = np.random.default_rng(0)
    feeds = {
        name: random.uniform(-1, 1, [size or 1 for size in shape]).astype(dtype)
        for name, dtype, shape in engine.inputs
    }
    flags = [model, "--device", device, "--threads", 1, *program.input_flags(feeds, folder)]
    expected = program.load_outputs(program.tercel("run", *flags, "-o", folder), folder)
    if not program.relative_error(list(engine.run(feeds).values()), expected) < 1e-3:
        sys.exit(f"{model}: Python and C++ give different outputs")

    native, python = [], []
    for _ in range(ROUNDS):
        report = program.tercel("bench", *flags, "--duration", SECONDS)
        native.append(report["end_to_end_ms"]["median"] * 1e3)
        python.append(time_python(engine, list(feeds.values())))
    times = min(native), min(python)
    return [model.stem, *(f"{us:.1f}" for us in times), f"{times[1] - times[0]:+.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="to time as well")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = [
            write_model(folder / "1 tensor of 4 kB.onnx", [1, 1000], 1),
            write_model(folder / "4 tensors of 4 kB.onnx", [1, 1000], 4),
            write_model(folder / "1 tensor of 2.8 MB.onnx", [1, 84, 8400], 1),
            *arguments.models,
        ]
        rows = [compare(model, arguments.device, folder) for model in models]
    print(table(["In and out", "C++ (us)", "Python (us)", "Added (us)"], rows))


if __name__ == "__main__":
    main()
