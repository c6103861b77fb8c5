"""What classifiers and detectors find, and how it is drawn."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._pictures import Picture, Pixels, read_image, write_image


class Classification(NamedTuple):
    """A class and its probability. The label is the class's number if it has no name."""

    class_id: int
    label: str
    score: float


class Detection(NamedTuple):
    """An object. Its box is x1, y1, x2 and y2, in the picture's pixels."""

    class_id: int
    label: str
    score: float
    box: tuple[float, float, float, float]


Item = TypeVar("Item", bound=Classification | Detection)


class _Results(list[Item], ABC):
    def __init__(self, items: Iterable[Item], picture: Picture) -> None:
        super().__init__(items)
        self.picture = picture
        """As it was given. A file is read again for drawing, so results hold no pixels for it."""

    @abstractmethod
    def draw(self) -> Pixels: ...

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes what `draw` gives, as `write_image` does."""
        write_image(path, self.draw(), overwrite=overwrite)

    @property
    def class_ids(self) -> NDArray[np.int64]:
        return np.array([item.class_id for item in self], np.int64)

    @property
    def scores(self) -> NDArray[np.float32]:
        return np.array([item.score for item in self], np.float32)

    def _repr_jpeg_(self) -> bytes:
        """What a notebook shows."""
        return _core.encode_jpeg(self.draw())


class Classifications(_Results[Classification]):
    """A list of one picture's classes, best first. A notebook shows it drawn."""

    def draw(self) -> Pixels:
        """A copy of the picture with the classes written in its corner."""
        return _core.draw_lines(read_image(self.picture), str(self).splitlines())

    def __str__(self) -> str:
        return "\n".join(f"{item.score:.1%} {item.label}" for item in self)


class Detections(_Results[Detection]):
    """A list of the objects in one picture, best first. A notebook shows it drawn."""

    @property
    def boxes(self) -> NDArray[np.float32]:
        """A row of x1, y1, x2 and y2 for each."""
        return np.array([item.box for item in self], np.float32).reshape(-1, 4)

    def draw(
        self,
        *,
        labels: bool = True,
        scores: bool = True,
        fill: float = 0,
        colors: Sequence[tuple[int, int, int]] = (),
    ) -> Pixels:
        """A copy of the picture with the boxes. `fill` is the opacity of their insides, from 0 to
        1, and `colors` gives red, green and blue by class."""
        pixels = read_image(self.picture)
        return _core.draw_boxes(pixels, list(self), True, labels, scores, fill, colors)

    def __str__(self) -> str:
        lines = (
            f"{item.score:.1%} {item.label} at ({', '.join(f'{x:.0f}' for x in item.box)})"
            for item in self
        )
        return "\n".join(lines) or "nothing detected"
