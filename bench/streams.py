"""Measures `tercel stream`.

    python bench/streams.py cpu MODEL VIDEO      eight streams, against decoding and inference alone
    python bench/streams.py memory MODEL VIDEO   resident memory over 20,000 frames
    python bench/streams.py cameras MODEL        how many 1080p streams keep up at 30 fps

`cameras` feeds NV12 frames from memory, and needs no GStreamer. Other flags go to tercel.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from program import PROGRAM, command
from report import table

STREAMS = 8
CORES = len(os.sched_getaffinity(0))


def side_by_side(commands: Sequence[Sequence[str]]) -> list[str]:
    processes = [subprocess.Popen(words, stdout=subprocess.PIPE, text=True) for words in commands]
    outputs = [process.communicate()[0] for process in processes]
    if any(process.returncode != 0 for process in processes):
        raise SystemExit(f"{' '.join(commands[0])} failed")
    return outputs


def decoding_rate(video: Path, frames: int) -> float:
    """Frames a second, with a decoder on each core. gst-launch's own clock leaves its start out."""
    source = ["filesrc", f'location="{video}"', "!", "decodebin", "!", "fakesink"]
    outputs = side_by_side([["gst-launch-1.0", *source]] * CORES)
    times = [re.findall(r"ended after (\d+):(\d+):([\d.]+)", output)[0] for output in outputs]
    return CORES * frames / max(3600 * int(h) + 60 * int(m) + float(s) for h, m, s in times)


def inference_rate(model: Path) -> float:
    """The network alone, the quicker way: all cores on each frame, or a frame on each core."""

    def rate(copies: int) -> float:
        flags = ["--device", "cpu", "--duration", 1, "--threads", CORES // copies]
        outputs = side_by_side([command("bench", model, *flags)] * copies)
        return sum(float(json.loads(output)["items_per_s"]) for output in outputs)

    return max(rate(1), rate(CORES))


def stream(*arguments: object) -> tuple[list[str], float]:
    """The lines of JSON, and how many came in a second from the first to the last."""
    lines, times = [], []
    words = command("stream", "--device", "cpu", "--model", *arguments)
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for line in process.stdout or ():
            lines.append(line.decode())
            times.append(time.perf_counter())
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed")
    return lines, (len(lines) - 1) / (times[-1] - times[0])


def cpu(model: Path, video: Path, rounds: int, frames: int, flags: Sequence[str]) -> None:
    alone = [json.loads(line)["detections"] for line in stream(model, video, *flags)[0]]
    rows, shares = [], []
    after = inference_rate(model)
    for number in range(rounds):
        decoding = decoding_rate(video, len(alone))
        lines, rate = stream(model, *[video] * STREAMS, "--frames", frames, *flags)
        # A shared machine's speed drifts, so the network is timed on either side.
        before, after = after, inference_rate(model)
        inference = (before + after) / 2
        results = [json.loads(line) for line in lines]
        is_whole = len(results) == STREAMS * min(frames, len(alone))
        if not is_whole or any(it["detections"] != alone[it["frame"]] for it in results):
            raise SystemExit("the streams' results differ from those of the video alone")
        allowed = 1 / (1 / decoding + 1 / inference)
        shares.append(rate / allowed)
        rates = [f"{it:.1f}" for it in (decoding, inference, allowed, rate)]
        rows.append([str(number + 1), *rates, f"{shares[-1]:.1%}"])
    print(table(["Round", "Decoding", "Inference", "Both", f"{STREAMS} streams", "Share"], rows))
    print(f"Frames a second on {CORES} cores. The median share is {statistics.median(shares):.1%}.")


def memory(model: Path, video: Path, flags: Sequence[str]) -> None:
    total, step = 20_000, 2_000
    limits = ["--loop", -1, "--frames", total // STREAMS + 20, *flags]
    words = command("stream", "--model", model, *[video] * STREAMS, *limits)
    rows = []
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for count, _ in enumerate(process.stdout or (), 1):
            if count % step == 0:
                status = Path(f"/proc/{process.pid}/status").read_text()
                kilobytes = int(re.findall(r"VmRSS:\s*(\d+)", status)[0])
                rows.append([str(count), f"{kilobytes * 1024 / 1e6:.1f}"])
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(words)} failed")
    print(table(["Frames", "Resident MB"], rows))


def totals(model: Path, count: int, *flags: object) -> list[list[float]]:
    """Each stream's frames, drops, rate, and mean and worst latency."""
    words = [PROGRAM, "stream", "--model", model, *["test://1920x1080"] * count, *flags]
    result = subprocess.run(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    pattern = r": (\d+) frames, (\d+) dropped, (\S+) fps, (\S+) ms mean and (\S+) ms worst"
    return [list(map(float, numbers)) for numbers in re.findall(pattern, result.stderr)]


def cameras(model: Path, seconds: int, flags: Sequence[str]) -> None:
    """Starts from the rate with no clock, and goes down until no stream drops a frame."""
    flat_out = totals(model, 16, "--frames", 30 * seconds, *flags)
    rate = 16 * min(it[2] for it in flat_out)
    print(f"16 streams with no clock: {rate:.0f} frames a second", flush=True)
    count = max(1, int(rate / 30))
    while count > 0:
        streams = totals(model, count, "--input-rate", 30, "--frames", 30 * seconds, *flags)
        _, drops, _, means, worst = zip(*streams, strict=True)
        latency = f"{statistics.mean(means):.1f} ms mean and {max(worst):.0f} ms worst latency"
        print(f"{count} streams for {seconds} s: {sum(drops):.0f} dropped, {latency}", flush=True)
        if sum(drops) == 0:
            break
        count = min(count - 1, int(count * 0.93))
    print(f"{count} streams of 1080p keep up at 30 frames a second.")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("what", choices=["cpu", "memory", "cameras"])
    parser.add_argument("model", type=Path)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--rounds", type=int, default=3, help="for cpu")
    parser.add_argument("--frames", type=int, default=100, help="of each stream, for cpu")
    parser.add_argument("--seconds", type=int, default=8, help="of each trial, for cameras")
    arguments, flags = parser.parse_known_args()
    if arguments.what == "cameras":
        cameras(arguments.model, arguments.seconds, flags)
    elif arguments.video is None:
        parser.error("name a video")
    elif arguments.what == "cpu":
        cpu(arguments.model, arguments.video, arguments.rounds, arguments.frames, flags)
    else:
        memory(arguments.model, arguments.video, flags)


if __name__ == "__main__":
    main()
