"""A small network with the awkward parts of YOLOv7-tiny's export."""

import numpy as np
import onnx
from onnx import helper


def conv(s, x, channels, filters, size=1, stride=1, **attributes):
    weights = s.values(filters, channels, size, size) * (3 / (channels * size * size)) ** 0.5
    pads = [size // 2] * 4
    return s.Conv(x, weights, s.values(filters) / 4, strides=[stride] * 2, pads=pads, **attributes)


def yolov7_rows(s):
    """Gives 1x9600x7: boxes, objectness and two classes."""
    x = s.LeakyRelu(conv(s, s.input(s.values(1, 3, 80, 80)), 3, 8, 3, 2), alpha=0.1)
    pools = [s.MaxPool(x, kernel_shape=[k, k], pads=[k // 2] * 4) for k in (13, 9, 5)]
    x = s.LeakyRelu(conv(s, s.Concat(*pools, x, axis=1), 32, 8), alpha=0.1)
    rows = []
    for _ in range(2):
        y = s.Transpose(s.Reshape(conv(s, x, 8, 21), [1, 3, 7, 40, 40]), perm=[0, 1, 3, 4, 2])
        xy, wh, scores = s.Split(s.Sigmoid(y), [2, 2, 3], axis=4, outputs=3)
        xy = s.Add(s.Mul(xy, 4.0), 40 * s.values(1, 1, 40, 40, 2))
        wh = s.Mul(s.Pow(wh, 2.0), 20 + s.values(1, 3, 1, 1, 2))
        rows.append(s.Reshape(s.Concat(xy, wh, scores, axis=4), [1, -1, 7]))
    return s.Concat(*rows, axis=1)


def boxes_and_scores(s, rows):
    boxes, objectness, classes = (s.Slice(rows, [a], [b], [2]) for a, b in [(0, 4), (4, 5), (5, 7)])
    return boxes, s.Mul(objectness, classes)


def save_with_nms(s, path):
    outputs = s.EfficientNMS_TRT(
        *boxes_and_scores(s, yolov7_rows(s)), outputs=4, domain="TRT", plugin_version="1",
        score_threshold=0.25, iou_threshold=0.45, max_output_boxes=20, background_class=-1,
        score_activation=0, box_coding=1,
    )  # fmt: skip
    model = onnx.load(s.save(path, *outputs))
    model.opset_import.append(helper.make_opsetid("TRT", 1))
    for output, dtype in zip(model.graph.output, ["i4", "f4", "f4", "i4"], strict=True):
        output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    onnx.save(model, path)
    return path
