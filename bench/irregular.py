"""Times models that are more than layers, and checks their outputs against ONNX Runtime's.

python bench/irregular.py                  against ONNX Runtime on the CPU
python bench/irregular.py --device cuda    in FP16; --compile adds torch.compile as the peer
"""

import argparse
import multiprocessing
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import cpu_peers
import numpy as np
from cpu import best_in_turns, median_ms
from irregular_exports import EXPORTS, export, seeded
from program import Array, input_flags, load_outputs, tercel
from report import table


def row_error(got: Array, wanted: Array) -> float:
    """The median relative distance from a wanted row to the nearest row that was given. Seeded
    weights give many nearly equal scores, so a model that ranks them may order its rows anyhow."""
    if got.shape != wanted.shape:
        return float("inf")
    if wanted.size == 0:
        return 0.0
    count = next((size for size in wanted.shape if size > 1), 1)
    rows, sought = (x.reshape(count, -1).astype(np.float64) for x in (got, wanted))
    sought = sought[:: max(count // 20, 1)]
    distances = [np.linalg.norm(rows - row, axis=1).min() for row in sought]
    return float(np.median(distances / np.maximum(np.linalg.norm(sought, axis=1), 1e-30)))


def compiled_ms(name: str, images: Array) -> float:
    import torch
    from torch_peer import graph_ms

    torch.backends.cudnn.benchmark = True
    model = seeded(name).cuda().half().to(memory_format=torch.channels_last)

    def forward(x: Any) -> list[Any]:
        return [y.float() for y in model(x.to(torch.half, memory_format=torch.channels_last))]

    with torch.no_grad():
        compiled, x = (
            torch.compile(forward, options={"freezing": True}),
            torch.tensor(images).cuda(),
        )
        compiled(x)
        return graph_ms(compiled, x)


def measure(name: str, arguments: argparse.Namespace) -> list[str]:
    model = export(name, arguments.models)
    session = cpu_peers.open_session(model, arguments.threads)
    inputs = cpu_peers.seeded_inputs(session)
    expected = session.run(None, inputs)
    on_cpu = arguments.device == "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        flags: list[object] = [model, "--device", arguments.device, "--threads", arguments.threads]
        flags += [
            *input_flags(inputs, Path(scratch)),
            "-o",
            scratch,
            "--duration",
            arguments.duration,
        ]
        errors = []
        for precision in ["fp32"] if on_cpu else ["fp32", "fp16"]:
            report = tercel("bench", *flags, "--precision", precision)
            outputs = load_outputs(report, Path(scratch))
            errors.append(max(map(row_error, outputs, expected)))
        ms, peer_ms = report["latency_ms"]["median"], None
        if on_cpu:
            ms, peer_ms = best_in_turns(
                arguments.rounds,
                lambda: tercel("bench", *flags, "--precision", "fp32")["latency_ms"]["median"],
                lambda: median_ms(lambda: session.run(None, inputs), arguments.duration),
            )

    if arguments.compile and not on_cpu:
        peer_ms = compiled_ms(name, inputs["images"])
    steps = f"{report['host_steps']} of {report['steps']}"
    peer = [f"{peer_ms:.2f}", f"{peer_ms / ms:.2f}x"] if peer_ms else ["", ""]
    return [name, steps, ", ".join(f"{error:.0e}" for error in errors), f"{ms:.2f}", *peer]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"of {', '.join(EXPORTS)} (default: all)")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--compile", action="store_true", help="on a GPU, time torch.compile too")
    parser.add_argument("--models", type=Path, default=Path("build/architectures"))
    parser.add_argument("--jobs", type=int, default=1, help="exports to run at once")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="turns of each engine on the CPU")
    parser.add_argument("--duration", type=float, default=1, help="seconds for each timing")
    arguments = parser.parse_args()

    arguments.models.mkdir(parents=True, exist_ok=True)
    names = arguments.names or [name for name in EXPORTS if EXPORTS[name].is_available()]
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        pool.map(partial(export, folder=arguments.models), names, chunksize=1)
    rows = []
    for name in names:
        rows.append(measure(name, arguments))
        print(*rows[-1], file=sys.stderr, flush=True)
    header = ["Model", "Steps on the reference", "Error", "tercel, ms", "Peer, ms", "Speed-up"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
