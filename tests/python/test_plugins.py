"""TensorRT's plugin nodes, against their definitions written out in NumPy."""

import numpy as np
import pytest
from onnx_models import Sketch, assert_same

BATCH, BOXES, CLASSES, KEPT = 2, 40, 3, 30


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def corners(boxes):
    return np.concatenate([boxes[..., :2] + sign * boxes[..., 2:] / 2 for sign in (-1, 1)], -1)


def overlap(a, b, bias):
    shared = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    both = np.prod(shared + bias) if (shared >= 0).all() else 0
    return both / (np.prod(a[2:] - a[:2] + bias) + np.prod(b[2:] - b[:2] + bias) - both)


def suppress(boxes, scores, *, unused=0, background=-1, per_class=BOXES, agnostic=False, bias=0):
    """Gives counts, boxes, scores and classes, for a threshold of 0.6 and an overlap of 0.3."""
    boxes = np.broadcast_to(boxes, (BATCH, BOXES, CLASSES, 4))
    counts = np.zeros(BATCH, np.int32)
    rows = np.tile(np.float32([0, 0, 0, 0, 0, unused]), (BATCH, KEPT, 1))
    for image in range(BATCH):
        candidates = [
            [*boxes[image, n, c], scores[image, n, c], c]
            for c in set(range(CLASSES)) - {background}
            for n in np.argsort(-scores[image, :, c])[:per_class]
            if scores[image, n, c] > 0.6
        ]
        for row in sorted(np.float32(candidates), key=lambda row: -row[4]):
            rivals = [r for r in rows[image, : counts[image]] if agnostic or r[5] == row[5]]
            if counts[image] < KEPT and all(overlap(r[:4], row[:4], bias) < 0.3 for r in rivals):
                rows[image, counts[image]] = row
                counts[image] += 1
    return counts, rows[..., :4], rows[..., 4], rows[..., 5]


def centred_boxes(s, *shape):
    return np.concatenate([s.values(*shape, 2) / 2 + 0.5, s.values(*shape, 2) / 8 + 0.4], -1)


def check(tercel, s, outputs, expected):
    path = s.save(tercel.folder / "model.onnx", *outputs)
    assert_same(tercel.run(path, s.feeds, "--strict"), dict(zip(outputs, expected, strict=True)))


@pytest.mark.parametrize("agnostic", [0, 1])
def test_efficient_nms_with_anchors_and_logits(tercel, agnostic):
    s = Sketch()
    offsets, logits = s.values(BATCH, BOXES, 4) / 4, 3 * s.values(BATCH, BOXES, CLASSES)
    anchors = centred_boxes(s, 1, BOXES)
    outputs = s.EfficientNMS_TRT(
        s.input(offsets), s.input(logits), anchors, outputs=4, domain="TRT", plugin_version="1",
        score_threshold=0.6, iou_threshold=0.3, max_output_boxes=[KEPT], background_class=[1],
        score_activation=1, box_coding=1, class_agnostic=agnostic,
    )  # fmt: skip
    centres = anchors[..., :2] + offsets[..., :2] * anchors[..., 2:]
    boxes = corners(np.concatenate([centres, anchors[..., 2:] * np.exp(offsets[..., 2:])], -1))
    counts, *rest, classes = suppress(
        boxes[:, :, None], sigmoid(logits), background=1, agnostic=agnostic
    )
    check(tercel, s, outputs, [counts[:, None], *rest, classes.astype(np.int32)])


def test_batched_nms_with_boxes_in_pixels_for_each_class(tercel):
    s = Sketch()
    boxes = 10 * corners(centred_boxes(s, BATCH, BOXES, CLASSES))
    scores = s.values(BATCH, BOXES, CLASSES)
    outputs = s.BatchedNMS_TRT(
        s.input(boxes), s.input(scores), outputs=4, shareLocation=0, backgroundLabelId=-1,
        numClasses=CLASSES, topK=5, keepTopK=KEPT, scoreThreshold=0.6, iouThreshold=0.3,
        isNormalized=0, clipBoxes=0,
    )  # fmt: skip
    check(tercel, s, outputs, suppress(boxes, scores, unused=-1, per_class=5, bias=1))


@pytest.mark.parametrize("coding", range(4))
def test_ssd_output_layer(tercel, coding):
    s = Sketch()
    offsets, scores = s.values(BATCH, BOXES, 4), s.values(BATCH, BOXES, CLASSES)
    priors, variances = (
        centred_boxes(s, BOXES),
        np.tile(np.float32([0.1, 0.05, 0.1, 0.15]), (BOXES, 1)),
    )
    outputs = s.NMS_TRT(
        s.input(scores.reshape(BATCH, -1, 1, 1)),
        np.stack([corners(priors), variances]).reshape(1, 2, -1, 1),
        s.input(offsets.reshape(BATCH, -1, 1, 1)),
        outputs=2, inputOrder=[2, 0, 1], shareLocation=1, varianceEncodedInTarget=0,
        backgroundLabelId=0, numClasses=CLASSES, topK=BOXES, keepTopK=KEPT,
        confidenceThreshold=0.6, nmsThreshold=0.3, isNormalized=1, codeType=coding,
    )  # fmt: skip
    t = variances * (offsets[..., [1, 0, 3, 2]] if coding == 3 else offsets)
    sizes = priors[:, 2:]
    if coding in (1, 3):
        centres = priors[:, :2] + t[..., :2] * sizes
        boxes = corners(np.concatenate([centres, sizes * np.exp(t[..., 2:])], -1))
    else:
        boxes = corners(priors) + t * (np.tile(sizes, 2) if coding == 2 else 1)
    counts, boxes, scores, classes = suppress(boxes[:, :, None], scores, unused=-1, background=0)
    images = np.indices(scores.shape, np.float32)[0]
    table = np.concatenate([np.stack([images, classes, scores], -1), boxes.clip(0, 1)], -1)
    check(tercel, s, outputs, [table[:, None], counts.reshape(-1, 1, 1, 1)])


def test_region_and_reorg(tercel):
    s = Sketch()
    x = s.values(BATCH, 16, 4, 6)
    name = s.input(x)
    outputs = [s.Region_TRT(name, num=2, coords=4, classes=3), s.Reorg_TRT(name, stride=2)]
    region = x.reshape(BATCH, 2, 8, 4, 6).copy()
    region[:, :, [0, 1, 4]] = sigmoid(region[:, :, [0, 1, 4]])
    region[:, :, 5:] = np.exp(region[:, :, 5:]) / np.exp(region[:, :, 5:]).sum(2, keepdims=True)
    reorg = [image.reshape(4, 4, 2, 6, 2).transpose(2, 4, 0, 1, 3) for image in x]
    check(tercel, s, outputs, [region.reshape(x.shape), np.reshape(reorg, (BATCH, 64, 2, 3))])
