"""Measures `tercel serve`, and checks every answer against that request's own.

    python bench/serve.py PHOTOS [PART...]

    tensors    ResNet-18 on the CPU with binary tensors, against `tercel bench`
    pictures   MobileNetV2 on the CPU with JPEGs, against KServe's server on ONNX Runtime
    overload   that, at ten times its capacity
    gpu        ResNet-50 in FP16 with JPEGs

PHOTOS is a folder of JPEGs, from which 64 of 640x480 are cut. On the CPU, servers get --cores to
themselves, and clients the rest of the machine, if there is any. It needs PyTorch, Pillow, psutil
and kserve.
"""

import argparse
import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import psutil
from http_load import Load, Outcome, apply, request
from PIL import Image
from program import PROGRAM, Array, command, input_flags, load_outputs, tercel
from report import table

# What torchvision's classifiers are trained with, and bench/serve_peer.py does.
RECIPE = ["--crop", "0.875", "--resample", "pil-bilinear", "--scores", "raw"]
RECIPE += ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]

Rows = list[tuple[str, str]]


def share_out_cpus(cores: int) -> tuple[list[int], list[int]]:
    """A thread of each of `cores` cores, and the threads of the other cores, or else the same."""
    siblings: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        siblings.setdefault(path.read_text() if path.exists() else str(cpu), []).append(cpu)
    groups = list(siblings.values())
    servers = [it[0] for it in groups[:cores]]
    return servers, [cpu for it in groups[cores:] for cpu in it] or servers


def pinned(cpus: Sequence[int], words: Sequence[object]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, words)]


@contextlib.contextmanager
def started(words: Sequence[str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(cpus: Sequence[int], model: Path, *flags: str) -> Iterator[tuple[int, psutil.Process]]:
    """Gives the port and the process, once it is ready."""
    with started(pinned(cpus, [PROGRAM, "serve", f"model={model}", "--port", 0, *flags])) as server:
        said = ""
        for line in server.stderr or []:
            said += line
            if "ready at" in line:
                yield int(line.rpartition(":")[2]), psutil.Process(server.pid)
                return
        sys.exit(said)


@contextlib.contextmanager
def serving_peers(cpus: Sequence[int], model: Path) -> Iterator[list[int]]:
    script = Path(__file__).with_name("serve_peer.py")
    with contextlib.ExitStack() as stack:
        peers = {}
        for cpu in cpus:
            with socket.create_server(("127.0.0.1", 0)) as spare:
                port = spare.getsockname()[1]
            words = pinned([cpu], [sys.executable, script, model, port])
            peers[port] = stack.enter_context(started(words))
        for port, peer in peers.items():
            while not is_listening(port):
                if peer.poll() is not None:
                    sys.exit(f"the peer failed:\n{peer.communicate()[1]}")
                time.sleep(0.1)
        yield list(peers)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cut_pictures(photos: Path, folder: Path) -> list[Path]:
    dice = random.Random(0)
    sources = [Image.open(path).convert("RGB") for path in sorted(photos.glob("*.jpg"))]
    files = [folder / f"{number:02}.jpg" for number in range(64)]
    for number, file in enumerate(files):
        photo = sources[number % len(sources)]
        width = min(photo.width, photo.height * 4 / 3) * dice.uniform(0.5, 1)
        x, y = dice.uniform(0, photo.width - width), dice.uniform(0, photo.height - width * 0.75)
        photo.resize((640, 480), box=(x, y, x + width, y + width * 0.75)).save(file, quality=90)
    return files


def check_classes(outcome: Outcome, expected: Array) -> None:
    """Each answer must be near its own picture's scores, and nearer than to any other's."""
    for number, body in outcome.answers:
        classes = json.loads(body)["classes"]
        scores = expected[:, [it["class"] for it in classes]]
        errors = np.abs(scores - [it["score"] for it in classes]).max(axis=1)
        if errors.argmin() != number or not errors[number] < 0.02 * np.abs(scores[number]).max():
            sys.exit(f"picture {number} got {body!r}, and not {scores[number]}")


class Benchmark:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.folder = folder
        self.models: Path = arguments.models
        self.seconds: float = arguments.seconds
        self.server_cpus, self.client_cpus = share_out_cpus(arguments.cores)
        self.files = cut_pictures(arguments.photos, folder)
        self.jpegs = [file.read_bytes() for file in self.files]

    def model(self, name: str) -> Path:
        path = self.models / f"{name}.onnx"
        if not path.exists():  # In a process of its own, since this one forks.
            script = Path(__file__).with_name("networks.py")
            subprocess.run([sys.executable, script, self.models, name], check=True)
        return path

    def scores_alone(self, model: Path, *flags: str) -> Array:
        words = command("predict", model, *self.files, "--top", 1000, "--batch", 1, *RECIPE, *flags)
        lines = subprocess.run(words, capture_output=True, check=True).stdout.splitlines()
        by_class = [sorted(json.loads(it)["classes"], key=lambda c: c["class"]) for it in lines]
        return np.array([[it["score"] for it in classes] for classes in by_class])

    def send_jpegs(
        self, ports: Sequence[int], expected: Array, path: str = "/predict/model",
        clients: int = 0, rate: float = 0, seconds: float = 0,
    ) -> Outcome:  # fmt: skip
        requests = [request(path, jpeg, "Content-Type: image/jpeg\r\n") for jpeg in self.jpegs]
        load = Load(ports, requests, seconds or self.seconds, clients, rate)
        outcome = apply(load, self.client_cpus[:4])
        check_classes(outcome, expected)
        if not outcome.latencies or set(outcome.statuses) - {200, 429}:
            sys.exit(f"the answers were {outcome.statuses}")
        return outcome

    def tensors(self) -> Rows:
        model = self.model("resnet18")
        inputs = np.random.default_rng(0).random((8, 1, 3, 224, 224), np.float32)
        flags = ["--device", "cpu", *input_flags({"images": inputs[:, 0]}, self.folder)]
        [expected] = load_outputs(tercel("run", model, *flags, "-o", self.folder), self.folder)
        tensor = {"name": "images", "datatype": "FP32", "shape": inputs[0].shape}
        tensor["parameters"] = {"binary_data_size": inputs[0].nbytes}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
        header = f"Inference-Header-Content-Length: {len(head)}\r\n"
        requests = [request("/v2/models/model/infer", head + x.tobytes(), header) for x in inputs]

        def send(port: int, clients: int, seconds: float) -> Outcome:
            outcome = apply(Load([port], requests, seconds, clients), self.client_cpus[:4])
            for number, body in outcome.answers:
                got = np.frombuffer(body[-expected[number].nbytes :], np.float32)
                np.testing.assert_allclose(got, expected[number], 1e-4, 1e-4)
            return outcome

        # The machine's speed drifts, so the two take turns.
        bench = command("bench", model, "--device", "cpu", "--duration", self.seconds / 3)
        rounds = []
        with serving(self.server_cpus, model, "--device", "cpu") as (port, _):
            for _ in range(3):
                report = json.loads(subprocess.check_output(pinned(self.server_cpus, bench)))
                alone = report["latency_ms"]["median"]
                one = send(port, 1, self.seconds / 3).milliseconds(0.5)
                eight = send(port, 8, self.seconds / 3).rate
                rounds.append((alone, one, one - alone, eight, eight / report["items_per_s"]))
        alone, one, added, eight, share = np.median(rounds, axis=0)
        return [
            ("`tercel bench`", f"{alone:.2f} ms"),
            ("1 client", f"{one:.2f} ms, {added:.2f} ms more"),
            ("8 clients", f"{eight:.0f} a second, {share:.0%} of `bench`"),
        ]

    def pictures(self) -> Rows:
        model = self.model("mobilenet_v2")
        expected = self.scores_alone(model, "--device", "cpu")
        clients = 4 * len(self.server_cpus)
        with serving(self.server_cpus, model, "--device", "cpu", *RECIPE) as (port, _):
            ours = self.send_jpegs([port], expected, clients=clients).rate
        with serving_peers(self.server_cpus, model) as ports:
            theirs = self.send_jpegs(ports, expected, "/v1/models/model:predict", clients).rate
        return [
            (f"KServe, {clients} clients", f"{theirs:.0f} a second"),
            (f"tercel, {clients} clients", f"{ours:.0f} a second, {ours / theirs:.2f}x"),
        ]

    def overload(self) -> Rows:
        model = self.model("mobilenet_v2")
        expected = self.scores_alone(model, "--device", "cpu")
        with serving(self.server_cpus, model, "--device", "cpu", *RECIPE) as (port, process):
            peak = self.send_jpegs([port], expected, clients=8 * len(self.server_cpus)).rate
            megabytes = []
            for _ in range(3):
                flood = self.send_jpegs([port], expected, rate=10 * peak)
                megabytes.append(f"{process.memory_info().rss / 1e6:.0f}")
        return [
            ("Peak", f"{peak:.0f} a second"),
            ("Offered", f"{flood.statuses.total() / flood.seconds:.0f} a second"),
            ("Answered", f"{flood.rate:.0f} a second, {flood.rate / peak:.0%} of the peak"),
            ("Memory after each of 3 floods", f"{', '.join(megabytes)} MB"),
        ]

    def gpu(self) -> Rows:
        model = self.model("resnet50")
        flags = ["--device", "cuda", "--precision", "fp16"]
        expected = self.scores_alone(model, *flags)
        with serving(sorted(os.sched_getaffinity(0)), model, *flags, *RECIPE) as (port, _):
            outcomes = {
                "1 client": self.send_jpegs([port], expected, clients=1, seconds=1),
                "64 clients": self.send_jpegs([port], expected, clients=64),
                "4,000 offered a second": self.send_jpegs([port], expected, rate=4000),
            }
        return [
            (name, f"{it.rate:.0f} a second, median {it.milliseconds(0.5):.1f} ms, "
                   f"p99 {it.milliseconds(0.99):.1f} ms, {it.statuses[429]} refused")
            for name, it in outcomes.items()
        ]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("photos", type=Path)
    parser.add_argument("parts", nargs="*", default=["tensors", "pictures", "overload", "gpu"])
    parser.add_argument("--models", type=Path, default=PROGRAM.parent / "networks")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=3, help="for each measurement")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(arguments, Path(folder))
        for part in arguments.parts:
            print(table([part, ""], getattr(benchmark, part)()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
