"""From pictures to labels and boxes."""

from __future__ import annotations

import functools
import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from . import _core
from ._arrays import Array
from ._engine import Engine, Model
from ._options import Options
from ._pictures import Picture, read_image
from ._results import Classification, Classifications, Detection, Detections

if TYPE_CHECKING:
    from typing_extensions import Unpack

Results = TypeVar("Results", Classifications, Detections)
Decoder = Callable[[list[Array], int, int], Iterable[tuple[int, float, Sequence[float]]]]


def _engine_for(model: Model | Engine, options: Options) -> Engine:
    if not isinstance(model, Engine):
        return Engine(model, options, prefer_fp16=True)
    if options:
        raise TypeError(f"the engine is loaded already; give {', '.join(options)} to tercel.load")
    return model


class _Task(ABC, Generic[Results]):
    def __init__(
        self, engine: Engine, core: _core.Classifier | _core.Detector, **settings: Any
    ) -> None:
        self.engine = engine
        self.labels = core.labels()
        """A name for each class."""
        self.description = core.description()
        """One line for people: what the model is, and what had to be assumed about it."""
        self._core = core
        self._settings = settings
        self._lock = threading.Lock()
        logging.getLogger("tercel").info("%s", self.description)

    @overload
    def __call__(self, pictures: Picture, /) -> Results: ...
    @overload
    def __call__(
        self, pictures: list[Any] | tuple[Any, ...] | Iterator[Any], /
    ) -> list[Results]: ...
    def __call__(self, pictures: Any, /) -> Results | list[Results]:
        """The results for a picture, or a list of them for a list or an iterator of pictures.

        A picture is anything that `read_image` takes. Threads that share this object take turns.
        """
        is_stack = getattr(pictures, "ndim", 0) == 4
        if not (is_stack or isinstance(pictures, list | tuple | Iterator)):
            return self._run([pictures])[0]
        waiting = iter(pictures)
        results: list[Results] = []
        while group := list(islice(waiting, int(self._settings["batch"]))):
            results += self._run(group)
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._settings), (self.engine,)

    def __repr__(self) -> str:
        return f"<tercel {self.description}>"

    def _run(self, pictures: list[Picture]) -> list[Results]:
        pixels = list(map(read_image, pictures))
        with self._lock:
            found = self._core.run(pixels)
        return list(map(self._collect, found, pictures))

    @abstractmethod
    def _collect(self, rows: Iterable[Any], picture: Picture) -> Results: ...


class Classifier(_Task[Classifications]):
    """Names what pictures show: `Classifier("resnet-50")("photo.jpg")`.

    `model` is an engine, or what `load` takes, with its options. It reports the best `top` classes,
    and runs `batch` pictures of a list at once. Pre-processing is recognised from the model. One
    with ImageNet's number of classes and no labels has their names fetched, once.
    """

    def __init__(
        self, model: Model | Engine, *, top: int = 5, batch: int = 1, **options: Unpack[Options]
    ) -> None:
        engine = _engine_for(model, options)
        core = _core.make_classifier(engine._core, int(top), int(batch))
        super().__init__(engine, core, top=top, batch=batch)

    def _collect(self, rows: Iterable[Any], picture: Picture) -> Classifications:
        return Classifications(map(Classification._make, rows), picture)


class Detector(_Task[Detections]):
    """Finds objects in pictures: `Detector("yolov8n.onnx")("photo.jpg")`.

    `model` is an engine, or what `load` takes, with its options. `threshold` is the least score
    (0.25 or 0.5, by family), and `iou` the most that two boxes of one class may overlap. It runs
    `batch` pictures of a list at once.

    The head is recognised from the model. For one that is not, `decoder(outputs, width, height)`
    gives a class, a score and a box for each candidate, in the pixels of the network's input.
    """

    def __init__(
        self,
        model: Model | Engine,
        *,
        threshold: float | None = None,
        iou: float = 0.45,
        max_detections: int = 100,
        batch: int = 1,
        decoder: Decoder | None = None,
        **options: Unpack[Options],
    ) -> None:
        engine = _engine_for(model, options)
        decode = functools.partial(_decode, decoder) if decoder else None
        least = None if threshold is None else float(threshold)
        core = _core.make_detector(
            engine._core, least, float(iou), int(max_detections), int(batch), decode
        )
        self.head = core.head()
        """The head's name, such as "yolov8". Empty with a decoder."""
        super().__init__(
            engine,
            core,
            threshold=threshold,
            iou=iou,
            max_detections=max_detections,
            batch=batch,
            decoder=decoder,
        )

    def _collect(self, rows: Iterable[Any], picture: Picture) -> Detections:
        return Detections(map(Detection._make, rows), picture)


def _decode(
    decoder: Decoder, outputs: list[Array], width: int, height: int
) -> list[tuple[int, float, list[float]]]:
    return [
        (int(class_id), float(score), [float(x1), float(y1), float(x2), float(y2)])
        for class_id, score, (x1, y1, x2, y2) in decoder(outputs, width, height)
    ]
