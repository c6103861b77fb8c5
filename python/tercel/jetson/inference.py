"""Stands in for `jetson_inference`. Both classes also take `tercel.Options` as keywords."""

from ._detectnet import Detection, detectNet
from ._imagenet import imageNet

__all__ = ["Detection", "detectNet", "imageNet"]
