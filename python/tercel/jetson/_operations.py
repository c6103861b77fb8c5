"""Resizing, cropping and drawing, on the CPU."""

import math
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._arrays import Array
from .._errors import BadInputError
from ._image import cast, cudaImage

Color = Sequence[float]
Point = Sequence[float]


def _resampled(values: Array, axis: int, size: int, filter: str) -> Array:
    step = values.shape[axis] / size
    if filter == "point":
        return np.asarray(values.take(np.arange(size) * values.shape[axis] // size, axis))
    positions = ((np.arange(size) + 0.5) * step - 0.5).clip(0, values.shape[axis] - 1)
    below = positions.astype(int)
    share = (positions - below).astype(np.float32).reshape([-1] + [1] * (2 - axis))
    above = values.take(below + 1, axis, mode="clip")
    return np.asarray(values.take(below, axis) * (1 - share) + above * share)


def resized(values: Array, width: int, height: int, filter: str) -> Array:
    """Of rows, columns and channels. `filter` is "point" or "linear"."""
    if filter not in ("point", "linear"):
        raise BadInputError(f"the filter '{filter}' is not 'point' or 'linear'")
    if values.shape[:2] == (height, width):
        return values
    return _resampled(_resampled(values, 0, height, filter), 1, width, filter)


def cudaResize(input: cudaImage, output: cudaImage, filter: str = "point") -> None:
    """Stretches an image to fill another. `filter` is "point" or "linear"."""
    pixels = resized(input._converted(output.format), output.width, output.height, filter)
    output._array[...] = cast(pixels, output._array.dtype)


def cudaCrop(input: cudaImage, output: cudaImage, roi: Sequence[float]) -> None:
    """Copies the region of left, top, right and bottom into an image of its size."""
    left, top = int(roi[0]), int(roi[1])
    # Scripts truncate either the corners or the size.
    fits = max(abs(roi[2] - roi[0] - output.width), abs(roi[3] - roi[1] - output.height)) < 1
    region = input._converted(output.format)[top : top + output.height, left : left + output.width]
    if min(left, top) < 0 or not fits or region.shape != output.shape:
        raise BadInputError(
            f"the region {tuple(roi)} must lie within {input.width}x{input.height}, and be of the "
            f"output's size, {output.width}x{output.height}"
        )
    output._array[...] = region


def cudaNormalize(
    input: cudaImage, inputRange: Sequence[float], output: cudaImage, outputRange: Sequence[float]
) -> None:
    """Maps values from one range onto another."""
    scale = (outputRange[1] - outputRange[0]) / (inputRange[1] - inputRange[0])
    values = (input._array.astype(np.float32) - inputRange[0]) * scale + outputRange[0]
    output._array[...] = cast(values, output._array.dtype)


def _blend(image: cudaImage, x: int, y: int, colours: Array, opacity: Array) -> None:
    """Lays `colours` over the image from (x, y), with an opacity in 0..1 for each pixel."""
    left, top = max(x, 0), max(y, 0)
    right = min(x + opacity.shape[1], image.width)
    bottom = min(y + opacity.shape[0], image.height)
    if left >= right or top >= bottom:
        return
    target = image._array[top:bottom, left:right, :3]
    part = np.s_[top - y : bottom - y, left - x : right - x]
    colours = np.broadcast_to(colours, (*opacity.shape, target.shape[2]))[part]
    change = (colours.astype(np.float32) - target) * opacity[part][..., np.newaxis]
    target[...] = cast(target + change, target.dtype)


def _paint(image: cudaImage, x: int, y: int, coverage: Array, color: Color) -> None:
    alpha = color[3] / 255 if len(color) > 3 else 1.0
    if alpha > 0:
        _blend(image, x, y, image._in_own_format(color), coverage.astype(np.float32) * alpha)


def _grid(image: cudaImage, box: Sequence[float], margin: float) -> tuple[int, int, Array, Array]:
    """The corner, and the rows and columns, of the image's pixels within `margin` of a box."""
    left, right = sorted(box[0::2])
    top, bottom = sorted(box[1::2])
    x, y = max(0, math.floor(left - margin)), max(0, math.floor(top - margin))
    columns = np.arange(x, min(image.width, math.ceil(right + margin) + 1))
    rows = np.arange(y, min(image.height, math.ceil(bottom + margin) + 1))
    return x, y, rows[:, np.newaxis], columns


def cudaOverlay(input: cudaImage, output: cudaImage, x: float = 0, y: float = 0) -> None:
    """Lays an image over another, as far as its alpha says."""
    opacity = input._array[..., 3] / 255 if input.channels == 4 else np.ones(input.shape[:2])
    _blend(output, int(x), int(y), input._converted(output.format)[..., :3], opacity)
    if output.channels == 4:
        rows = slice(max(int(y), 0), max(int(y) + input.height, 0))
        output._array[rows, max(int(x), 0) : max(int(x) + input.width, 0), 3] = 255


def cudaDrawCircle(input: cudaImage, center: Point, radius: float, color: Color) -> None:
    """Fills a circle. A colour is red, green, blue and perhaps alpha, in 0..255."""
    x, y, rows, columns = _grid(input, [*center, *center], radius)
    _paint(input, x, y, np.hypot(columns - center[0], rows - center[1]) <= radius, color)


def cudaDrawLine(input: cudaImage, a: Point, b: Point, color: Color, line_width: float = 1) -> None:
    """Draws from `a` to `b`."""
    x, y, rows, columns = _grid(input, [*a, *b], line_width)
    across, down = b[0] - a[0], b[1] - a[1]
    columns, rows = columns - a[0], rows - a[1]
    along = ((columns * across + rows * down) / (across**2 + down**2 or 1)).clip(0, 1)
    distance = np.hypot(columns - along * across, rows - along * down)
    _paint(input, x, y, distance <= line_width / 2, color)


def cudaDrawRect(
    input: cudaImage,
    rect: Sequence[float],
    color: Color = (0, 0, 0, 0),
    line_color: Color = (0, 0, 0, 0),
    line_width: float = 1,
) -> None:
    """Fills and outlines the rectangle of left, top, right and bottom."""
    x, y, rows, columns = _grid(input, rect, line_width)
    (left, right), (top, bottom) = sorted(rect[0::2]), sorted(rect[1::2])

    def within(margin: float) -> Array:
        is_across = (left - margin <= columns) & (columns < right + margin)
        return is_across & (top - margin <= rows) & (rows < bottom + margin)

    _paint(input, x, y, within(0), color)
    _paint(input, x, y, within(line_width / 2) & ~within(-line_width / 2), line_color)


class cudaFont:
    """Writes on images, always in DejaVu Sans. `size` is the letters' height in pixels."""

    Black = (0, 0, 0)
    White = (255, 255, 255)
    Gray = (128, 128, 128)
    Brown = (165, 42, 42)
    Tan = (210, 180, 140)
    Red = (255, 0, 0)
    Green = (0, 200, 128)
    Blue = (0, 0, 255)
    Cyan = (0, 255, 255)
    Lime = (0, 255, 0)
    Yellow = (255, 255, 0)
    Orange = (255, 165, 0)
    Purple = (128, 0, 128)
    Magenta = (255, 0, 255)
    # Backgrounds that darken by so many percent.
    Gray10, Gray20, Gray30, Gray40, Gray50, Gray60, Gray70, Gray80, Gray90 = (
        (0, 0, 0, 25.5 * tenths) for tenths in range(1, 10)
    )

    def __init__(self, font: str | None = None, size: float = 32) -> None:
        if not 1 <= size <= 1000:
            raise BadInputError(f"a font's size is from 1 to 1000 pixels, not {size}")
        self._size = int(size)

    def GetSize(self) -> int:
        return self._size

    def OverlayText(
        self,
        image: cudaImage,
        width: int = 0,
        height: int = 0,
        text: str = "",
        x: int = 0,
        y: int = 0,
        color: Color = Black,
        background: Color = (0, 0, 0, 0),
    ) -> None:
        """Writes one line with its top left corner at (x, y)."""
        coverage = _core.render_text(text, self._size)[..., 0] / 255
        _paint(image, int(x), int(y), np.ones_like(coverage), background)
        _paint(image, int(x), int(y), coverage, color)
