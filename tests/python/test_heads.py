"""Each family of detectors, on a model whose outputs encode the same two boxes.

The encoders here invert each family's published decoding. No flag is given, so the head and the
way the picture is fitted must both be recognised.
"""

import re

import numpy as np
import pytest
from pictures import Net, plain_picture, rows_detector

SIDE, CLASSES = 256, 7
PHOTO = (512, 384)
# Class, score, and centre and size in the network's pixels.
PLANTED = [(2, 0.9, (77.0, 100.0, 60.0, 44.0)), (5, 0.7, (170.0, 141.0, 90.0, 70.0))]
OBJECTNESS = 0.96

V3 = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]
V4 = [[12, 16, 19, 36, 40, 28], [36, 75, 76, 55, 72, 146], [142, 110, 192, 243, 459, 401]]
V3_TINY = [[10, 14, 23, 27, 37, 58], [81, 82, 135, 169, 344, 319]]
V2_TINY = [1.08, 1.19, 3.42, 4.41, 6.63, 11.38, 9.42, 5.11, 16.62, 10.52]
CELLS = sum((SIDE // stride) ** 2 for stride in (8, 16, 32))


def logit(p):
    return np.log(p / (1 - p))


def corners(box):
    x, y, w, h = box
    return np.array([x - w / 2, y - h / 2, x + w / 2, y + h / 2])


def anchor_maps(anchors, scales=(1, 1, 1), squared=False):
    """[1, rows, columns, 3, 5 + C] from the finest grid on, with a box in each of the last two."""
    strides = (8, 16, 32)[-len(anchors) :]
    maps = [np.full((1, SIDE // s, SIDE // s, 3, 5 + CLASSES), -12.0) for s in strides]
    for level, slot, (class_id, score, box) in zip((-2, -1), (1, 0), PLANTED, strict=True):
        cell, inside = np.divmod(np.array(box[:2]) / strides[level], 1)
        ratio = np.array(box[2:]) / anchors[level][2 * slot : 2 * slot + 2]
        values = maps[level][0, int(cell[1]), int(cell[0]), slot]
        values[:2] = logit((inside + (scales[level] - 1) / 2) / scales[level])
        values[2:4] = logit(np.sqrt(ratio) / 2) if squared else np.log(ratio)
        values[[4, 5 + class_id]] = logit(OBJECTNESS), logit(score / OBJECTNESS)
    return maps


def merged(maps, channels_last=False):
    """With anchors and values on one axis, and the coarsest first, as Darknet orders them."""
    flat = [m.reshape(*m.shape[:3], -1) for m in reversed(maps)]
    return flat if channels_last else [m.transpose(0, 3, 1, 2) for m in flat]


def rows_of(count, objectness=True, duplicate=True):
    """[1, count, 4 (+ 1) + C] of centres, sizes and probabilities."""
    rows = np.zeros((1, count, 4 + objectness + CLASSES))
    for row, (class_id, score, box) in zip((count - 3, 11), PLANTED, strict=True):
        rows[0, row, :4] = box
        rows[0, row, 4] = OBJECTNESS * objectness
        rows[0, row, 4 + objectness + class_id] = score / OBJECTNESS**objectness
    if duplicate:  # A weaker copy, which must be suppressed.
        rows[0, 5] = rows[0, 11] * 0.98
    return rows


def corner_rows(count):
    """Corners [1, count, 4] and probabilities [1, count, C], with the duplicate."""
    rows = rows_of(count, objectness=False)
    return np.apply_along_axis(corners, 2, rows[..., :4]), rows[..., 4:]


def numbered(net, arrays, after=None):
    return {f"out{i}": net.planted(array, after) for i, array in enumerate(arrays)}


def yolov3(net):
    return numbered(net, merged(anchor_maps(V3)))


def yolov3_tiny(net):
    return numbered(net, merged(anchor_maps(V3_TINY)))


def yolov3_nhwc(net):
    return numbered(net, merged(anchor_maps(V3), channels_last=True))


def yolov4(net):
    return numbered(net, merged(anchor_maps(V4, (1.2, 1.1, 1.05))), "Softplus")


def scaled_yolov4(net):
    raw = numbered(net, merged(anchor_maps(V4, (2, 2, 2), squared=True)))
    return {name: net("Sigmoid", value) for name, value in raw.items()}


def yolov3_decoded(net):
    ends = np.cumsum([3 * (SIDE // stride) ** 2 for stride in (8, 16)])
    parts = np.split(np.log(rows_of(3 * CELLS) + 1e-9), ends, axis=1)
    maps = [
        p.reshape(1, SIDE // s, SIDE // s, 3, -1) for p, s in zip(parts, (8, 16, 32), strict=True)
    ]
    return {name: net("Exp", value) for name, value in numbered(net, maps).items()}


def suppressed(net, boxes, scores):
    """Rows of image, class and box."""
    return net("NonMaxSuppression", boxes, scores, [20], [0.45], [0.25])


def yolov3_nms(net):
    net.add_input("image_shape", [1, 2], np.float32)
    boxes, scores = corner_rows(50)
    boxes = net("Mul", boxes[..., [1, 0, 3, 2]] / SIDE, net("Tile", "image_shape", [1, 2]))
    scores = net.planted(scores.transpose(0, 2, 1))
    return {"boxes": boxes, "scores": scores, "kept": (suppressed(net, boxes, scores), np.int64)}


def yolov5(net):
    return {"output0": net.planted(rows_of(3 * CELLS))}


def yolov5_raw(net):
    maps = anchor_maps(V3, (2, 2, 2), squared=True)
    return numbered(net, [m.transpose(0, 3, 1, 2, 4) for m in maps])


def yolov7_nms(net):
    boxes, scores = corner_rows(50)
    table = np.c_[np.zeros(50), boxes[0], scores[0].argmax(1), scores[0].max(1)]
    kept = suppressed(net, boxes, net.planted(scores.transpose(0, 2, 1)))
    return {"output": net("Gather", table, net("Gather", kept, 2, axis=1))}


def yolov7_plugin(net):
    rows = rows_of(50, objectness=False)
    inputs = net.planted(rows[..., :4]), net.planted(rows[..., 4:])
    settings = {"box_coding": 1, "score_threshold": 0.25, "iou_threshold": 0.45}
    count, boxes, scores, classes = net(
        "EfficientNMS_TRT", *inputs, outputs=4, domain="TRT", max_output_boxes=20, **settings
    )
    return {"n": (count, np.int32), "c": (classes, np.int32), "b": boxes, "s": scores}


def yolov8(net):
    return {"output0": net.planted(rows_of(CELLS, objectness=False).transpose(0, 2, 1))}


def yolov8_transposed(net):
    return {"output0": net.planted(rows_of(CELLS, objectness=False), "Softmax")}


def yolov8_raw(net):
    maps = [np.full((1, 64 + CLASSES, SIDE // s, SIDE // s), -20.0) for s in (8, 16, 32)]
    for level, stride, (class_id, score, box) in zip((0, 1), (8, 16), PLANTED, strict=True):
        cell = np.array(box[:2]) // stride
        values = maps[level][0, :, int(cell[1]), int(cell[0])]
        for side, distance in enumerate(abs(corners(box) / stride - np.tile(cell + 0.5, 2))):
            whole, part = divmod(distance, 1)
            values[16 * side + int(whole) + np.arange(2)] = np.log([1 - part, part + 1e-9])
        values[64 + class_id] = logit(score)
    return {
        f"out{i}": net("Concat", net.planted(m[:, :64]), net.planted(m[:, 64:]), axis=1)
        for i, m in enumerate(maps)
    }


def yolov10(net):
    rows = np.zeros((1, 300, 6))
    rows[0, :2] = [[*corners(box), score, class_id] for class_id, score, box in PLANTED]
    return {"output0": net.planted(rows)}


def yolo_rows(net):
    boxes, scores = corner_rows(CELLS)
    classes = net("Cast", net("ArgMax", net.planted(scores), axis=2), to=1)
    return {"output": net("Concat", boxes, scores.max(2, keepdims=True), classes, axis=2)}


def yolox(net):
    rows = rows_of(CELLS, duplicate=False)
    rows[0, CELLS - 3, :4] = encode_yolox(PLANTED[0][2], (5, 7), 32)
    rows[0, 11, :4] = encode_yolox(PLANTED[1][2], (11, 0), 8)
    return {"output": net.planted(rows)}


def encode_yolox(box, cell, stride):
    scaled = np.array(box) / stride
    return [*(scaled[:2] - cell), *np.log(scaled[2:])]


def yolox_decoded(net):
    return {"output": net("Exp", net.planted(np.log(rows_of(CELLS) + 1e-9)))}


def with_rest(scores, first):
    """Logits whose softmax gives `scores`, and what is left over to one more class."""
    rest = 1 - scores.sum(2, keepdims=True)
    return np.log(np.concatenate([rest, scores] if first else [scores, rest], 2) + 1e-9)


def ssd(net):
    boxes, scores = corner_rows(3000)
    probabilities = net("Softmax", net.planted(with_rest(scores, first=True)))
    return {"scores": probabilities, "boxes": net.planted(boxes / SIDE)}


def detectnet(net):
    coverage = np.zeros((1, CLASSES, SIDE // 16, SIDE // 16))
    distances = np.zeros((1, 4 * CLASSES, SIDE // 16, SIDE // 16))
    for class_id, score, box in PLANTED:
        for step, share in ((0, 1), (1, 0.9)):  # The next cell sees it too.
            x, y = int(box[0]) // 16 + step, int(box[1]) // 16
            coverage[0, class_id, y, x] = score * share
            reach = (corners(box) - np.tile([16 * x + 0.5, 16 * y + 0.5], 2)) * [-1, -1, 1, 1]
            distances[0, 4 * class_id : 4 * class_id + 4, y, x] = reach / 35
    return {"output_bbox": net.planted(distances), "output_cov": net.planted(coverage)}


def queries(count):
    rows = rows_of(count, objectness=False, duplicate=False)
    return rows[..., :4] / SIDE, rows[..., 4:]


def detr(net):
    boxes, scores = queries(100)
    return {"logits": net.planted(with_rest(scores, first=False)), "pred_boxes": net.planted(boxes)}


def rt_detr(net):
    boxes, scores = queries(300)
    return {"pred_logits": net.planted(logit(scores + 1e-9)), "pred_boxes": net.planted(boxes)}


def rt_detr_rows(net):
    return {"output0": net.planted(np.concatenate(queries(300), 2))}


def rt_detr_finished(net):
    net.add_input("orig_target_sizes", [1, 2], np.int64)
    boxes, scores = queries(300)
    sizes = net("Cast", net("Tile", "orig_target_sizes", [1, 2]), to=1)
    return {
        "labels": (net("Cast", net.planted(scores.argmax(2) * 1.0), to=7), np.int64),
        "boxes": net("Mul", np.apply_along_axis(corners, 2, boxes), sizes),
        "scores": net.planted(scores.max(2)),
    }


def best_rows(centred):
    """[1, 300, 6] of a box, a score and a class."""
    rows = np.zeros((1, 300, 6))
    rows[0, :2] = [
        [*(box if centred else corners(box)), p, class_id] for class_id, p, box in PLANTED
    ]
    return rows


def rt_detr_best(net):
    rows = best_rows(centred=True) / [SIDE, SIDE, SIDE, SIDE, 1, 1]
    sampled = net("GridSample", net.planted(np.zeros((1, 1, 1, 1))), np.zeros((1, 300, 1, 2)))
    scores = net("Add", net("Reshape", sampled, [-1, 300, 1]), rows[..., 4:5])
    net.opset = 16
    return {"output0": net("Concat", rows[..., :4], scores, rows[..., 5:], axis=2)}


def rf_detr(net):
    boxes, scores = queries(300)
    return {"dets": net.planted(boxes), "labels": net.planted(logit(scores + 1e-9))}


def binned_rows(strides, origin):
    """Probabilities [1, n, C] and logits [1, n, 32] for each stride."""
    scores = [np.zeros((1, (SIDE // s) ** 2, CLASSES)) for s in strides]
    bins = [np.full((1, (SIDE // s) ** 2, 32), -20.0) for s in strides]
    for level, (class_id, score, box) in enumerate(PLANTED):
        cell = np.array(box[:2]) // strides[level]
        row = int(cell[1] * SIDE // strides[level] + cell[0])
        scores[level][0, row, class_id] = score
        reach = abs(corners(box) / strides[level] - np.tile(cell + origin, 2))
        for side, (whole, part) in enumerate(zip(*np.divmod(reach, 1), strict=True)):
            bins[level][0, row, 8 * side + int(whole) + np.arange(2)] = np.log(
                [1 - part, part + 1e-9]
            )
    return scores, bins


def nanodet_plus(net):
    scores, bins = (np.concatenate(it, 1) for it in binned_rows((8, 16, 32, 64), 0))
    scores = net("Sigmoid", net.planted(logit(scores + 1e-9)))
    return {"output": net("Concat", scores, net.planted(bins), axis=2)}


def nanodet(net):
    scores, bins = binned_rows((8, 16, 32), 0.5)
    return numbered(net, [*bins[::-1], *scores])


def paddle_rows(net):
    net.add_input("scale_factor", [1, 2], np.float32)
    rows = best_rows(centred=False)[0, :3][:, [5, 4, 0, 1, 2, 3]]
    rows[2, :2] = -1, 1
    divisors = net("Concat", np.ones((1, 2)), "scale_factor", "scale_factor", axis=1)
    return {"rows": net("Div", net.planted(rows), divisors)}


def paddle_boxes(net):
    boxes, scores = corner_rows(CELLS)
    return numbered(net, [boxes, scores.transpose(0, 2, 1)])


def yolo_nas(net):
    return numbered(net, corner_rows(CELLS))


def yolo_nas_flat(net):
    rows = np.c_[np.zeros(3), best_rows(centred=False)[0, :3]]
    rows[2] = [0, 9, 9, 99, 99, 1, -1]
    return {"graph2_flat_predictions": net.planted(rows)}


def damo_yolo(net):
    return numbered(net, corner_rows(CELLS)[::-1])


def torchvision(net):
    rows = best_rows(centred=False)[0, :2]
    labels = net("Cast", net.planted(rows[:, 5]), to=7)
    return {"a": net.planted(rows[:, :4]), "b": (labels, np.int64), "c": net.planted(rows[:, 4])}


FAMILIES = [
    (rt_detr_best, "rt-detr-best", "stretch"),
    (rf_detr, "rf-detr", "stretch"),
    (nanodet_plus, "nanodet-plus", "stretch"),
    (nanodet, "nanodet", "stretch"),
    (paddle_boxes, "paddle-boxes", "stretch"),
    (paddle_rows, "paddle-rows", "stretch"),
    (yolo_nas, "yolo-nas", "letterbox"),
    (yolo_nas_flat, "yolo-nas-nms", "letterbox"),
    (damo_yolo, "damo-yolo", "stretch"),
    (torchvision, "torchvision", "stretch"),
    (yolov3, "yolov3", "stretch"),
    (yolov3_tiny, "yolov3", "stretch"),
    (yolov3_nhwc, "yolov3", "letterbox"),
    (yolov4, "yolov3", "stretch"),
    (scaled_yolov4, "scaled-yolov4", "stretch"),
    (yolov3_decoded, "yolov3-decoded", "letterbox"),
    (yolov3_nms, "yolov3-nms", "letterbox"),
    (yolov5, "yolov5", "letterbox"),
    (yolov5_raw, "yolov5-raw", "letterbox"),
    (yolov7_nms, "yolov7-nms", "letterbox"),
    (yolov7_plugin, "nms-plugin", "letterbox"),
    (yolov8, "yolov8", "letterbox"),
    (yolov8_transposed, "yolov8", "letterbox"),
    (yolov8_raw, "yolov8-raw", "letterbox"),
    (yolov10, "yolov10", "letterbox"),
    (yolo_rows, "yolo-rows", "letterbox"),
    (yolox, "yolox", "letterbox-top-left"),
    (yolox_decoded, "yolox", "letterbox-top-left"),
    (ssd, "ssd", "stretch"),
    (detectnet, "detectnet-v2", "stretch"),
    (detr, "detr", "stretch"),
    (rt_detr, "rt-detr", "stretch"),
    (rt_detr_rows, "rt-detr-rows", "stretch"),
    (rt_detr_finished, "rt-detr-finished", "stretch"),
]


def assert_planted(detections, fit):
    assert [found["class"] for found in detections] == [class_id for class_id, _, _ in PLANTED]
    scale = (2, 1.5) if fit == "stretch" else (2, 2)
    margin = (0, 32) if fit == "letterbox" else (0, 0)
    for found, (_, score, box) in zip(detections, PLANTED, strict=True):
        assert found["score"] == pytest.approx(score, abs=0.002)
        on_photo = (corners(box) - np.tile(margin, 2)) * np.tile(scale, 2)
        assert found["box"] == pytest.approx(on_photo, abs=0.5)


def model_of(family, folder, metadata=None):
    net = Net([1, SIDE, SIDE, 3] if family is yolov3_nhwc else [1, 3, SIDE, SIDE])
    return net.save(folder / "model.onnx", metadata, **family(net))


@pytest.fixture
def photo(tmp_path):
    return plain_picture(tmp_path / "photo.png", size=PHOTO)


@pytest.mark.parametrize(
    ("family", "head", "fit"), FAMILIES, ids=lambda it: getattr(it, "__name__", "")
)
def test_planted_boxes_are_found(tercel, photo, family, head, fit):
    model = model_of(family, tercel.folder)
    assert f": {head} detector" in tercel("detect", model, photo).stderr
    # Three pictures fill one batch and leave a place of the next empty.
    lines = tercel.json("detect", model, photo, photo, photo, "--batch", 2, "--precision", "fp32")
    assert len(lines) == 3
    for line in lines:
        assert_planted(line["detections"], fit)


@pytest.mark.parametrize("family", [yolov3_nms, yolov7_plugin, yolo_rows])
def test_other_classes_do_not_get_cocos_names(tercel, photo, family):
    [line] = tercel.json("detect", model_of(family, tercel.folder), photo)
    assert [found["label"] for found in line["detections"]] == ["2", "5"]


def test_head_and_anchors_can_be_named(tercel, photo):
    anchors = [[40, 40, 50, 50, 60, 60], [70, 70, 80, 80, 90, 90]]
    model = model_of(
        lambda net: numbered(net, merged(anchor_maps(anchors, (2, 2), squared=True))), tercel.folder
    )
    flags = ["--head", "yolov5-raw", "--anchors", ",".join(map(str, np.ravel(anchors)))]
    [line] = tercel.json("detect", model, photo, *flags)
    assert_planted(line["detections"], "letterbox")
    assert "cannot read outputs" in tercel.error("detect", model, photo, "--head", "ssd")
    assert "do not fit" in tercel.error("detect", model, photo, "--anchors", "1,2/3,4,5,6")
    assert "yolov8?" in tercel.error("detect", model, photo, "--head", "yolo8", status=2)


def test_a_pose_model_is_not_read_as_a_detector(tercel, photo):
    model = model_of(yolov8, tercel.folder, {"task": "pose"})
    assert "'pose'" in tercel.error("detect", model, photo)


def test_rf_detr_gets_imagenets_statistics(tercel, photo):
    assert "--mean 123.675," in tercel("detect", model_of(rf_detr, tercel.folder), photo).stderr


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ([10, 10, 90, 90, 739, 1], "a score of 739"),
        ([10, 10, 90, 90, 0.9, 0.5], "no whole number"),
        ([0.5, 0.5, 0.2, 0.2, 0.9, 1], "in 0..1"),
        ([0.5, 0.5, 3.1, 2.2, 0.9, 1], "in cells"),
        ([10, 10, 90, 90, 0.9, 2], "class 2 of 2"),
    ],
)
def test_results_that_the_head_cannot_give_are_refused(tercel, photo, row, complaint):
    model = rows_detector(tercel.folder / "model.onnx", [row], {"names": "{0: 'a', 1: 'b'}"})
    message = tercel.error("detect", model, photo)
    assert complaint in message and "read as yolov10" in message and "--head" in message


def test_too_few_anchors_do_not_make_up_classes(tercel, photo):
    model = model_of(yolov3_tiny, tercel.folder)
    message = tercel.error("detect", model, photo, "--anchors", "12,18,37,49")
    assert f"31 classes, not {CLASSES}" in message


def test_scores_that_a_quantiser_wiped_out_are_not_taken_for_an_empty_picture(tercel, photo):
    def quantised(net):
        grid = np.float32(2.5), np.uint8(0)
        steps = net("QuantizeLinear", yolov8(net)["output0"], *grid)
        return {"output0": net("DequantizeLinear", steps, *grid)}

    assert "steps of 2.5" in tercel.error("detect", model_of(quantised, tercel.folder), photo)


def test_the_wrong_command_names_the_right_one(tercel, photo):
    message = tercel.error("classify", model_of(yolov5, tercel.folder), photo)
    assert "detector" in message and "tercel detect" in message


def test_the_zoos_tiny_yolov2_runs_through_detectnet(tercel, tmp_path):
    grid = np.full((1, 5, 25, 13, 13), -12.0)
    # Only a model that is given pixels in 0..255 gets its objectness up to this.
    gain = np.zeros((1, 5, 25, 13, 13))
    gain[0, 1, 4, 6, 4] = (logit(0.8) + 12) / 128
    grid[0, 1, :4, 6, 4] = [0, 0, np.log(100 / 32 / V2_TINY[2]), np.log(120 / 32 / V2_TINY[3])]
    grid[0, 1, 5 + 11, 6, 4] = 12
    net = Net([1, 3, 416, 416], "image", opset=8)
    brightness = net("ReduceMax", net.input)
    output = net(
        "Add", net("Mul", brightness, gain.reshape(1, 125, 13, 13)), grid.reshape(1, 125, 13, 13)
    )
    model = net.save(tmp_path / "model.onnx", grid=output)
    photo = plain_picture(tmp_path / "photo.png", size=(832, 416))

    flags = [f"--model={model}", f"--device={tercel.device}", "--precision=fp32"]
    lines = tercel("detectnet", *flags, photo, tmp_path / "out.jpg").stdout.splitlines()
    assert lines[0] == "1 objects detected"
    assert re.fullmatch(
        r"detected obj 0  class #11 \(dog\)  confidence=0\.(7999|8000)\d\d", lines[1]
    )
    assert lines[2] == "bounding box 0  (188.00, 148.00)  (388.00, 268.00)  w=200.00  h=120.00"
    assert (tmp_path / "out.jpg").exists()


def test_detectnet_counts_an_ssds_background(tercel, photo):
    labels = tercel.folder / "labels.txt"
    labels.write_text("\n".join(["BACKGROUND", *"abcdefg"]))
    flags = [f"--model={model_of(ssd, tercel.folder)}", f"--labels={labels}", "--input_blob=images"]
    output = tercel("detectnet", *flags, "--output-cvg=scores", "--Output-BBox=boxes", photo).stdout
    assert re.findall(r"class #(\d) \((\w)\)", output) == [("6", "f"), ("3", "c")]
    assert "'scores', 'boxes'" in tercel.error("detectnet", *flags, "--output-cvg=coverage", photo)
    assert "--labels?" in tercel.error("detectnet", f"--label={labels}", photo, status=2)
