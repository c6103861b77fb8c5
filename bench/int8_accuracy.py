"""Scores trained models before and after `tercel quantize`, beside ONNX Runtime's quantiser.

    python bench/int8_accuracy.py DATA [--methods]

DATA is laid out as TERCEL_TEST_DATA is. Classifiers are calibrated on COCO's pictures and detectors
on ImageNet's, so no picture that is scored was seen. Needs onnx, onnxruntime and OpenCV.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from onnx import numpy_helper, version_converter
from onnxruntime import quantization
from program import Array, tercel
from report import table

PICTURES = 100
METHODS = ["min-max", "percentile", "entropy", "least-error"]


@dataclass(frozen=True)
class Case:
    model: str
    side: int
    fit: str
    channels: str
    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)

    @property
    def is_classifier(self) -> bool:
        return self.fit == "center-crop"

    def flags(self) -> list[str]:
        mean, std = (",".join(map(str, numbers)) for numbers in (self.mean, self.std))
        return ["--fit", self.fit, "--channels", self.channels, "--mean", mean, "--std", std]

    def preprocess(self, file: Path) -> Array:
        picture: Any = cv2.imread(str(file))
        sizes = picture.shape[:2]
        scale = self.side / 0.875 / min(sizes) if self.is_classifier else self.side / max(sizes)
        height, width = (round(size * scale) for size in sizes)
        share = 0 if self.fit == "letterbox-top-left" else 0.5
        left, top = (int((self.side - size) * share) for size in (width, height))
        canvas = cv2.warpAffine(
            cv2.resize(picture, (width, height)),
            np.array([[1.0, 0, left], [0, 1, top]]),
            (self.side, self.side),
            borderValue=(114, 114, 114),
        )
        pixels = np.array(canvas[..., ::-1] if self.channels == "rgb" else canvas, np.float32)
        return np.array((pixels - self.mean) / self.std, np.float32).transpose(2, 0, 1)[None]


CASES = {
    "SqueezeNet 1.1": Case(
        "squeezenet1.1-fp32.onnx", 224, "center-crop", "bgr", (103.939, 116.779, 123.68)
    ),
    "ResNet-50": Case(
        "resnet-50", 224, "center-crop", "rgb", (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
    ),
    "YOLOv5n": Case("yolov5n-fp16.onnx", 640, "letterbox", "rgb", std=(255,)),
    "YOLOX-nano": Case("yolox-nano.onnx", 416, "letterbox-top-left", "bgr"),
}


def in_fp32(model: onnx.ModelProto) -> onnx.ModelProto:
    """ONNX Runtime's quantiser takes FP32 alone, and needs opset 13 for a scale a channel."""
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT16:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for port in [*model.graph.input, *model.graph.output]:
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return version_converter.convert_version(model, max(13, model.opset_import[0].version))


def decoding_nodes(model: onnx.ModelProto) -> list[str]:
    """Names the nodes, and gives those that lead to no layer."""
    needed: set[str] = set()
    tail = []
    for number, node in enumerate(reversed(model.graph.node)):
        node.name = f"node{number}"
        if node.op_type in ("Conv", "Gemm") or needed.intersection(node.output):
            needed.update(node.input)
        else:
            tail.append(node.name)
    return tail


class Reader:
    def __init__(self, feeds: Iterator[dict[str, Array]]) -> None:
        self.feeds = feeds

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def quantize_with_peer(case: Case, model: Path, files: list[Path], spare_tail: bool) -> Path:
    """With its defaults (QDQ, signed, min-max), but a scale for each channel of the weights."""
    source = in_fp32(onnx.load(model))
    tail = decoding_nodes(source)
    reader = Reader({source.graph.input[0].name: case.preprocess(file)} for file in files)
    output = model.with_name("peer.onnx")
    quantization.quantize_static(
        source, output, reader, per_channel=True, nodes_to_exclude=tail if spare_tail else []
    )
    return output


def measure(case: Case, data: Path, folder: Path, compares_methods: bool) -> list[str]:
    imagenet, coco = data / "eval/imagenet200", data / "eval/coco100"
    scored, seen = (imagenet, coco / "images") if case.is_classifier else (coco, imagenet)
    every = sorted(seen.glob("*.jpg"))
    files = every[:: max(len(every) // PICTURES, 1)]
    (folder / "pictures").mkdir()
    for file in files:
        (folder / "pictures" / file.name).symlink_to(file.resolve())
    model, ours = folder / "float.onnx", folder / "int8.onnx"
    is_file = case.model.endswith(".onnx")
    tercel("convert", data / "models" / case.model if is_file else case.model, "-o", model)

    def score(path: Path) -> str:
        result = tercel("eval", path, scored, *case.flags(), "--precision", "fp32")
        return f"{result['top1' if case.is_classifier else 'map50']:.3f}"

    def quantize(*flags: object) -> Any:
        common = ["-o", ours, "--duration", 0, *case.flags()]
        return tercel("quantize", model, folder / "pictures", *common, *flags)

    if compares_methods:
        errors = (quantize("--method", name, "--max-error", 1000)["error"] for name in METHODS)
        return [f"{error:.3f} / {score(ours)}" for error in errors]
    report = quantize()
    kept = f"{len(report['float_layers'])} of {report['layers']}"
    peers = [score(quantize_with_peer(case, model, files, spare)) for spare in (False, True)]
    return [score(model), score(ours), kept, *peers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", action="store_true", help="compare ranges, all layers in INT8")
    arguments = parser.parse_args()
    rows = []
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            rows.append([name, *measure(case, arguments.data, Path(folder), arguments.methods)])
    columns = ["Float", "tercel", "Layers in float", "ONNX Runtime", "The same, decoding in float"]
    print(table(["Model", *(METHODS if arguments.methods else columns)], rows))


if __name__ == "__main__":
    main()
