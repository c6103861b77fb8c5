"""What a predictor finds, whatever its task."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._pictures import Picture, Pixels, read_image

Floats = NDArray[np.float32]


class Result:
    """One picture's table, with a row for each object, best first. A notebook shows it drawn.

    A column is empty unless the task, or a model that followed, gives it. Positions are in the
    picture's pixels. A classifier's rows are its best classes, a segmenter's the classes that
    occur, and an embedding is one row. Index it as an array to keep some rows:
    `result[result.scores > 0.5]`.
    """

    def __init__(self, columns: dict[str, Any], picture: Picture) -> None:
        self._columns = columns
        self.picture = picture
        """As it was given. A file is read again for drawing, so results hold no pixels for it."""
        self.task: str = columns["task"]
        self.width: int = columns["width"]
        self.height: int = columns["height"]
        self.labels: list[str] = columns["labels"]
        self.texts: list[str] = columns["texts"]
        self.attributes: list[str] = columns["attributes"]
        """Of a classifier with several outputs: the one that each class is from."""

    def _floats(self, column: str, *shape: int) -> Floats:
        rows = self._columns[column]
        return np.array(rows, np.float32) if rows else np.zeros((0, *shape), np.float32)

    @cached_property
    def boxes(self) -> Floats:
        """[n, 4]: x1, y1, x2 and y2."""
        return self._floats("boxes", 4)

    @cached_property
    def scores(self) -> Floats:
        return self._floats("scores")

    @cached_property
    def class_ids(self) -> NDArray[np.int64]:
        return np.array(self._columns["classes"], np.int64)

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        """From a tracker."""
        return np.array(self._columns["ids"], np.int64)

    @cached_property
    def keypoints(self) -> Floats:
        """[n, keypoints, 3]: x, y and a score."""
        return self._floats("keypoints", 0, 3)

    @cached_property
    def corners(self) -> Floats:
        """[n, 4, 2]."""
        return self._floats("corners", 4, 2)

    @cached_property
    def embeddings(self) -> Floats:
        """[n, size], each of length 1."""
        return self._floats("vectors", 0)

    @property
    def embedding(self) -> Floats | None:
        """The whole picture's, for the task "embed"."""
        return self.embeddings[0] if self.task == "embed" and len(self) else None

    @cached_property
    def masks(self) -> NDArray[np.bool_]:
        """[n, height, width]. They are kept cut to their boxes until this is asked for."""
        masks = np.zeros((len(self._columns["masks"]), self.height, self.width), np.bool_)
        for mask, (left, top, cut) in zip(masks, self._columns["masks"], strict=True):
            mask[top : top + cut.shape[0], left : left + cut.shape[1]] = cut
        return masks

    @cached_property
    def map(self) -> NDArray[Any] | None:
        """A class (or -1), an opacity or a depth for each pixel of the picture, or of the box that
        the model was run on."""
        values: Floats = self._columns["map"][2]
        if values.size == 0:
            return None
        return values.astype(np.int32) if self.task == "segment" else values

    @property
    def shares(self) -> dict[int, float]:
        """The part of a map that each class takes."""
        if self.task not in ("segment", "matte"):
            return {}
        return dict(zip(self._columns["classes"], self._columns["scores"], strict=True))

    @cached_property
    def found(self) -> list[list[Result]]:
        """For each object, the classes, objects or maps that each following model found in it."""
        return [[Result(it, self.picture) for it in row] for row in self._columns["found"]]

    def __len__(self) -> int:
        return max(len(it) for it in self._columns.values() if isinstance(it, list))

    def __getitem__(self, rows: int | slice | ArrayLike) -> Result:
        index: Any = rows
        kept = np.atleast_1d(np.arange(len(self))[index])
        columns = {
            name: [it[row] for row in kept] if isinstance(it, list) and it else it
            for name, it in self._columns.items()
        }
        return Result(columns, self.picture)

    def __iter__(self) -> Iterator[Result]:
        return (self[row] for row in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._columns, self.picture)

    def to_dict(self) -> dict[str, Any]:
        """What `tercel predict --json` prints."""
        return dict(json.loads(_core.result_json(self._columns)))

    def to_supervision(self) -> Any:
        """The objects as the package supervision's `Detections`."""
        import supervision

        if len(self.boxes) == 0:
            return supervision.Detections.empty()
        data: dict[str, Any] = {"class_name": np.array(self.labels)}
        further = {
            "xyxyxyxy": self.corners,
            "keypoints": self.keypoints,
            "embedding": self.embeddings,
            "text": np.array(self.texts),
        }
        return supervision.Detections(
            xyxy=self.boxes,
            mask=self.masks if len(self.masks) else None,
            confidence=self.scores,
            class_id=self.class_ids,
            tracker_id=self.ids if len(self.ids) else None,
            data=data | {name: column for name, column in further.items() if len(column)},
        )

    def draw(
        self,
        *,
        labels: bool = True,
        scores: bool = True,
        fill: float = 0,
        colors: Sequence[tuple[int, int, int]] = (),
    ) -> Pixels:
        """A copy of the picture with the results. `fill` is the opacity of the boxes' insides, from
        0 to 1, and `colors` gives red, green and blue by class."""
        pixels = read_image(self.picture)
        return _core.draw_result(pixels, self._columns, labels, scores, fill, colors)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes what `draw` gives, as `write_image` does. A matte's PNG file is a cut-out."""
        _core.save_result(path, read_image(self.picture), self._columns, overwrite)

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        return _core.encode_jpeg(self.draw())

    def __repr__(self) -> str:
        names = self.texts or self.labels
        rows = [f"{name} {score:.0%}" for name, score in zip(names, self.scores, strict=True)]
        shown = ", ".join(rows[:8]) + (f" and {len(rows) - 8} more" if len(rows) > 8 else "")
        return (
            f"<tercel {self.task} result, {self.width}x{self.height}{': ' if rows else ''}{shown}>"
        )
