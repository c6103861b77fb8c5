"""Runs architectures of many families, from both of PyTorch's exporters, against ONNX Runtime.

    python bench/architectures.py                    checks and times them on the CPU
    python bench/architectures.py --device cuda      checks them on a GPU, with no CPU fallback

Fails if any model is refused, falls back, or is further from ONNX Runtime than its tolerance.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cpu_peers
from architecture_exports import ARCHITECTURES, EXPORTERS, Architecture, export
from cpu import best_in_turns, median_ms
from program import command, input_flags, load_outputs, relative_error
from report import table

TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}


@dataclass
class Result:
    errors: dict[str, float] = field(default_factory=dict)
    latency_ms: float = float("inf")
    peer_ms: float = float("inf")
    fault: str = ""

    def cells(self, precisions: list[str], on_cpu: bool) -> list[str]:
        if len(self.errors) < len(precisions):
            return ["failed"] * (len(precisions) + (2 if on_cpu else 1))
        ratio = [f"{self.peer_ms / self.latency_ms:.2f}x"] if on_cpu else []
        return [*(f"{self.errors[p]:.0e}" for p in precisions), f"{self.latency_ms:.2f}", *ratio]


def bench(*arguments: object) -> Any:
    result = subprocess.run(command("bench", *arguments), capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(result.stderr.strip() or f"exit status {result.returncode}")
    return json.loads(result.stdout)


def measure(model: Path, arguments: argparse.Namespace, precisions: list[str]) -> Result:
    """The latency is that of the last precision: each engine's best round."""
    session = cpu_peers.open_session(model, arguments.threads)
    inputs = cpu_peers.seeded_inputs(session)
    expected = session.run(None, inputs)
    result = Result()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flags = [model, *input_flags(inputs, folder), "-o", folder, "--strict"]
        flags += ["--device", arguments.device, "--threads", arguments.threads]
        flags += ["--duration", arguments.duration]
        for precision in precisions:
            report = bench(*flags, "--precision", precision)
            result.errors[precision] = relative_error(load_outputs(report, folder), expected)
            result.latency_ms = report["latency_ms"]["median"]
            if not result.errors[precision] <= TOLERANCES[precision]:
                result.fault = f"the error in {precision} is {result.errors[precision]:.1e}"
        if arguments.device == "cpu":
            result.latency_ms, result.peer_ms = best_in_turns(
                arguments.rounds,
                lambda: bench(*flags)["latency_ms"]["median"],
                lambda: median_ms(lambda: session.run(None, inputs), arguments.duration),
            )
    return result


def chosen_architectures(names: list[str]) -> list[Architecture]:
    chosen = [a for a in ARCHITECTURES if not names or any(name in a.name for name in names)]
    for library in sorted({a.library for a in chosen if not a.is_available()}):
        print(f"{library} is not installed, so its models are left out", file=sys.stderr)
    return [architecture for architecture in chosen if architecture.is_available()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="parts of the names to run (default: all)")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", type=Path, default=Path("build/architectures"))
    parser.add_argument("--seeded", action="store_true", help="download no trained weights")
    parser.add_argument("--jobs", type=int, default=1, help="exports to run at once")
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=list(EXPORTERS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--duration", type=float, default=0.3, help="seconds for each timing")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    arguments.models.mkdir(parents=True, exist_ok=True)
    on_cpu = arguments.device == "cpu"
    precisions = ["fp32"] if on_cpu else ["fp32", "fp16"]
    architectures = chosen_architectures(arguments.names)

    results: dict[tuple[str, str], Result] = {}
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        exports = {
            pool.submit(export, a, exporter, arguments.models, not arguments.seeded): (a, exporter)
            for exporter in arguments.exporters
            for a in architectures
        }
        # On the CPU, timing waits until the exports have left the cores to it.
        for done in list(as_completed(exports)) if on_cpu else as_completed(exports):
            architecture, exporter = exports[done]
            try:
                result = measure(done.result(), arguments, precisions)
            except Exception as error:  # One model's fault should not hide the others' results.
                result = Result(fault=str(error)[:400])
            results[architecture.name, exporter] = result
            cells = result.cells(precisions, on_cpu)
            print(architecture.name, exporter, *cells, result.fault, file=sys.stderr, flush=True)

    columns = [f"{p.upper()} error" for p in precisions] + ["ms"] + ["Speed"] * on_cpu
    header = ["Architecture"]
    for exporter in arguments.exporters:
        header += [f"{exporter}: {columns[0]}", *columns[1:]]
    rows = [
        [a.name]
        + [c for e in arguments.exporters for c in results[a.name, e].cells(precisions, on_cpu)]
        for a in architectures
    ]
    print(table(header, rows))
    faults = [f"{name} ({e}): {r.fault}" for (name, e), r in results.items() if r.fault]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
