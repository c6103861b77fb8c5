"""Stands in for `jetson_inference`. Both classes also take `tercel.Options` as keywords."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, overload

import numpy as np

from .. import _core
from .._arrays import Array
from .._tasks import Classifier, Detector
from ._flags import Flags
from ._image import as_image, cudaImage
from ._network import Network

__all__ = ["Detection", "detectNet", "imageNet"]


class imageNet(Network):
    """Classifies images."""

    def __init__(
        self,
        network: str = "resnet-18",
        argv: Sequence[str] | None = None,
        model: str | None = None,
        labels: str | None = None,
        input_blob: str | None = None,
        output_blob: str | None = None,
        **options: Any,
    ) -> None:
        flags = Flags(argv)
        blobs = [output_blob or flags.get("output-blob")]
        super().__init__(network, flags, model, labels, input_blob, blobs, options)
        self._top = 5
        self._classifier = Classifier(self._engine, top=self._top)
        self._labels = self._classifier.labels
        self._threshold = float(flags.get("threshold") or 0.01)
        self._smoothing = float(flags.get("smoothing") or 0)
        self._smoothed: Array = np.zeros(len(self._labels))

    @staticmethod
    def Usage() -> str:
        return "imageNet: --network --model --labels --threshold --smoothing\n"

    @overload
    def Classify(
        self, image: cudaImage, width: int = 0, height: int = 0, format: str = ""
    ) -> tuple[int, float]: ...
    @overload
    def Classify(
        self, image: cudaImage, width: int = 0, height: int = 0, format: str = "", *, topK: int
    ) -> list[tuple[int, float]]: ...
    def Classify(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        format: str = "",
        topK: int | None = None,
    ) -> tuple[int, float] | list[tuple[int, float]]:
        """The best class and its confidence, or -1 if none reaches the threshold. With `topK`, a
        list of so many of those that reach it, or of all for 0."""
        count = 1 if topK is None else topK or len(self._labels)
        ranked = self._timed(lambda: self._rank(image, count))
        best = [(class_id, score) for class_id, score in ranked if score >= self._threshold]
        if topK is not None:
            return best
        return best[0] if best else (-1, 0.0)

    def GetThreshold(self) -> float:
        return self._threshold

    def SetThreshold(self, threshold: float) -> None:
        self._threshold = threshold

    def GetSmoothing(self) -> float:
        return self._smoothing

    def SetSmoothing(self, factor: float) -> None:
        """Averages scores over time: the newest frame's weight, or above 1 a number of frames."""
        self._smoothing = factor

    def _rank(self, image: cudaImage, count: int) -> list[tuple[int, float]]:
        needed = len(self._labels) if self._smoothing > 0 else count
        if needed > self._top:
            self._classifier, self._top = Classifier(self._engine, top=needed), needed
        found = self._classifier(as_image(image)._rgb())
        if self._smoothing <= 0:
            return [(item.class_id, item.score) for item in found[:count]]
        weight = min(self._smoothing, 1 / self._smoothing)
        self._smoothed[found.class_ids] += weight * (found.scores - self._smoothed[found.class_ids])
        order = np.argsort(-self._smoothed, kind="stable")[:count]
        return [(int(class_id), float(self._smoothed[class_id])) for class_id in order]


@dataclass(init=False, repr=False)
class Detection:
    """An object, in the image's pixels."""

    ClassID: int
    Confidence: float
    Left: float
    Top: float
    Right: float
    Bottom: float
    TrackID: int = -1
    TrackStatus: int = -1
    TrackFrames: int = 0
    TrackLost: int = 0
    Instance: int = 0

    def __init__(
        self,
        classID: int = 0,
        confidence: float = 0,
        left: float = 0,
        top: float = 0,
        right: float = 0,
        bottom: float = 0,
    ) -> None:
        self.ClassID, self.Confidence = classID, confidence
        self.Left, self.Top, self.Right, self.Bottom = left, top, right, bottom

    @property
    def Width(self) -> float:
        return self.Right - self.Left

    @property
    def Height(self) -> float:
        return self.Bottom - self.Top

    @property
    def Area(self) -> float:
        return self.Width * self.Height

    @property
    def Center(self) -> tuple[float, float]:
        return (self.Left + self.Right) / 2, (self.Top + self.Bottom) / 2

    @property
    def ROI(self) -> tuple[float, float, float, float]:
        return self.Left, self.Top, self.Right, self.Bottom

    def Contains(self, x: float, y: float) -> bool:
        return self.Left <= x <= self.Right and self.Top <= y <= self.Bottom

    def __repr__(self) -> str:
        fields = [
            "Confidence",
            "ClassID",
            "Left",
            "Top",
            "Right",
            "Bottom",
            "Width",
            "Height",
            "Area",
        ]
        lines = [f"   -- {name + ':':<8} {getattr(self, name):g}" for name in fields]
        center = "   -- Center:  ({:g}, {:g})".format(*self.Center)
        return "\n".join(["<detectNet.Detection object>", *lines, center])


_Detection = Detection


def _read_colors(path: str) -> list[list[int]]:
    rows = [line.replace(",", " ").split() for line in _core.read_labels(Path(path)).split("\n")]
    for row in filter(None, rows):
        if len(row) < 3 or not all(word.isdecimal() and int(word) < 256 for word in row):
            raise _core.Error(f"{path}: expected R G B from 0 to 255, found '{' '.join(row):.40}'")
    return [list(map(int, row[:3])) for row in rows if row]


class detectNet(Network):
    """Finds objects, with any head that tercel knows."""

    Detection: ClassVar = Detection

    def __init__(
        self,
        network: str = "detr-resnet-50",
        argv: Sequence[str] | None = None,
        threshold: float = 0.5,
        model: str | None = None,
        labels: str | None = None,
        colors: str | None = None,
        input_blob: str | None = None,
        output_cvg: str | None = None,
        output_bbox: str | None = None,
        **options: Any,
    ) -> None:
        flags = Flags(argv)
        self.SetTrackingEnabled("tracking" in flags or "tracker" in flags)
        blobs = [output_cvg or flags.get("output-cvg"), output_bbox or flags.get("output-bbox")]
        super().__init__(network, flags, model, labels, input_blob, blobs, options)
        colors = colors or flags.get("colors", "class-colors")
        self._colors = _read_colors(colors) if colors else []
        self._alpha = float(flags.get("alpha") or 120)
        self._select(
            float(flags.get("threshold", "confidence") or 0) or threshold,
            float(flags.get("clustering") or 0.45),
        )
        # The original counts an SSD's background as class 0.
        self._first_class = 1 if self._detector.head == "ssd" else 0
        self._labels = ["BACKGROUND"] * self._first_class + [
            str(number + self._first_class) if label == str(number) else label
            for number, label in enumerate(self._detector.labels)
        ]

    @staticmethod
    def Usage() -> str:
        return "detectNet: --network --model --labels --colors --threshold --clustering --alpha\n"

    def Detect(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        overlay: str = "box,labels,conf",
        format: str = "",
    ) -> list[_Detection]:
        """The objects, largest first. They are drawn on `image` unless `overlay` is "none"."""
        image = as_image(image)
        last = [image.width - 1.0, image.height - 1.0] * 2
        detections = [
            Detection(item.class_id + self._first_class, item.score, *map(min, item.box, last))
            for item in self._timed(lambda: self._detector(image._rgb()))
            if item.label != "void"
        ]
        self.Overlay(image, detections, overlay=overlay)
        return sorted(detections, key=lambda detection: -detection.Area)

    def Overlay(
        self,
        image: cudaImage,
        detections: Sequence[_Detection],
        width: int = 0,
        height: int = 0,
        overlay: str = "box,labels,conf",
        format: str = "",
        output: cudaImage | None = None,
    ) -> None:
        """Draws on `output`, or else on `image`: any of box, lines, labels and conf."""
        parts = set(re.split(r"[,|]\s*", overlay.lower())) - {"none", ""}
        if unknown := parts - {"box", "lines", "label", "labels", "conf", "confidence"}:
            raise _core.Error(f"'{min(unknown)}' is not box, lines, labels, conf or none")
        image = as_image(image)
        if output is None and not (parts and detections):
            return
        names = dict(enumerate(self._labels))
        drawn = _core.draw_boxes(
            image._rgb(),
            [
                (it.ClassID, names.get(it.ClassID, str(it.ClassID)), it.Confidence, it.ROI)
                for it in detections
            ],
            bool(parts & {"box", "lines"}),
            bool(parts & {"label", "labels"}),
            bool(parts & {"conf", "confidence"}),
            self._alpha / 255 if "box" in parts else 0.0,
            self._colors,
        )
        target = output or image
        target._array[..., :3] = cudaImage._from_rgb(drawn, target.format)._array[..., :3]

    def GetConfidenceThreshold(self) -> float:
        return self._threshold

    def SetConfidenceThreshold(self, threshold: float) -> None:
        """Compiles again, since the threshold is part of the plan."""
        if threshold != self._threshold:
            self._select(threshold, self._iou)

    GetThreshold = GetConfidenceThreshold
    SetThreshold = SetConfidenceThreshold

    def GetClusteringThreshold(self) -> float:
        return self._iou

    def SetClusteringThreshold(self, threshold: float) -> None:
        """The IoU above which the weaker of two boxes of one class is dropped."""
        if threshold != self._iou:
            self._select(self._threshold, threshold)

    def GetOverlayAlpha(self) -> float:
        return self._alpha

    def SetOverlayAlpha(self, alpha: float) -> None:
        self._alpha = alpha

    def IsTrackingEnabled(self) -> bool:
        return False

    def SetTrackingEnabled(self, enabled: bool) -> None:
        if enabled:
            raise _core.Error("tracking is not supported; each image is detected on its own")

    def _select(self, threshold: float, iou: float) -> None:
        self._detector = Detector(self._engine, threshold=threshold, iou=iou)
        self._threshold, self._iou = threshold, iou
