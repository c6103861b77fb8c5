"""ncnn's Vulkan back end, in FP16 as it is by default, on the benchmark networks."""

import ctypes
import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from program import Array


def convert(model: Path, image: Array) -> None:
    """Writes NAME.ncnn.param and NAME.ncnn.bin beside NAME.onnx, unless the first is there."""
    if not model.with_suffix(".ncnn.param").exists():
        import pnnx  # A machine that is given the converted networks can do without it.

        words = [pnnx.EXEC_PATH, model, f"inputshape=[{','.join(map(str, image.shape))}]"]
        subprocess.run(words, cwd=model.parent, capture_output=True, check=True)


def forbid_matrices(options: Any) -> None:
    """Python is not given `use_cooperative_matrix`. In ncnn's option.h it is the field before
    `use_winograd23_convolution`, whose place shows when it is changed."""
    address = ctypes.c_void_p.from_address(id(options) + object.__basicsize__).value or 0
    fields = (ctypes.c_uint8 * 128).from_address(address)
    before = bytes(fields)
    options.use_winograd23_convolution = False
    [place] = [i for i, byte in enumerate(before) if fields[i] != byte]
    options.use_winograd23_convolution = True
    assert fields[place - 1] == 1
    fields[place - 1] = 0


def milliseconds(stem: Path, matrices: bool, duration: float, gpu: Any, everyone: Any) -> float:
    """The median from host to host, on STEM.npy. Without STEM.ncnn.bin the weights are zeros, as in
    ncnn's own benchmark. It is timed once `everyone` is ready, and while it holds `gpu`."""
    import ncnn

    with ncnn.Net() as net:
        net.opt.use_vulkan_compute = True
        if not matrices:
            forbid_matrices(net.opt)
        net.load_param(str(stem.with_suffix(".ncnn.param")))
        weights = stem.with_suffix(".ncnn.bin")
        status = net.load_model(str(weights) if weights.exists() else ncnn.DataReaderFromEmpty())
        if status != 0 or not net.opt.use_vulkan_compute:
            raise RuntimeError(f"ncnn cannot run {stem.name} on a GPU")
        image = np.load(stem.with_suffix(".npy"))[0]
        given = ncnn.Mat(image).clone()

        def run() -> float:
            start = time.perf_counter()
            with net.create_extractor() as extractor:
                extractor.input("in0", given)
                if any(extractor.extract(name)[0] != 0 for name in net.output_names()):
                    raise RuntimeError(f"ncnn failed on {stem.name}")
            return time.perf_counter() - start

        run()
        everyone.wait(timeout=300)
        with gpu:
            samples = [run() for _ in range(10)][-1:]  # The first runs allocate.
            while sum(samples) < duration:
                samples.append(run())
        everyone.wait(timeout=300)
    return statistics.median(samples) * 1e3


def measure_all(cases: Sequence[tuple[Path, bool]], duration: float) -> list[float]:
    """ncnn is slow to compile its shaders, so the cases do that side by side, a process each."""
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, spawn.Pool(len(cases)) as pool:
        shared = (duration, manager.Lock(), manager.Barrier(len(cases)))
        return pool.starmap(milliseconds, [(*case, *shared) for case in cases], chunksize=1)
