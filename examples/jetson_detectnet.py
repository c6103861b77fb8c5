"""A script for jetson-inference, with other imports.

python jetson_detectnet.py --network=yolov8n.onnx /dev/video0 out.mp4
"""

import argparse
import sys

from tercel.jetson.inference import detectNet
from tercel.jetson.utils import videoOutput, videoSource

parser = argparse.ArgumentParser(epilog=detectNet.Usage() + videoSource.Usage())
parser.add_argument("input")
parser.add_argument("output", nargs="?", default="")
parser.add_argument("--network", default="ssd-mobilenet-v2")
args, _ = parser.parse_known_args()

net = detectNet(args.network, sys.argv, threshold=0.5)
camera = videoSource(args.input, argv=sys.argv)
display = videoOutput(args.output, argv=sys.argv)

while camera.IsStreaming() and display.IsStreaming():
    image = camera.Capture()
    if image is None:
        continue
    detections = net.Detect(image)
    print([net.GetClassDesc(detection.ClassID) for detection in detections])
    display.Render(image)
    display.SetStatus(f"{net.GetNetworkFPS():.0f} FPS")
