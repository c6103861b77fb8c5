"""cudaImage, and what reads, writes and converts it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array
from .._errors import BadInputError
from .._pictures import Pixels, read_image, write_image

# For each layout, where its channels lie in RGBA.
_LAYOUTS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 3], "bgra": [2, 1, 0, 3]}
_FORMATS = {
    layout + depth: (layout, np.dtype(dtype))
    for layout in [*_LAYOUTS, "gray"]
    for depth, dtype in [("8", np.uint8), ("32f", np.float32)]
}


def _parse(format: str) -> tuple[str, np.dtype[Any]]:
    if format not in _FORMATS:
        raise BadInputError(
            f"the format '{format}' is not supported; use one of {', '.join(_FORMATS)}"
        )
    return _FORMATS[format]


def cast(values: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds and saturates, where floats become bytes."""
    if dtype == np.uint8 and values.dtype != np.uint8:
        values = np.rint(values).clip(0, 255)
    return values.astype(dtype, copy=False)


class cudaImage:
    """A picture in host memory. `numpy.asarray` shares it. Floats are in 0..255, as bytes are."""

    mapped = True

    def __init__(
        self,
        width: float = 0,
        height: float = 0,
        format: str = "rgb8",
        timestamp: int = 0,
        mapped: bool = True,
        freeOnDelete: bool = True,
        *,
        like: "cudaImage | None" = None,
    ) -> None:
        if like is not None:
            width, height, format = like.width, like.height, like.format
        if min(width, height) < 1:
            raise BadInputError(f"an image of {width}x{height} is empty; give its width and height")
        layout, dtype = _parse(format)
        channels = len(_LAYOUTS.get(layout, [0]))
        self._array: Array = np.zeros((int(height), int(width), channels), dtype)
        self._rate = 0.0  # Frames a second, of the video that it is a frame of.
        self.format: str = format
        self.timestamp = timestamp
        """In nanoseconds."""

    @classmethod
    def _around(cls, array: Array, format: str) -> "cudaImage":
        image = cls(1, 1, format)
        image._array = array
        return image

    @classmethod
    def _from_rgb(cls, pixels: Pixels, format: str) -> "cudaImage":
        image = cls._around(pixels, "rgb8")
        return image if format == "rgb8" else cls._around(image._converted(format), format)

    @property
    def width(self) -> int:
        return self.shape[1]

    @property
    def height(self) -> int:
        return self.shape[0]

    @property
    def channels(self) -> int:
        return self.shape[2]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def size(self) -> int:
        """In bytes."""
        return self._array.nbytes

    @property
    def ptr(self) -> int:
        return self._array.ctypes.data

    @property
    def __array_interface__(self) -> Mapping[str, Any]:
        return self._array.__array_interface__

    def __getitem__(self, index: Any) -> Any:
        """`image[y, x]` is a pixel's tuple, and `image[y, x, channel]` a number."""
        value = self._array[index].tolist()
        return tuple(value) if isinstance(value, list) else value

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[index] = value

    def __repr__(self) -> str:
        fields = ("size", "width", "height", "channels", "format", "mapped", "timestamp")
        lines = (f"   -- {name + ':':<10} {getattr(self, name)}" for name in fields)
        return "\n".join(["<cudaImage object>", *lines])

    def _converted(self, format: str) -> Array:
        """Its own array, if that has the format."""
        if format == self.format:
            return self._array
        (source, _), (target, dtype) = _parse(self.format), _parse(format)
        if source == target:
            return cast(self._array, dtype)
        # Each order is its own inverse.
        colours = self._array[..., _LAYOUTS.get(source, [0, 0, 0])]
        if target == "gray":
            return cast(colours[..., :3] @ np.array([[0.299], [0.587], [0.114]], np.float32), dtype)
        if colours.shape[2] < len(_LAYOUTS[target]):
            colours = np.pad(colours, [(0, 0), (0, 0), (0, 1)], constant_values=255)
        return np.ascontiguousarray(cast(colours[..., _LAYOUTS[target]], dtype))

    def _rgb(self) -> Pixels:
        return self._converted("rgb8")

    def _fill(self, pixels: Array) -> None:
        """Takes the colours of RGB pixels of its size, and keeps its alpha."""
        given = cudaImage._from_rgb(cast(pixels, np.dtype(np.uint8)), self.format)
        self._array[..., :3] = given._array[..., :3]

    def _in_own_format(self, color: Sequence[float]) -> Array:
        """The channels for red, green and blue, without an alpha."""
        pixel = cudaImage._around(np.array([[color[:3]]], np.float32), "rgb32f")
        return pixel._converted(self.format)[0, 0, :3]


def as_image(image: Any) -> cudaImage:
    """Where the originals take only a cudaImage, an RGB array does too."""
    if isinstance(image, cudaImage):
        return image
    if image is None:
        raise BadInputError("the image is None; skip what Capture gives after a timeout")
    return cudaImage._from_rgb(read_image(image), "rgb8")


def loadImage(filename: str | os.PathLike[str], format: str = "rgb8") -> cudaImage:
    """Reads a picture."""
    return cudaImage._from_rgb(read_image(filename), format)


def loadImageRGBA(filename: str | os.PathLike[str]) -> tuple[cudaImage, int, int]:
    """Reads a picture as rgba32f, and gives its width and height too."""
    image = loadImage(filename, "rgba32f")
    return image, image.width, image.height


def saveImage(
    filename: str | os.PathLike[str],
    image: cudaImage,
    quality: int = 95,
    *,
    overwrite: bool = False,
) -> None:
    """As `tercel.write_image`, but a PNG keeps the image's alpha. A JPEG's quality is always 92."""
    image = as_image(image)
    is_clear = image.channels == 4 and image._array[..., 3].min() < 255
    if is_clear and os.fspath(filename).lower().endswith(".png"):
        alpha = (image._array[..., 3] / 255).astype(np.float32)
        _core.save_cut_out(filename, image._rgb(), alpha, overwrite)
    else:
        write_image(filename, image._rgb(), overwrite=overwrite)


def saveImageRGBA(
    filename: str | os.PathLike[str], image: cudaImage, width: int = 0, height: int = 0
) -> None:
    """As `saveImage`."""
    saveImage(filename, image)


def cudaAllocMapped(
    *,
    width: float = 0,
    height: float = 0,
    format: str = "rgb8",
    timestamp: int = 0,
    like: cudaImage | None = None,
) -> cudaImage:
    """A black image."""
    return cudaImage(width, height, format, timestamp, like=like)


def cudaMemcpy(dst: cudaImage | None = None, src: cudaImage | None = None) -> cudaImage:
    """Copies `src` into `dst`, or one image alone into a new one."""
    source = as_image(src or dst)
    target = dst if dst and src else cudaImage(like=source)
    if (target.shape, target.format) != (source.shape, source.format):
        raise BadInputError(
            "the images differ in size or format; use cudaResize or cudaConvertColor"
        )
    target._array[...] = source._array
    target.timestamp, target._rate = source.timestamp, source._rate
    return target


def cudaDeviceSynchronize() -> None:
    """Has nothing to wait for: every function here is done when it returns."""


def cudaFromNumpy(array: Array, isBGR: bool = False, timestamp: int = 0) -> cudaImage:
    """A copy of an array of rows, columns and perhaps 1, 3 or 4 channels."""
    pixels = np.atleast_3d(array)
    colours = "bgr" if isBGR else "rgb"
    layout = {1: "gray", 3: colours, 4: colours + "a"}.get(pixels.shape[-1])
    if np.ndim(array) not in (2, 3) or layout is None:
        raise BadInputError(
            f"an array of {np.shape(array)} is not rows, columns and 1, 3 or 4 channels"
        )
    format = layout + ("8" if pixels.dtype == np.uint8 else "32f")
    image = cudaImage._around(np.array(pixels, _parse(format)[1], order="C"), format)
    image.timestamp = timestamp
    return image


def cudaToNumpy(image: cudaImage, width: int = 0, height: int = 0, depth: int = 0) -> Array:
    """An array that shares the image's memory."""
    return image._array.view()


def cudaConvertColor(input: cudaImage, output: cudaImage) -> None:
    """Copies an image into one of the same size and another format."""
    if input.shape[:2] != output.shape[:2]:
        raise BadInputError("the images differ in size; use cudaResize first")
    output._array[...] = input._converted(output.format)
