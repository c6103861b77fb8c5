"""Hunts slow cliffs: runs every primitive in many shapes, and lists the steps that are too slow.

    python bench/sweep.py [FAMILY...]        the seeded cases of bench/sweep_cases.py
    python bench/sweep.py MODEL_OR_FOLDER... the steps of whole models

On a GPU, a step may take 5 us plus ten times its floor. On the CPU, the steps of one case, or of
one node of a model, may take 50 us or twice ONNX Runtime's time. Fails if anything is over its
limit, runs on the reference, or differs from ONNX Runtime's outputs.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cpu_peers
import numpy as np
import onnx
from gpu_floor import floor_us
from program import Array, command, input_flags, load_outputs, relative_error
from report import table
from sweep_cases import FAMILIES, Op, build

TOLERANCES = {"fp32": 1e-4, "fp16": 2e-2}

# Rounding to 8 bits amplifies every last-bit difference, so two right engines agree no better.
QUANTIZED_TOLERANCE = 0.3

# On noise, near ties decide which rows make the end of a ranking.
RANKED_TOLERANCE = 2e-2

Step = Mapping[str, Any]  # A row of the profile of `tercel bench`.


class RefusedError(Exception):
    """tercel could not run a model."""


@dataclass(frozen=True)
class Timing:
    subject: str
    steps: Sequence[Step]
    base_us: float  # The floor on a GPU, and ONNX Runtime's time on the CPU.
    limit_us: float

    @property
    def us(self) -> float:
        return float(sum(step["us"] for step in self.steps))

    def cells(self) -> list[str]:
        slowest = max(self.steps, key=lambda step: step["us"])
        figures = (self.us, self.base_us, self.us / self.limit_us)
        kernel = f"{slowest['kernel']} {slowest['us']:.0f}"
        return [self.subject[:120], *(f"{n:.1f}" for n in figures), str(len(self.steps)), kernel]


def against_floors(subject: str, steps: Sequence[Step]) -> Iterator[Timing]:
    for step in steps:
        yield Timing(subject, [step], floor_us(step), 5 + 10 * floor_us(step))


def against_peer(subject: str, steps: Sequence[Step], peer_us: float) -> Timing:
    return Timing(subject, steps, peer_us, max(2 * peer_us, 50))


def case_of(names: Sequence[str]) -> int | None:
    found = re.search(r"case(\d+)_", " ".join(names))
    return int(found[1]) if found else None


def node_times(model: Path, inputs: Mapping[str, Array], threads: int) -> dict[str, float]:
    """ONNX Runtime's best microseconds for each node, without the rewrites that rename nodes."""
    options = cpu_peers.session_options(threads)
    options.graph_optimization_level = cpu_peers.KEEPS_NAMES
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = cpu_peers.open_with(model, options)
        for _ in range(3):
            session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_text())
    times: dict[str, float] = {}
    for event in events:
        name = event["name"].removesuffix("_kernel_time").removesuffix("/MatMulAddFusion")
        times[name] = min(times.get(name, event["dur"]), event["dur"])
    return times


def fused_into(graph: onnx.GraphProto, named: set[str]) -> dict[str, set[str]]:
    """For each node that steps are named after, the nodes beside it that no step is named after."""
    members = {name: {name} for name in named}
    for order, near, far in (
        (graph.node, "input", "output"),
        (graph.node[::-1], "output", "input"),
    ):
        owners: dict[str, set[str]] = defaultdict(set)
        for node in order:
            reached = set().union(*(owners[value] for value in getattr(node, near)))
            for owner in (reached := {node.name} if node.name in named else reached):
                members[owner].add(node.name)
            for value in filter(None, getattr(node, far)):
                owners[value] |= reached

    # Layers that read one tensor, or whose outputs are added, are merged under one of their names.
    convs = {node.output[0]: node.name for node in graph.node if node.op_type == "Conv"}
    merged: dict[tuple[str, str], set[str]] = defaultdict(set)
    for node in graph.node:
        if node.op_type in ("Conv", "Gemm", "MatMul"):
            merged[node.op_type, node.input[0]].add(node.name)
        elif node.op_type == "Add":
            merged["Add", node.output[0]] = {convs[value] for value in node.input if value in convs}
    for names in merged.values():
        for name in names & named:
            members[name] |= names - named
    return members


def ranks(graph: onnx.GraphProto) -> bool:
    return any(node.op_type in ("TopK", "NonMaxSuppression") for node in graph.node)


def model_tolerance(graph: onnx.GraphProto, precision: str) -> float:
    if any("QuantizeLinear" in node.op_type for node in graph.node):
        return QUANTIZED_TOLERANCE
    if ranks(graph):
        return RANKED_TOLERANCE
    has_halves = any(weight.data_type == onnx.TensorProto.FLOAT16 for weight in graph.initializer)
    return TOLERANCES["fp16" if has_halves else precision]


def model_error(graph: onnx.GraphProto, outputs: list[Array], expected: list[Array]) -> float:
    """On noise, near ties decide the order of a ranking, and scores may all be next to nothing."""
    if ranks(graph):
        outputs, expected = ([np.sort(x, None) for x in each] for each in (outputs, expected))
    return float(
        np.max(
            [
                0
                if got.shape == want.shape and np.allclose(got, want, 0, 1e-6)
                else relative_error([got], [want])
                for got, want in zip(outputs, expected, strict=True)
            ]
        )
    )


class Peer:
    """A case on ONNX Runtime, and its best time so far."""

    def __init__(self, case: Op, threads: int) -> None:
        model, inputs = build([case])
        session = cpu_peers.open_session(model.SerializeToString(), threads)
        self.run = partial(session.run, None, inputs)
        self.us = float("inf")

    def time(self) -> None:
        self.us = min(self.us, min(timeit.repeat(self.run, number=1, repeat=5)) * 1e6)


class Sweep:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.on_cpu = options.device == "cpu"
        self.timings: list[Timing] = []
        self.faults: list[str] = []

    def profile(
        self, model: Path, inputs: Mapping[str, Array], time_peer: Callable[[], None]
    ) -> tuple[list[Step], list[Array]]:
        """Each step's best round, and the outputs. On the CPU, the peer has a turn in each."""
        words = command(
            *("bench", model, "--profile", "--duration", 0, "--threads", self.options.threads),
            *("--device", self.options.device, "--precision", self.options.precision),
            *(*input_flags(inputs, self.folder), "-o", self.folder / "outputs", "--overwrite"),
        )
        rounds = []
        for _ in range(self.options.rounds):
            result = subprocess.run(words, capture_output=True, text=True)
            if result.returncode != 0:
                raise RefusedError(result.stderr.strip() or f"exit status {result.returncode}")
            report = json.loads(result.stdout)
            rounds.append(report["profile"])
            if self.on_cpu:
                time_peer()
        steps = [min(each, key=lambda step: step["us"]) for each in zip(*rounds, strict=True)]
        return steps, load_outputs(report, self.folder / "outputs")

    def check(self, subject: str, steps: Sequence[Step], error: float, tolerance: float) -> None:
        if not error <= tolerance:
            self.faults.append(f"{subject}: the error is {error:.1e}")
        if slow := [step["operators"][0] for step in steps if step["kernel"] == "host"]:
            self.faults.append(f"{subject}: on the reference: {', '.join(sorted(set(slow)))}")

    def run_cases(self, cases: Sequence[Op]) -> None:
        """All in one model, since starting a GPU takes far longer than a case."""
        model, inputs = build(cases)
        onnx.save(model, self.folder / "cases.onnx")
        peers = [Peer(case, self.options.threads) for case in cases]

        def time_peers() -> None:
            for peer in peers:
                peer.time()

        try:
            steps, outputs = self.profile(self.folder / "cases.onnx", inputs, time_peers)
        except RefusedError as refusal:
            if len(cases) == 1:
                self.faults.append(f"{cases[0]}: {refusal}")
            else:
                self.run_cases(cases[: len(cases) // 2])
                self.run_cases(cases[len(cases) // 2 :])
            return
        assert all(case_of(step["nodes"]) is not None for step in steps), "a step has no case"
        for number, case in enumerate(cases):
            own = [step for step in steps if case_of(step["nodes"]) == number]
            self.judge_case(case, peers[number], own, [outputs.pop(0) for _ in range(case.outputs)])

    def judge_case(
        self, case: Op, peer: Peer, steps: Sequence[Step], outputs: Sequence[Array]
    ) -> None:
        error = relative_error(outputs, peer.run())
        self.check(str(case), steps, error, TOLERANCES[self.options.precision])
        if self.on_cpu:
            self.timings.append(against_peer(str(case), steps, peer.us))
        else:
            self.timings += against_floors(str(case), steps)

    def run_model(self, model: Path) -> None:
        session = cpu_peers.open_session(model, self.options.threads, exact=True)
        inputs = cpu_peers.seeded_inputs(session, self.options.side)
        times: dict[str, float] = {}

        def time_nodes() -> None:
            for name, us in node_times(model, inputs, self.options.threads).items():
                times[name] = min(times.get(name, us), us)

        try:
            steps, outputs = self.profile(model, inputs, time_nodes)
        except RefusedError as refusal:
            self.faults.append(f"{model.name}: {refusal}")
            return
        graph = onnx.load(model, load_external_data=False).graph
        error = model_error(graph, outputs, session.run(None, inputs))
        self.check(model.name, steps, error, model_tolerance(graph, self.options.precision))

        by_nodes: dict[tuple[str, ...], list[Step]] = defaultdict(list)
        for step in steps:
            by_nodes[tuple(step["nodes"])].append(step)
        members = fused_into(graph, {name for names in by_nodes for name in names})
        for names, own in by_nodes.items():
            shapes = " to ".join("x".join(map(str, own[0][end])) for end in ("input", "output"))
            subject = f"{model.stem}: {'+'.join(own[0]['operators'])} {shapes}, {names[0]}"
            covered = set().union(*(members[name] for name in names)) & times.keys()
            if covered:
                self.timings.append(against_peer(subject, own, sum(times[n] for n in covered)))
            elif not self.on_cpu:
                self.timings += against_floors(subject, own)

    def report(self) -> bool:
        timings = [timing for timing in self.timings if timing.steps]
        timings.sort(key=lambda timing: -timing.us / timing.limit_us)
        over = sum(timing.us > timing.limit_us for timing in timings)
        header = ["What", "us", "ONNX Runtime, us" if self.on_cpu else "Floor, us", "Of its limit"]
        rows = [timing.cells() for timing in timings[: max(over, self.options.show)]]
        print(table([*header, "Steps", "Slowest, us"], rows))
        print(f"\n{over} of {len(timings)} are over their limit", *self.faults, sep="\n")
        return over == 0 and not self.faults


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("subjects", nargs="*", help=f".onnx files, folders of them, or of {', '.join(FAMILIES)}")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--precision", choices=TOLERANCES, help="(fp32 on the CPU, fp16 on a GPU)")
    add("--threads", type=int, help="of tercel and ONNX Runtime (1, or 8 beside a GPU)")
    add("--rounds", type=int, default=1, help="turns, of which each side keeps its best (1)")
    add("--only", default="", help="a regular expression that cases must match")
    add("--side", type=int, default=320, help="of a model's pictures, if it leaves that open (320)")
    add("--show", type=int, default=10, help="rows to list, even if within their limits (10)")
    options = parser.parse_args()
    options.precision = options.precision or ("fp32" if options.device == "cpu" else "fp16")
    options.threads = options.threads or (1 if options.device == "cpu" else 8)
    for subject in options.subjects:
        if subject not in FAMILIES and not Path(subject).exists():
            parser.error(f"'{subject}' is no file or folder, nor one of {', '.join(FAMILIES)}")
    return options


def main() -> None:
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        sweep = Sweep(options, Path(folder))
        for subject in options.subjects or FAMILIES:
            print(f"sweeping {subject}", file=sys.stderr)
            if subject not in FAMILIES:
                path = Path(subject)
                for model in sorted(path.rglob("*.onnx")) if path.is_dir() else [path]:
                    sweep.run_model(model)
            elif cases := [c for c in FAMILIES[subject]() if re.search(options.only, str(c))]:
                sweep.run_cases(cases)
    sys.exit(0 if sweep.report() else 1)


if __name__ == "__main__":
    main()
