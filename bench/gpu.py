"""Times tercel and PyTorch on one GPU, checks tercel's outputs, and prints the ratios.

scripts/bench-gpu.sh sets up and runs it.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from gpu_floor import floor_us
from gpu_networks import ALL, SETS, export_to
from program import load_outputs, relative_error, tercel
from report import draw_ratios, table
from torch_peer import Case, measure_all

PEER_PATHS = ("cudnn_ms", "compiled_ms")


@dataclass(frozen=True)
class Result:
    case: Case
    report: Any  # From `tercel bench`.
    error: float

    @property
    def ms(self) -> float:
        return float(self.report["latency_ms"]["median"])

    @property
    def ratio(self) -> float:
        peer = self.case.peer_figures()
        return float(min(peer[path] for path in PEER_PATHS if path in peer) / self.ms)

    @property
    def is_right(self) -> bool:
        peers = self.case.peer_figures()["error"]
        allowed = max(2 * peers, 2e-3) if self.case.precision == "fp16" else peers / 20
        return bool(self.error <= allowed and self.report["host_steps"] == 0)

    @property
    def floor_ms(self) -> float:
        return sum(map(floor_us, self.report["profile"])) / 1e3


def measure(case: Case, models: Path, duration: float) -> Result:
    report = tercel(
        *("bench", models / f"{case.network}.onnx", "--device", "cuda"),
        *("--precision", case.precision),
        *("-i", f"images={case.input}", "-o", case.folder, "--duration", duration, "--profile"),
    )
    error = relative_error(load_outputs(report, case.folder), case.exact_outputs())
    return Result(case, report, error)


def results_table(results: list[Result]) -> str:
    header = ["Network", "Batch", "cuDNN, ms", "Compiled, ms", "tercel, ms", "Speed-up"]
    header += ["Hardware used", "Error", "PyTorch's error", "Build, s"]
    rows = []
    for result in results:
        peer = result.case.peer_figures()
        rows.append(
            [
                result.case.network,
                str(result.case.batch),
                *(f"{peer[path]:.3f}" if path in peer else "" for path in PEER_PATHS),
                f"{result.ms:.3f}",
                f"{result.ratio:.2f}x",
                f"{result.floor_ms / result.ms:.0%}",
                *(f"{error:.1e}" for error in (result.error, peer["error"])),
                f"{result.report['build_s']:.1f}",
            ]
        )
    mean = geometric_mean(result.ratio for result in results)
    return table(header, [*rows, ["Geometric mean", *[""] * 4, f"{mean:.2f}x", *[""] * 4]])


def start_table(names: list[str], models: Path) -> str:
    """From engine files, so that the driver has loaded no kernel but those that were chosen."""
    header = ["Network", "First result, s", "Weights", "Arena", "Allocated", "Of their sum"]
    header += ["With code, graphs and whole pages"]
    rows = []
    for name in names:
        engine = models / f"{name}.tercel"
        tercel("build", models / f"{name}.onnx", "-o", engine, "--device=cuda", "--precision=fp16")
        report = tercel("bench", engine, "--device=cuda", "--duration=0")
        weights, arena, allocated, in_all = (
            report[f"{part}_bytes"] / 1e6 for part in ("weight", "arena", "device", "driver")
        )
        rows.append(
            [
                name,
                f"{report['first_result_s']:.2f}",
                *(f"{megabytes:.1f}" for megabytes in (weights, arena, allocated)),
                f"{allocated / (weights + arena):.2f}x",
                f"{in_all:.1f}",
            ]
        )
    return table(header, rows)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(ALL)}; a set if none")
    parser.add_argument("--set", choices=SETS, default="eight")
    parser.add_argument("--precision", choices=["fp16", "fp32"], default="fp16")
    parser.add_argument("--mma", action="store_true", help="also batch 1 without wgmma")
    parser.add_argument("--start", action="store_true", help="also start-up time and memory")
    parser.add_argument("--duration", type=float, default=0.5, help="seconds to time a case for")
    parser.add_argument("--chart", type=Path, help="where to draw the ratios, as SVG or PNG")
    parser.add_argument("--keep", type=Path, help="a folder to keep the models and inputs in")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.networks if name not in ALL]:
        parser.error(f"there is no network '{unknown[0]}'")
    arguments.networks = arguments.networks or list(SETS[arguments.set])
    return arguments


def run(arguments: argparse.Namespace, folder: Path) -> bool:
    names, precision = arguments.networks, arguments.precision
    single = [Case(name, 1, folder / name / "single", precision) for name in names]
    large = [
        Case(name, ALL[name].large_batch, folder / name / "large", precision) for name in names
    ]
    with multiprocessing.get_context("spawn").Pool(len(names)) as pool:
        exports = pool.map_async(partial(export_to, folder), names)
        measure_all(single + large)
        exports.get()

    os.environ["TERCEL_CACHE_MB"] = "0"  # So that every build tunes afresh.
    series = {"Batch 1": (single, "sm_90"), "Large batch": (large, "sm_90")}
    if arguments.mma:
        series["Batch 1, mma.sync only"] = (single, "sm_80")
    results = {}
    for title, (cases, isa) in series.items():
        os.environ["TERCEL_CUDA_ISA"] = isa
        results[title] = [measure(case, folder, arguments.duration) for case in cases]
        device = results[title][0].report["device"]
        print(f"{title}, {device}\n\n{results_table(results[title])}\n", flush=True)

    if arguments.start:
        os.environ["TERCEL_CUDA_ISA"] = "sm_90"
        print(f"Start-up, and memory in MB\n\n{start_table(names, folder)}\n", flush=True)
    if arguments.chart:
        ratios = {title: [result.ratio for result in each] for title, each in results.items()}
        draw_ratios(arguments.chart, f"Speed-up over PyTorch, {device}", names, ratios)
    return all(result.is_right for each in results.values() for result in each)


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if not run(arguments, folder):
            sys.exit("an error is too large beside PyTorch's, or a step ran on the host")


if __name__ == "__main__":
    main()
