"""Times tercel, ONNX Runtime and OpenVINO on the CPU, in turns, and prints the ratios.

At batch 1, with the same inputs and threads for all. ONNX Runtime, which the outputs are checked
against, stays in FP32 at any precision. scripts/bench-cpu.sh sets up and runs it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import cpu_peers
from program import command, input_flags, load_outputs, relative_error, tercel
from report import draw_ratios, table

TOLERANCES = {"fp32": 1e-4, "bf16": 5e-2}

MOBILE = ["mobilenet_v3_large", "shufflenet_v2_x1_0"]
SETS = {
    "transformers": ["vit_b_16", "dinov2_s", "swin_t", "mobilevit_s"],
    "depthwise": ["efficientnet_b0", *MOBILE, "convnext_tiny"],
}


@dataclass(frozen=True)
class Case:
    """A model with its engine, its inputs and a folder for outputs."""

    model: Path
    engine: Path
    flags: list[str]
    folder: Path
    precision: str

    def arguments(self, verb: str, threads: int) -> list[object]:
        return [verb, self.engine, *self.flags, "-o", self.folder, "--threads", threads]


@dataclass(frozen=True)
class Speed:
    milliseconds: dict[str, float]  # By engine, tercel first.
    error: float

    @property
    def ratio(self) -> float:
        ours, *peers = self.milliseconds.values()
        return min(peers) / ours


def prepare(model: Path, folder: Path, precision: str = "fp32") -> Case:
    inputs = cpu_peers.seeded_inputs(cpu_peers.open_session(model, 1))
    engine = folder / "engine.tercel"
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    tercel("build", model, "-o", engine, "--device", "cpu", "--precision", precision, *shapes)
    return Case(model, engine, ["--device", "cpu", *input_flags(inputs, folder)], folder, precision)


def median_ms(run: cpu_peers.Run, duration: float) -> float:
    times: list[float] = []
    while sum(times) < duration:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    time.sleep(0.05)  # Until its threads stop spinning, they would slow the next engine.
    return median(times) * 1e3


def best_in_turns(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """Each one's best round, since other work on the machine can only add time."""
    turns = [[timer() for timer in timers] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def measure_speed(
    case: Case, threads: int, rounds: int, duration: float, is_quantized: bool = False
) -> Speed:
    session = cpu_peers.open_session(case.model, threads)
    inputs = cpu_peers.seeded_inputs(session)
    peers: dict[str, cpu_peers.Run] = {"ONNX Runtime": lambda: session.run(None, inputs)}
    if cpu_peers.has_openvino():
        peers["OpenVINO"] = cpu_peers.load_openvino(case.model, threads, inputs, case.precision)
        # That is its default where the processor has it, and it chooses other kernels for bytes.
        if is_quantized and cpu_peers.openvino_has_bf16():
            peers["OpenVINO with BF16"] = cpu_peers.load_openvino(
                case.model, threads, inputs, "bf16"
            )
    expected, *_ = [run() for run in peers.values()]
    time.sleep(0.05)

    run_ours = partial(tercel, *case.arguments("bench", threads), "--duration")
    error = relative_error(load_outputs(run_ours(0), case.folder), expected)
    times = best_in_turns(
        rounds,
        lambda: run_ours(duration)["latency_ms"]["median"],
        *(partial(median_ms, run, duration) for run in peers.values()),
    )
    return Speed(dict(zip(("tercel", *peers), times, strict=True)), error)


def heap_and_resident_mb(case: Case, threads: int) -> tuple[float, float]:
    """The peaks of the memory that no file backs, which is sampled, and of all resident memory."""
    arguments = command(*case.arguments("bench", threads), "--duration", 0.1)
    heap = resident = 0.0
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            unbacked = (cpu_peers.memory_mb(kind, process.pid) for kind in ("RssAnon", "RssShmem"))
            heap = max(heap, sum(unbacked))
            resident = max(resident, cpu_peers.memory_mb("VmHWM", process.pid))
            time.sleep(0.002)
    return heap, resident


def measure_start(case: Case, threads: int, rounds: int) -> list[str]:
    """A row of the start-up table. tercel's time is that of a whole process."""
    ours, theirs = [], []
    for _ in range(rounds):
        start = time.perf_counter()
        tercel(*case.arguments("run", threads))
        ours.append(time.perf_counter() - start)
        peer = [sys.executable, cpu_peers.__file__, str(case.model), str(threads)]
        theirs.append(json.loads(subprocess.check_output(peer)))
    figures = [
        min(ours) * 1e3,
        min(result["seconds"] for result in theirs) * 1e3,
        *heap_and_resident_mb(case, threads),
        min(result["peak_mb"] for result in theirs),
        case.engine.stat().st_size / 1e6,
    ]
    return [case.model.stem, *(f"{figure:.0f}" for figure in figures)]


START_HEADER = [
    "Network",
    "First result, ms",
    "ONNX Runtime's",
    "Heap, MB",
    "Resident, MB",
    "ONNX Runtime's",
    "Engine file, MB",
]


def speed_table(speeds: dict[str, Speed]) -> str:
    engines = [f"{name}, ms" for name in next(iter(speeds.values())).milliseconds]
    rows = [
        [
            name,
            *(f"{ms:.2f}" for ms in speed.milliseconds.values()),
            f"{speed.ratio:.2f}x",
            f"{speed.error:.0e}",
        ]
        for name, speed in speeds.items()
    ]
    mean = geometric_mean(speed.ratio for speed in speeds.values())
    rows.append(["Geometric mean", *[""] * len(engines), f"{mean:.2f}x", ""])
    return table(["Network", *engines, "Speed-up", "Error"], rows)


def find_models(names: list[str], folder: Path) -> list[Path]:
    if names and all(name.endswith(".onnx") for name in names):
        return list(map(Path, names))
    # PyTorch is slow to load, and only exporting needs it.
    import networks
    import torch
    from gpu_networks import ALL, from_torchvision

    known = ALL | {name: from_torchvision(name) for name in MOBILE}
    names = [each for name in names for each in SETS.get(name, [name])] or list(networks.NETWORKS)
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"no network '{unknown[0]}': give .onnx files, or {', '.join([*SETS, *known])}")
    torch.backends.mha.set_fastpath_enabled(False)  # The fused operator has no ONNX form.
    return [networks.exported(name, folder, known) for name in names]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"networks, {', '.join(SETS)}, or .onnx files (the eight)")
    add("--folder", type=Path, default=Path("build/networks"), help="where exports are kept")
    add("--threads", type=int, nargs="+", default=[1, 2], help="thread counts to time (1 2)")
    add("--precision", choices=TOLERANCES, default="fp32", help="of tercel and OpenVINO (fp32)")
    add("--rounds", type=int, default=3, help="turns that each engine gets (3)")
    add("--duration", type=float, default=0.5, help="seconds in a turn (0.5)")
    add("--start", action="store_true", help="also measure start-up time and memory")
    add("--chart", type=Path, help="draw the ratios in this .svg or .png file")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    speeds: dict[int, dict[str, Speed]] = {threads: {} for threads in options.threads}
    starts = []
    options.folder.mkdir(parents=True, exist_ok=True)
    for model in find_models(options.models, options.folder):
        print(f"timing {model.stem}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            os.environ["TERCEL_CACHE_DIR"] = folder
            case = prepare(model, Path(folder), options.precision)
            for threads, results in speeds.items():
                results[model.stem] = measure_speed(case, threads, options.rounds, options.duration)
            if options.start:
                starts.append(measure_start(case, options.threads[-1], options.rounds))

    labelled = {f"{n} thread{'s' * (n > 1)}": results for n, results in speeds.items()}
    for label, results in labelled.items():
        print(f"\n{label}\n\n{speed_table(results)}")
    if starts:
        print(f"\nStart-up\n\n{table(START_HEADER, starts)}")
    if options.chart:
        ratios = {label: [s.ratio for s in each.values()] for label, each in labelled.items()}
        precision = options.precision.upper()
        title = f"Speed against the faster of ONNX Runtime and OpenVINO ({precision}, batch 1)"
        draw_ratios(options.chart, title, list(speeds[options.threads[0]]), ratios)
    tolerance = TOLERANCES[options.precision]
    wrong = {n for each in speeds.values() for n, s in each.items() if not s.error <= tolerance}
    if wrong:
        sys.exit(f"outputs differ from ONNX Runtime's by over {tolerance}: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
