"""Exports models that are more than layers: they sort, gather, sample, recur or span time."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["YOLO_OFFLINE"] = "true"

import importlib.util
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from architecture_exports import seed_weights


@dataclass(frozen=True)
class Export:
    library: str
    build: Callable[[], Any]  # Gives a module that takes one tensor and returns a tuple of them.
    shape: tuple[int, ...]

    def is_available(self) -> bool:
        return all(map(importlib.util.find_spec, (self.library.partition(".")[0], self.library)))


def wrapped(model: Any, forward: Callable[[Any], Any]) -> Any:
    import torch

    class Wrapper(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, x: Any) -> Any:
            return forward(x)

    return Wrapper()


def detection_transformer(family: str, **options: Any) -> Any:
    import transformers

    config = getattr(transformers, f"{family}Config")(num_labels=80, **options)
    model = getattr(transformers, f"{family}ForObjectDetection")(config)

    def forward(images: Any) -> Any:
        result = model(pixel_values=images)
        return result.logits, result.pred_boxes

    return wrapped(model, forward)


def rf_detr() -> Any:
    """Its position embeddings have the picture's size, as after Roboflow's own export."""
    import transformers

    backbone = transformers.RfDetrConfig().backbone_config
    backbone.image_size = 560
    model = detection_transformer("RfDetr", backbone_config=backbone)
    for part in model.modules():
        if hasattr(part, "interpolate_pos_encoding"):
            part.interpolate_pos_encoding = lambda *_, part=part: part.position_embeddings
    return model


def end_to_end_yolo(name: str) -> Any:
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{name}.yaml", verbose=False)
    model.end2end = True
    model.model[-1].export, model.model[-1].format = True, "onnx"
    return wrapped(model, lambda images: (model(images),))


def torchvision_detector(name: str, **options: Any) -> Any:
    import torchvision

    model = torchvision.models.get_model(name, weights_backbone=None, **options)
    return wrapped(model, lambda images: tuple(model(list(images))[0].values()))


def raft() -> Any:
    import torchvision

    model = torchvision.models.get_model("raft_small")
    return wrapped(model, lambda pairs: (model(pairs[:, :3], pairs[:, 3:])[-1],))


def video_classifier() -> Any:
    import torchvision

    model = torchvision.models.get_model("r2plus1d_18")
    return wrapped(model, lambda clips: (model(clips),))


def crnn() -> Any:
    from torch import nn

    layers, depth = [], 1
    for width, pool in [(64, (2, 2)), (128, (2, 2)), (256, (2, 1)), (512, (2, 1)), (512, (2, 1))]:
        layers += [nn.Conv2d(depth, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
        layers.append(nn.MaxPool2d(pool))
        depth = width
    body, memory = nn.Sequential(*layers), nn.LSTM(512, 256, 2, bidirectional=True)
    letters = nn.Linear(512, 97)

    def forward(lines: Any) -> Any:
        steps, _ = memory(body(lines).squeeze(2).permute(2, 0, 1))
        return (letters(steps).transpose(0, 1).softmax(2),)

    return wrapped(nn.ModuleList([body, memory, letters]), forward)


def detector(name: str, side: int, **options: Any) -> Export:
    return Export("torchvision", partial(torchvision_detector, name, **options), (1, 3, side, side))


def transformer(family: str, side: int, **options: Any) -> Export:
    return Export(
        "transformers", partial(detection_transformer, family, **options), (1, 3, side, side)
    )


LARGE = (1, 3, 640, 640)
SMALL_PICTURES = {"min_size": 320, "max_size": 320}
# Frozen norms would get no statistics, and the signal would overflow or fade into rounding.
LIVE_NORMS = {"freeze_backbone_batch_norms": False}
EXPORTS = {
    "rt-detr-r50": transformer("RTDetr", 640, **LIVE_NORMS),
    "d-fine": transformer("DFine", 640, **LIVE_NORMS),
    "rf-detr": Export("transformers.models.rf_detr", rf_detr, (1, 3, 560, 560)),
    "yolov10n": Export("ultralytics", partial(end_to_end_yolo, "yolov10n"), LARGE),
    "yolo26n": Export("ultralytics", partial(end_to_end_yolo, "yolo26n"), LARGE),
    "raft-small": Export("torchvision", raft, (1, 6, 256, 320)),
    "r2plus1d-18": Export("torchvision", video_classifier, (1, 3, 8, 112, 112)),
    "crnn": Export("torch", crnn, (1, 1, 32, 160)),
    "faster-rcnn": detector(
        "fasterrcnn_mobilenet_v3_large_fpn", 320, box_score_thresh=0.012, **SMALL_PICTURES
    ),
    "mask-rcnn": detector("maskrcnn_resnet50_fpn_v2", 320, **SMALL_PICTURES),
    "keypoint-rcnn": detector(
        "keypointrcnn_resnet50_fpn", 320, box_detections_per_img=10, **SMALL_PICTURES
    ),
    "retinanet": detector("retinanet_resnet50_fpn_v2", 320, score_thresh=0.02, **SMALL_PICTURES),
    "ssdlite": detector("ssdlite320_mobilenet_v3_large", 320),
}


def seeded(name: str) -> Any:
    import torch

    torch.manual_seed(0)
    model = EXPORTS[name].build().eval().requires_grad_(False)
    with torch.no_grad():
        seed_weights(model, torch.empty(EXPORTS[name].shape), batch=2)
    return model


def export(name: str, folder: Path) -> Path:
    """Returns the ONNX file, which is made only if the folder lacks it."""
    path = folder / f"{name}.onnx"
    if path.exists():
        return path
    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    unfinished = path.with_suffix(".partial")
    example = torch.rand(EXPORTS[name].shape)
    torch.onnx.export(
        seeded(name), (example,), unfinished, input_names=["images"], dynamo=False, opset_version=17
    )
    return unfinished.replace(path)
