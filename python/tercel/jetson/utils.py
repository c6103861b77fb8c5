"""Stands in for `jetson_utils`. Images are in host memory, whatever their names say."""

from ._image import (
    cudaAllocMapped,
    cudaConvertColor,
    cudaDeviceSynchronize,
    cudaFromNumpy,
    cudaImage,
    cudaMemcpy,
    cudaToNumpy,
    loadImage,
    loadImageRGBA,
    saveImage,
    saveImageRGBA,
)
from ._log import Log
from ._operations import (
    cudaCrop,
    cudaDrawCircle,
    cudaDrawLine,
    cudaDrawRect,
    cudaFont,
    cudaNormalize,
    cudaOverlay,
    cudaResize,
)
from ._video import videoOutput, videoSource

__all__ = [
    "Log",
    "cudaAllocMapped",
    "cudaConvertColor",
    "cudaCrop",
    "cudaDeviceSynchronize",
    "cudaDrawCircle",
    "cudaDrawLine",
    "cudaDrawRect",
    "cudaFont",
    "cudaFromNumpy",
    "cudaImage",
    "cudaMemcpy",
    "cudaNormalize",
    "cudaOverlay",
    "cudaResize",
    "cudaToNumpy",
    "loadImage",
    "loadImageRGBA",
    "saveImage",
    "saveImageRGBA",
    "videoOutput",
    "videoSource",
]
