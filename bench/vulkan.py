"""Times tercel and ncnn on one GPU by Vulkan, in FP16 at batch 1 from host to host, with and
without cooperative matrices. It checks tercel's outputs against PyTorch in FP32.

scripts/bench-vulkan.sh sets up and runs it.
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

import ncnn_peer
import numpy as np
import torch
from networks import NETWORKS, build, exported
from program import load_outputs, relative_error, tercel
from report import table

# FP16 leaves these networks with errors of up to 1e-2, and a wrong layer with far more.
ALLOWED_ERROR = 3e-2


@dataclass(frozen=True)
class Result:
    network: str
    report: Any  # From `tercel bench`, on the engine file.
    build_s: float
    error: float
    peer_ms: float

    @property
    def ms(self) -> float:
        return float(self.report["end_to_end_ms"]["median"])


def prepare(folder: Path, name: str) -> None:
    """Writes the network for both programs, an input, and the right outputs."""
    torch.set_num_threads(2)
    model = build(NETWORKS[name])
    image = torch.rand(1, 3, NETWORKS[name].side, NETWORKS[name].side)
    outputs = model(image)
    np.save(folder / f"{name}.npy", image.numpy())
    np.savez(folder / f"{name}.npz", *(outputs if isinstance(outputs, tuple) else [outputs]))
    ncnn_peer.convert(exported(name, folder), image.numpy())


def measure(name: str, folder: Path, matrices: bool, duration: float, peer_ms: float) -> Result:
    os.environ["TERCEL_VULKAN_ISA"] = "matrices" if matrices else "halves"
    engine, image = folder / f"{name}.tercel", folder / f"{name}.npy"
    built = tercel(
        "build", folder / f"{name}.onnx", "-o", engine, "--device=vulkan", "--precision=fp16"
    )
    report = tercel(
        *("bench", engine, "--device=vulkan", "--strict", "-i", f"images={image}"),
        *("-o", folder / name, "--duration", duration),
    )
    exact = list(np.load(folder / f"{name}.npz").values())
    error = relative_error(load_outputs(report, folder / name), exact)
    return Result(name, report, built["build_s"], error, peer_ms)


def results_table(results: list[Result]) -> str:
    header = ["Network", "ncnn, ms", "tercel, ms", "Speed-up", "On the GPU, ms", "Error"]
    header += ["Build, s", "Start, s"]
    rows = [
        [
            each.network,
            f"{each.peer_ms:.2f}",
            f"{each.ms:.2f}",
            f"{each.peer_ms / each.ms:.1f}x",
            f"{each.report['latency_ms']['median']:.2f}",
            f"{each.error:.1e}",
            f"{each.build_s:.1f}",
            f"{each.report['first_result_s']:.2f}",
        ]
        for each in results
    ]
    mean = geometric_mean(each.peer_ms / each.ms for each in results)
    return table(header, [*rows, ["Geometric mean", "", "", f"{mean:.1f}x", *[""] * 4]])


def run(names: list[str], folder: Path, duration: float) -> bool:
    with multiprocessing.get_context("spawn").Pool() as pool:
        pool.map(partial(prepare, folder), names)
    cases = [(folder / name, matrices) for name in names for matrices in (True, False)]
    peer_ms = dict(zip(cases, ncnn_peer.measure_all(cases, duration), strict=True))
    # So that every build compiles and tunes afresh.
    os.environ.update(
        TERCEL_CACHE_MB="0", __GL_SHADER_DISK_CACHE="0", MESA_SHADER_CACHE_DISABLE="true"
    )
    is_right = True
    for matrices in (True, False):
        results = [
            measure(name, folder, matrices, duration, peer_ms[folder / name, matrices])
            for name in names
        ]
        title = f"{'With' if matrices else 'Without'} cooperative matrices"
        print(f"{title}, {results[0].report['device']}\n\n{results_table(results)}\n", flush=True)
        is_right = is_right and all(each.error <= ALLOWED_ERROR for each in results)
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help=f"of {', '.join(NETWORKS)}; all if none")
    parser.add_argument("--duration", type=float, default=0.5, help="seconds to time a case for")
    parser.add_argument("--keep", type=Path, help="a folder to keep the models and inputs in")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.networks if name not in NETWORKS]:
        parser.error(f"there is no network '{unknown[0]}'")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if not run(arguments.networks or list(NETWORKS), folder, arguments.duration):
            sys.exit(f"an error is above {ALLOWED_ERROR}")


if __name__ == "__main__":
    main()
