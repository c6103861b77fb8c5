"""Times the way from a decoded 1080p frame to ten objects, against Ultralytics on ONNX Runtime.

python bench/tasks.py PHOTO [MODEL...]

A model is a file that Ultralytics exported, or the name of one of its architectures, which then
gets seeded weights. On a GPU, `tercel bench MODEL --picture` times the same way.
"""

import os

os.environ["YOLO_OFFLINE"] = "true"

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from architecture_exports import seed_weights
from cpu import best_in_turns, median_ms
from PIL import Image
from program import Array, tercel
from report import table

OBJECTS = 10
THRESHOLD = 0.001  # Low enough for any picture to have that many.
IOU = 0.45


def exported(name: str, photo: Path, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    if path.exists():
        return path
    import torch
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo: Any = YOLO(f"{name}.yaml")
    pixels = np.asarray(Image.open(photo).convert("RGB").resize((640, 640)), np.float32) / 255
    example = torch.tensor(pixels).permute(2, 0, 1)[None]
    with torch.no_grad():
        seed_weights(yolo.model.eval(), example, batch=1)
        yolo.model.train()(example)  # With the statistics of noise, every mask would be empty.
    return Path(shutil.move(yolo.export(format="onnx", simplify=False), path))


def best_overlaps(boxes: Array, wanted: Array) -> Array:
    """For each wanted box, its greatest IoU with any of `boxes`."""
    lows = np.maximum(boxes[:, None, :2], wanted[:, :2])
    highs = np.minimum(boxes[:, None, 2:], wanted[:, 2:])
    shared = (highs - lows).clip(0).prod(2)
    ours, theirs = ((x[:, 2:] - x[:, :2]).prod(1) for x in (boxes, wanted))
    return np.asarray((shared / (ours[:, None] + theirs - shared + 1e-9)).max(0))


def measure(model: Path, frame: Path, rounds: int, duration: float) -> list[str]:
    from ultralytics import YOLO

    bgr = np.asarray(Image.open(frame))[..., ::-1].copy()
    peer: Any = partial(YOLO(model), bgr, conf=THRESHOLD, iou=IOU, max_det=OBJECTS, verbose=False)
    flags = ["--device", "cpu", "--threshold", THRESHOLD, "--iou", IOU, "--max-detections", OBJECTS]
    found = tercel("predict", model, frame, *flags)["detections"]
    overlaps = best_overlaps(np.array([it["box"] for it in found]), peer()[0].boxes.xyxy.numpy())

    timed = ["bench", model, "--picture", frame, "--duration", duration, *flags]
    ours, theirs = best_in_turns(
        rounds, lambda: tercel(*timed)["picture_ms"], lambda: median_ms(peer, duration)
    )
    agreed = f"{(overlaps > 0.9).sum()} of {len(overlaps)}"
    times = [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x"]
    return [model.stem, agreed, *times]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", type=Path)
    parser.add_argument("names", nargs="*", default=["yolov8n-seg", "yolov8n-pose"])
    parser.add_argument("--models", type=Path, default=Path("build/architectures"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--duration", type=float, default=1, help="seconds for each timing")
    arguments = parser.parse_args()

    arguments.models.mkdir(parents=True, exist_ok=True)
    models = [
        Path(name) if name.endswith(".onnx") else exported(name, arguments.photo, arguments.models)
        for name in arguments.names
    ]
    with tempfile.TemporaryDirectory() as scratch:
        frame = Path(scratch) / "frame.png"
        Image.open(arguments.photo).convert("RGB").resize((1920, 1080)).save(frame)
        rows = [measure(model, frame, arguments.rounds, arguments.duration) for model in models]
    print(table(["Model", "Same boxes", "tercel, ms", "Ultralytics, ms", "Speed-up"], rows))


if __name__ == "__main__":
    main()
