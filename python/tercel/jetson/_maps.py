"""segNet, depthNet and backgroundNet, which give a value for each pixel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._arrays import Array
from .._errors import BadInputError
from .._result import Result
from .._tasks import Predictor
from ._flags import Flags
from ._image import as_image, cast, cudaImage
from ._network import Network
from ._operations import resized


class _MapNetwork(Network):
    _task: ClassVar[str]

    def __init__(
        self,
        network: str = "",
        argv: Sequence[str] | None = None,
        model: str | None = None,
        input_blob: str | None = None,
        output_blob: str | None = None,
        **options: Any,
    ) -> None:
        flags, labels = Flags(argv), options.pop("labels", None)
        outputs = [output_blob or flags.get("output-blob")]
        super().__init__(network, flags, model, labels, input_blob, outputs, options)
        self._predictor = Predictor(self._engine, task=self._task)
        self._labels = self._predictor.labels
        self._result: Result | None = None

    def _predict(self, image: cudaImage) -> None:
        self._result = self._timed(lambda: self._predictor(image._rgb()))

    def _map_at(self, width: int, height: int, filter: str) -> Array:
        if self._result is None or self._result.map is None:
            raise BadInputError("there is no result yet; call Process first")
        return resized(self._result.map[..., np.newaxis], width, height, filter)[..., 0]

    def _grid(self) -> tuple[int, int]:
        """The declared width and height of the output, else of the input, else 256."""
        given, output = self._engine.inputs[0].shape, self._engine.outputs[0].shape
        for shape in (output, given):
            sides = shape[1:3] if given[-1] == 3 else shape[-2:]
            if len(sides) == 2 and sides[0] and sides[1]:
                return sides[1], sides[0]
        return 256, 256


class segNet(_MapNetwork):
    """Gives each pixel a class."""

    _task = "segment"

    def __init__(
        self,
        network: str = "",
        argv: Sequence[str] | None = None,
        model: str | None = None,
        labels: str | None = None,
        colors: str | None = None,
        input_blob: str | None = None,
        output_blob: str | None = None,
        **options: Any,
    ) -> None:
        flags = Flags(argv)
        self._ignored = flags.get("ignore-class") or "void"
        options["metadata"] = {**options.get("metadata", {}), "tercel.ignore_class": self._ignored}
        super().__init__(network, argv, model, input_blob, output_blob, labels=labels, **options)
        self._colors = _core.class_colors(
            colors or flags.get("colors", "class-colors"), self._labels
        )
        self.SetOverlayAlpha(float(flags.get("alpha") or 150))

    @staticmethod
    def Usage() -> str:
        return "segNet: --model --labels --colors --alpha --ignore-class\n"

    def Process(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        ignore_class: str | None = None,
        format: str = "",
    ) -> None:
        """Runs the network. Another `ignore_class` than the last loads it again."""
        if ignore_class is not None and ignore_class != self._ignored:
            self._load({"tercel.ignore_class": ignore_class})
            self._predictor, self._ignored = Predictor(self._engine, task=self._task), ignore_class
        self._image = as_image(image)
        self._predict(self._image)

    def Overlay(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        filter_mode: str = "linear",
        format: str = "",
    ) -> None:
        """Fills `image` with the last input, under its classes' colours."""
        tints = self._tints[self._map_at(image.width, image.height, "point")]
        pixels = resized(self._image._rgb(), image.width, image.height, filter_mode)
        image._fill(pixels + (tints[..., :3] - pixels) * tints[..., 3:] / 255)

    def Mask(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        filter_mode: str = "linear",
        format: str = "",
    ) -> None:
        """Fills `image` with the classes' colours or, if it is gray8, with their numbers."""
        classes = self._map_at(image.width, image.height, "point")
        if image.format == "gray8":
            image._array[..., 0] = classes.astype(np.uint8)
        else:
            image._fill(self._tints[classes, :3])

    def GetGridSize(self) -> tuple[int, int]:
        return self._grid()

    def GetGridWidth(self) -> int:
        return self._grid()[0]

    def GetGridHeight(self) -> int:
        return self._grid()[1]

    def GetClassColor(self, index: int) -> tuple[float, ...]:
        """Red, green, blue and alpha."""
        self.GetClassLabel(index)
        return tuple(self._tints[index].tolist())

    def GetOverlayAlpha(self) -> float:
        return self._alpha

    def SetOverlayAlpha(self, alpha: float, explicit_exempt: bool = True) -> None:
        """A colour's own alpha stays, unless `explicit_exempt` is false."""
        self._alpha = alpha
        rows = [
            (*color, own if own is not None and explicit_exempt else alpha)
            for color, own in self._colors
        ]
        self._tints = np.array([*rows, (0, 0, 0, 0)], np.float32)  # The last is for class -1.


class depthNet(_MapNetwork):
    """Estimates each pixel's depth."""

    _task = "depth"

    @cached_property
    def _field(self) -> cudaImage:
        return cudaImage(*self._grid(), "gray32f")

    @staticmethod
    def Usage() -> str:
        return "depthNet: --model\n"

    def Process(
        self,
        input: cudaImage,
        output: cudaImage | None = None,
        colormap: str = "viridis",
        filter: str = "linear",
    ) -> None:
        """Runs the network, and does `Visualize` if there is an `output`."""
        self._predict(as_image(input))
        self._field._array[..., 0] = self._map_at(self._field.width, self._field.height, "linear")
        if output is not None:
            self.Visualize(output, colormap, filter)

    def Visualize(
        self, output: cudaImage, colormap: str = "viridis", filter: str = "linear"
    ) -> None:
        depth = self._map_at(output.width, output.height, filter)
        output._fill(_core.depth_picture(np.ascontiguousarray(depth, np.float32), colormap))

    def GetDepthField(self) -> cudaImage:
        """At the network's size. It is always the same image, which `Process` fills anew."""
        return self._field

    def GetDepthFieldWidth(self) -> int:
        return self._field.width

    def GetDepthFieldHeight(self) -> int:
        return self._field.height


class backgroundNet(_MapNetwork):
    """Tells the foreground from the background."""

    _task = "matte"

    @staticmethod
    def Usage() -> str:
        return "backgroundNet: --model\n"

    def Process(
        self,
        input: cudaImage,
        output: cudaImage | None = None,
        filter: str = "linear",
        mask_alpha: bool = True,
    ) -> None:
        """Multiplies the colours by the mask, and the alpha too if there is one and `mask_alpha`.

        It writes into `output`, or else into `input`.
        """
        self._predict(input)
        output = output or input
        size = (output.width, output.height)
        pixels = resized(input._converted(output.format), *size, filter).astype(np.float32)
        pixels[..., : 4 if mask_alpha else 3] *= self._map_at(*size, filter).clip(0, 1)[..., None]
        output._array[...] = cast(pixels, output._array.dtype)
