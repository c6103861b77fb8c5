"""Fixtures for testing the program and the Python package as their users run them.

TERCEL_PROGRAM names the program (build/tercel), TERCEL_TEST_DEVICE the device (cpu), and
TERCEL_TEST_DATA a folder of trained models and photos, without which some tests are skipped. The
package is imported from the folder `python` beside the program.
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# Its own switch comes too late for the event that ONNX Runtime sends as it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = (ROOT / os.environ.get("TERCEL_PROGRAM", "build/tercel")).resolve()
BUILD = PROGRAM.parent
DEVICE = os.environ.get("TERCEL_TEST_DEVICE", "cpu")
SANITIZED = "ASAN_OPTIONS" in os.environ
COMMANDS_WITH_A_DEVICE = {
    "bench",
    "build",
    "check",
    "classify",
    "detect",
    "eval",
    "predict",
    "run",
    "stream",
}

sys.path.insert(0, str(BUILD / "python"))


def pytest_collection_modifyitems(items):
    """Ray's tests mostly wait, so they start first and the others run beside them."""
    items.sort(key=lambda item: item.path.name != "test_ray.py")


class Program:
    """The command line, with a scratch folder and a cache of its own."""

    def __init__(self, folder):
        self.path = PROGRAM
        self.device = DEVICE
        self.folder = folder
        self.env = {**os.environ, "TERCEL_CACHE_DIR": str(folder / "cache"), "HF_HUB_OFFLINE": "1"}
        self.limits = {}

    def cap_memory(self, megabytes, kind=resource.RLIMIT_AS):
        """Limits the commands that follow. Sanitizers and GPUs reserve far more than they use."""
        if SANITIZED or self.device != "cpu":
            pytest.skip("memory cannot be capped")
        self.limits[kind] = megabytes * 1_000_000

    def _set_limits(self):
        for kind, limit in self.limits.items():
            resource.setrlimit(kind, (limit, limit))

    def __call__(self, *arguments, status=0):
        """Runs a command, checks its exit status, and returns the finished process."""
        words = [str(argument) for argument in arguments]
        if words and words[0] in COMMANDS_WITH_A_DEVICE and "--device" not in words:
            words += ["--device", self.device]
        result = subprocess.run(
            [self.path, *words],
            capture_output=True,
            text=True,
            env=self.env,
            cwd=self.folder,
            preexec_fn=self._set_limits if self.limits else None,
        )
        assert result.returncode == status, result.stderr
        return result

    def peak_megabytes(self, *arguments):
        """Measured by a small process, since a child's peak starts from its parent's size."""
        if SANITIZED:
            pytest.skip("a sanitizer holds on to freed memory")
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        words = [sys.executable, "-S", "-c", measure, self.path, *map(str, arguments)]
        output = subprocess.check_output(words, env=self.env, cwd=self.folder)
        return int(output.split()[-1]) / 1000

    def json(self, *arguments):
        """What a command prints with --json, a list item for each line."""
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def error(self, *arguments, status=1):
        """What a command that must fail says."""
        return self(*arguments, status=status).stderr

    def run(self, model, inputs, *flags):
        """Runs a model on a dict of arrays, and returns the outputs by name."""
        feeds = []
        for index, (name, array) in enumerate(inputs.items()):
            np.save(self.folder / f"input{index}.npy", array)
            feeds += ["-i", f"{name}={self.folder}/input{index}.npy"]
        [report] = self.json("run", model, *feeds, "-o", self.folder / "outputs", *flags)
        return {output["name"]: np.load(output["file"]) for output in report["outputs"]}


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """For the package, here and in child processes: a cache of its own, and no downloads."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TERCEL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("PYTHONPATH", str(BUILD / "python"), prepend=os.pathsep)
        yield


@pytest.fixture
def tercel(tmp_path):
    return Program(tmp_path)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("TERCEL_TEST_DATA"):
        pytest.skip("TERCEL_TEST_DATA is not set")
    return Path(os.environ["TERCEL_TEST_DATA"]).resolve()
