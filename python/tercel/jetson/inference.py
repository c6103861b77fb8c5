"""Stands in for `jetson_inference`. All the networks also take `tercel.Options` as keywords."""

from ._detectnet import Detection, detectNet
from ._imagenet import imageNet
from ._maps import backgroundNet, depthNet, segNet
from ._posenet import poseNet

__all__ = ["Detection", "backgroundNet", "depthNet", "detectNet", "imageNet", "poseNet", "segNet"]
