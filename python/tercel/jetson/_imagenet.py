"""imageNet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from .._arrays import Array
from .._tasks import Classifier
from ._flags import Flags
from ._image import as_image, cudaImage
from ._network import Network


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
