"""Quantises the benchmark networks, checks the results, and times them.

    python bench/int8_speed.py                  against ONNX Runtime and OpenVINO on the same files
    python bench/int8_speed.py --device cuda    against tercel's own FP16, at the large batch

Rounding to 8 bits amplifies every last-bit difference, so two right engines do not agree closely.
A result counts as right if it is about as near to the floating-point model's as ONNX Runtime's is.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import cpu
import cpu_peers
import numpy as np
from networks import NETWORKS, exported
from program import Array, input_flags, load_outputs, relative_error, tercel
from report import table

# How much further from the floating-point outputs than ONNX Runtime tercel may be.
ALLOWANCE = 1.25


class Quantized:
    """A network with every layer in INT8, calibrated on the input that it is then checked on."""

    def __init__(self, name: str, folder: Path) -> None:
        self.source = exported(name, folder)
        self.path = folder / f"{name}.int8.onnx"
        session = cpu_peers.open_session(self.source, 0)
        self.inputs = cpu_peers.seeded_inputs(session)
        if not self.path.exists():
            sample = folder / f"{name}.npy"
            np.save(sample, self.inputs["images"])
            every_layer = ("--max-error", 1000, "--duration", 0, "--device", "cpu")
            tercel("quantize", self.source, sample, "-o", self.path, *every_layer)
        self.exact = session.run(None, self.inputs)
        theirs = cpu_peers.open_session(self.path, 0, exact=True).run(None, self.inputs)
        self.peer_error = relative_error(theirs, self.exact)
        self.worst_error = 0.0

    def check(self, outputs: list[Array]) -> None:
        """The outputs are for the input repeated to fill a batch."""
        exact = [np.broadcast_to(x, y.shape) for x, y in zip(self.exact, outputs, strict=True)]
        self.worst_error = float(np.max([self.worst_error, relative_error(outputs, exact)]))

    @property
    def is_right(self) -> bool:
        return self.worst_error <= ALLOWANCE * self.peer_error

    def error_cells(self) -> list[str]:
        return [f"{error:.1e}" for error in (self.worst_error, self.peer_error)]


def gpu_ms(model: Quantized, precision: str, batch: int, duration: float) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inputs = {name: x.repeat(batch, axis=0) for name, x in model.inputs.items()}
        report = tercel(
            *("bench", model.path if precision == "int8" else model.source, "--device", "cuda"),
            *("--precision", precision, "--strict", "--duration", duration, "-o", folder),
            *input_flags(inputs, folder),
        )
        model.check(load_outputs(report, folder))
    return float(report["latency_ms"]["median"])


def time_on_gpu(models: dict[str, Quantized], options: argparse.Namespace) -> str:
    rows, ratios = [], []
    for name, model in models.items():
        batch = options.batch or NETWORKS[name].large_batch
        fp16, int8 = (gpu_ms(model, each, batch, options.duration) for each in ("fp16", "int8"))
        ratios.append(fp16 / int8)
        figures = [f"{fp16:.3f}", f"{int8:.3f}", f"{fp16 / int8:.2f}x", f"{batch / int8 * 1e3:.0f}"]
        rows.append([name, str(batch), *figures, *model.error_cells()])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x", "", "", ""])
    header = ["Network", "Batch", "FP16, ms", "INT8, ms", "Speed-up", "Images/s"]
    return table([*header, "Error", "ONNX Runtime's"], rows)


def time_on_cpu(models: dict[str, Quantized], options: argparse.Namespace) -> str:
    rows, ratios = [], []
    for name, model in models.items():
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            case = cpu.prepare(model.path, Path(scratch))
            speed = cpu.measure_speed(
                case, options.threads, options.rounds, options.duration, is_quantized=True
            )
            model.check(load_outputs(tercel(*case.arguments("run", options.threads)), case.folder))
        ratios.append(speed.ratio)
        times = [f"{ms:.2f}" for ms in speed.milliseconds.values()]
        rows.append([name, *times, f"{speed.ratio:.2f}x", *model.error_cells()])
    engines = [f"{engine}, ms" for engine in speed.milliseconds]
    rows.append(["Geometric mean", *[""] * len(engines), f"{geometric_mean(ratios):.2f}x", "", ""])
    return table(["Network", *engines, "Speed-up", "Error", "ONNX Runtime's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; all if none")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--folder", type=Path, default=Path("build/networks"), help="where exports are kept")
    add("--batch", type=int, help="on a GPU (each network's large batch)")
    add("--threads", type=int, default=2, help="on the CPU (2)")
    add("--rounds", type=int, default=3, help="turns that each engine gets on the CPU (3)")
    add("--duration", type=float, default=0.4, help="seconds in a turn (0.4)")
    options = parser.parse_args()
    if unknown := [name for name in options.networks if name not in NETWORKS]:
        parser.error(f"there is no network '{unknown[0]}'")

    options.folder.mkdir(parents=True, exist_ok=True)
    models = {name: Quantized(name, options.folder) for name in options.networks or NETWORKS}
    print((time_on_cpu if options.device == "cpu" else time_on_gpu)(models, options))
    if wrong := [name for name, model in models.items() if not model.is_right]:
        sys.exit(f"too far from the floating-point outputs: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
