"""Runs the tercel program for the benchmarks, and compares its outputs with a peer's."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PROGRAM = Path(os.environ.get("TERCEL_PROGRAM", Path(__file__).parents[1] / "build" / "tercel"))


def command(*arguments: object) -> list[str]:
    return [str(part) for part in (PROGRAM, *arguments, "--json")]


def tercel(*arguments: object) -> Any:
    """What `tercel ARGUMENTS --json` prints. A failure ends the benchmark with its message."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(result.args)} failed:\n{result.stderr}")
    return json.loads(result.stdout or "null")


def input_flags(inputs: Mapping[str, Array], folder: Path) -> list[str]:
    """Saves the inputs in `folder`, and gives the flags that pass them to `run` or `bench`."""
    flags = []
    for number, (name, array) in enumerate(inputs.items()):
        path = folder / f"input{number}.npy"
        np.save(path, array)
        flags += ["-i", f"{name}={path}"]
    return flags


def load_outputs(report: Any, folder: Path) -> list[Array]:
    """The outputs that `run` or `bench` wrote for `-o folder`."""
    return [np.load(folder / Path(output["file"]).name) for output in report["outputs"]]


def relative_error(outputs: Sequence[Array], expected: Sequence[Array]) -> float:
    """The relative L2 error of the worst output. NaN anywhere gives NaN."""
    errors = []
    for got, wanted in zip(outputs, expected, strict=True):
        if got.shape != wanted.shape:
            return float("inf")
        exact = wanted.astype(np.float64)
        errors.append(np.linalg.norm(got - exact) / max(float(np.linalg.norm(exact)), 1e-30))
    return float(np.max(errors))
