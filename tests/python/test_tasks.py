"""Each family beyond boxes, on a model whose outputs encode known results.

The encoders invert each family's published decoding. No flag is given unless a test is about one.
"""

import cv2
import numpy as np
import pytest
from pictures import Net, mask_of, plain_picture
from PIL import Image

SIDE = 128
PHOTO = (256, 192)
CELLS = sum((SIDE // stride) ** 2 for stride in (8, 16, 32))
# In the network's pixels.
BOX = np.array([36.0, 28.0, 92.0, 84.0])
CENTRED = np.r_[(BOX[:2] + BOX[2:]) / 2, BOX[2:] - BOX[:2]]
POINTS = np.random.default_rng(1).uniform(40, 80, (18, 2))
STRETCH, LETTERBOX, TOP_LEFT = ((2, 1.5), 0), ((2, 2), (0, 16)), ((2, 2), 0)


def on_photo(points, fit):
    scale, margin = fit
    return (np.reshape(points, (-1, 2)) - margin) * scale


def logit(p):
    return np.log(p / (1 - p))


@pytest.fixture
def predict(tercel):
    """What `family` gives for a photo, twice in one batch so that both must agree."""

    def run(family, *flags, shape=(1, 3, SIDE, SIDE), metadata=None, fails=False):
        net = Net(list(shape))
        model = net.save(tercel.folder / "model.onnx", metadata, **family(net))
        photo = plain_picture(tercel.folder / "photo.png", size=PHOTO)
        if fails:
            return tercel.error("predict", model, photo, *flags)
        first, second = tercel.json(
            "predict", model, photo, photo, "--batch", 2, "--precision", "fp32", *flags
        )
        assert first | {"map": ""} == second | {"map": ""}
        return first

    return run


def joined(net, *parts, axis=1):
    return net("Concat", *(net.planted(part) for part in parts), axis=axis)


def columns(values, count=CELLS, at=77):
    """[1, len(values), count], zero but for one candidate."""
    table = np.zeros((1, len(values), count))
    table[0, :, at] = values
    return table


def rows(values, count):
    return columns(values, count, count // 2).transpose(0, 2, 1)


# Keypoints.

SCORED = np.c_[POINTS[:17], np.full(17, 0.8)]


def yolo_pose(net):
    return {"output0": joined(net, columns(CENTRED), columns([0.9]), columns(SCORED.ravel()))}


def yolo_pose_finished(net):
    return {"output0": net.planted(rows([*BOX, 0.9, 0, *SCORED.ravel()], 300))}


def yolo_pose_raw(net):
    outputs = {}
    for stride in (8, 16, 32):
        bins, score, points = (
            np.full((1, n, SIDE // stride, SIDE // stride), -20.0) for n in (64, 1, 51)
        )
        if stride == 8:  # The cell in column 7 and row 6, whose middle is at (60, 52).
            bins[0, 16 * np.arange(4) + [3, 3, 4, 4], 6, 7] = 0
            score[0, 0, 6, 7] = logit(0.9)
            points[0, :, 6, 7] = np.c_[(POINTS[:17] / 8 - (7, 6)) / 2, logit(SCORED[:, 2])].ravel()
        outputs[f"p{stride}"] = joined(net, bins, score, points)
    return outputs


def rtmo(net):
    return {
        "dets": net.planted(rows([*BOX, 0.9], 10)),
        "keypoints": net.planted(rows(SCORED.ravel(), 10).reshape(1, 10, 17, 3)),
    }


def movenet_multi(net):
    points = SCORED[:, [1, 0, 2]] / [SIDE, SIDE, 1]
    return {"output_0": net.planted(rows([*points.ravel(), *BOX[[1, 0, 3, 2]] / SIDE, 0.9], 6))}


def by_stride(net, values, anchors):
    """An output for each stride and each of `values`, which go to the cell (4, 3) of stride 16."""
    outputs = {}
    for value in values:
        for stride in (32, 8, 16):
            table = np.zeros((1, anchors * (SIDE // stride) ** 2, len(value)))
            table[0, anchors * (3 * 8 + 4) if stride == 16 else []] = value
            outputs[f"out{len(outputs)}"] = net.planted(table)
    return outputs


def scrfd(net):
    distances = abs(BOX / 16 - [4, 3, 4, 3])
    return by_stride(net, [[0.9], distances, (POINTS[:5] / 16 - (4, 3)).ravel()], anchors=2)


def yunet(net):
    box = [*CENTRED[:2] / 16 - (4, 3), *np.log(CENTRED[2:] / 16)]
    return by_stride(net, [[1.0], [0.81], box, (POINTS[:5] / 16 - (4, 3)).ravel()], anchors=1)


def retinaface(net):
    at, centre, side = 2 * 256 + 2 * (3 * 8 + 4) + 1, np.array([72, 56]), 128
    box = [*(CENTRED[:2] - centre) / side / 0.1, *np.log(CENTRED[2:] / side) / 0.2]
    values = {"loc": box, "landmarks": ((POINTS[:5] - centre) / side / 0.1).ravel()}
    tables = {name: columns(it, 2 * CELLS, at) for name, it in values.items()}
    tables["conf"] = columns([0, 9 + logit(0.9)], 2 * CELLS, at) - [[0], [9]]
    return {name: net.planted(table.transpose(0, 2, 1)) for name, table in tables.items()}


@pytest.mark.parametrize(
    ("family", "task", "count", "fit"),
    [
        (yolo_pose, "pose", 17, LETTERBOX),
        (yolo_pose_finished, "pose", 17, LETTERBOX),
        (yolo_pose_raw, "pose", 17, LETTERBOX),
        (rtmo, "pose", 17, TOP_LEFT),
        (movenet_multi, "pose", 17, LETTERBOX),
        (scrfd, "face", 5, TOP_LEFT),
        (yunet, "face", 5, TOP_LEFT),
        (retinaface, "face", 5, TOP_LEFT),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_objects_with_keypoints(predict, family, task, count, fit):
    line = predict(family, metadata={"task": "pose"} if family is yolo_pose_finished else None)
    [found] = line["detections"]
    assert (line["task"], found["label"]) == (task, "person" if task == "pose" else "face")
    assert found["score"] == pytest.approx(0.9, abs=0.002)
    assert found["box"] == pytest.approx(on_photo(BOX, fit).ravel(), abs=0.1)
    keypoints = np.array(found["keypoints"])
    np.testing.assert_allclose(keypoints[:, :2], on_photo(POINTS[:count], fit), atol=0.1)
    np.testing.assert_allclose(keypoints[:, 2], 0.8 if task == "pose" else 1, atol=0.002)


def test_the_graph_tells_52_classes_from_a_pose(predict):
    scores = columns(0.9 * (np.arange(52) == 30))
    line = predict(lambda net: {"output0": joined(net, columns(CENTRED), scores)})
    assert (line["task"], line["detections"][0]["class"]) == ("detect", 30)
    message = predict(
        lambda net: {"output0": net.planted(np.concatenate([columns(CENTRED), scores], 1))},
        fails=True,
    )
    assert "--task detect or --task pose" in message


def bumps(points, height, width, sigma=2.0):
    y, x = np.mgrid[:height, :width]
    return np.array([[np.exp(-((x - a) ** 2 + (y - b) ** 2) / 2 / sigma**2) for a, b in points]])


def heat_maps(net):
    return {"output": net.planted(bumps(POINTS[:17] / 4, 32, 24))}


def vitpose(net):
    net.pixels = net("Conv", net.pixels, np.zeros((3, 3, 16, 16)), strides=[16, 16])
    return {"heatmaps": net.planted(bumps(POINTS[:17] * (23 / 96, 31 / 128), 32, 24))}


def simcc(net):
    scores = [
        np.exp(-abs(np.arange(2 * n) - 2 * POINTS[:17, [i]])) for i, n in enumerate((96, 128))
    ]
    return {"y": net.planted(scores[1][None]), "x": net.planted(scores[0][None])}


@pytest.mark.parametrize(("family", "error"), [(heat_maps, 1), (vitpose, 0.1), (simcc, 0.25)])
def test_the_pose_of_one_person(predict, family, error):
    [found] = predict(family, shape=(1, 3, 128, 96))["detections"]
    scale = 1.25 * PHOTO[0] / 96
    wanted = (POINTS[:17] - (48, 64)) * scale + np.divide(PHOTO, 2)
    np.testing.assert_allclose(
        np.array(found["keypoints"])[:, :2], wanted, atol=error * scale + 0.01
    )


def test_movenet(predict):
    values = (SCORED[:, [1, 0, 2]] / [SIDE, SIDE, 1]).reshape(1, 1, 17, 3)
    [found] = predict(lambda net: {"out": net.planted(values)}, shape=(1, SIDE, SIDE, 3))[
        "detections"
    ]
    wanted = on_photo(POINTS[:17], LETTERBOX)
    np.testing.assert_allclose(np.array(found["keypoints"])[:, :2], wanted, atol=0.1)


def test_part_affinity_fields_keep_two_people_apart(predict):
    # Each has a left shoulder, elbow and wrist. Their elbows are nearer to the other's shoulder.
    arms = np.array([[(6, 4), (20, 14), (20, 26)], [(22, 4), (8, 14), (8, 26)]])
    heat, fields = np.zeros((1, 18, 32, 32)), np.zeros((1, 42, 32, 32))
    for arm in arms:
        heat[:, [5, 7, 9]] += 0.9 * bumps(arm, 32, 32, sigma=1)
        for link, (start, end) in ((5, arm[:2]), (7, arm[1:])):
            for x, y in np.linspace(start + 0.5, end + 0.5, 99).astype(int):
                way = (end - start)[::-1] / np.linalg.norm(end - start)
                fields[0, 2 * link : 2 * link + 2, y, x] = way
    people = predict(lambda net: {"cmap": net.planted(heat), "paf": net.planted(fields)})
    found = sorted(it["keypoints"] for it in people["detections"])
    for keypoints, arm in zip(np.array(found), arms, strict=True):
        assert list(np.flatnonzero(keypoints[:, 2])) == [5, 7, 9]
        np.testing.assert_allclose(
            keypoints[[5, 7, 9], :2], on_photo(4 * arm + 2, STRETCH), atol=0.1
        )


# Turned boxes.


def test_turned_boxes_are_suppressed_by_their_own_overlap(predict):
    # The first two cross, and have the same upright bounds. The third repeats the first.
    table = sum(
        columns([64, 64, 80, 10, score, angle], at=at)
        for at, (score, angle) in enumerate([(0.9, np.pi / 4), (0.8, -np.pi / 4), (0.7, 0.8)])
    )

    def family(net):
        nothing = net("Mul", net("Cos", net.planted(table[:, 5:])), np.zeros(1))
        return {"output0": net("Add", net.planted(table), nothing)}

    line = predict(family)
    assert [it["score"] for it in line["detections"]] == pytest.approx([0.9, 0.8])
    along, across = np.array([40, 40]) / np.sqrt(2), np.array([-5, 5]) / np.sqrt(2)
    corners = [64 + a * along + b * across for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
    wanted = on_photo(corners, LETTERBOX)
    np.testing.assert_allclose(line["detections"][0]["corners"], wanted, atol=0.02)
    assert line["detections"][0]["box"] == pytest.approx([*wanted.min(0), *wanted.max(0)], abs=0.02)


# Masks and maps.


def smooth_noise(*shape, seed=0):
    coarse = np.random.default_rng(seed).normal(size=(int(np.prod(shape[:-2])), 7, 7))
    return np.reshape(
        [cv2.resize(it, shape[:-3:-1], interpolation=cv2.INTER_CUBIC) for it in coarse], shape
    )


def in_box(mask, box):
    y, x = np.mgrid[: mask.shape[0], : mask.shape[1]]
    return mask & (x >= box[0]) & (x < box[2]) & (y >= box[1]) & (y < box[3])


def assert_same_mask(found, wanted):
    assert wanted.any() and (mask_of(found) != wanted).sum() <= 2


@pytest.mark.parametrize("layout", ["columns", "finished", "yolov5"])
def test_masks_are_mixed_from_prototypes(predict, layout):
    # More objects than the device mixes, each of its own class. The last fills the photo.
    count = 20
    prototypes = smooth_noise(1, 32, 32, 32)
    weights = np.random.default_rng(2).normal(size=(count, 32))
    boxes = np.r_[BOX + np.linspace(-9, 9, count - 1)[:, None], [[0, 0, SIDE, SIDE]]]
    scores = np.linspace(0.9, 0.5, count)
    centred = np.c_[(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]]
    if layout == "yolov5":
        table = np.zeros((1, 3 * CELLS, 5 + count + 32))
        table[0, :count] = np.c_[centred, scores, np.eye(count), weights]
    elif layout == "finished":
        table = np.zeros((1, 300, 38))
        table[0, :count] = np.c_[boxes, scores, np.arange(count), weights]
    else:
        table = np.zeros((1, 4 + count + 32, CELLS))
        table[0, :, 100 : 100 - count : -1] = np.c_[centred, np.diag(scores), weights].T
    line = predict(lambda net: {"output0": net.planted(table), "output1": net.planted(prototypes)})
    assert line["task"] == "instance-segment"
    for found, row, score in zip(line["detections"], weights, scores, strict=True):
        plane = np.tensordot(row, prototypes[0], 1)[4:28]
        if layout == "yolov5":  # It resizes probabilities, and its successors logits.
            plane = 1 / (1 + np.exp(-score * plane)) - 0.5
        assert_same_mask(found, in_box(cv2.resize(plane, PHOTO) > 0, found["box"]))


def test_a_querys_mask_is_not_cut_to_its_box(predict):
    planes = smooth_noise(1, 10, 32, 32)
    outputs = {"dets": rows(CENTRED / SIDE, 10), "labels": rows([0, 12], 10) - 9, "masks": planes}
    [found] = predict(lambda net: {k: net.planted(v) for k, v in outputs.items()})["detections"]
    assert_same_mask(found, cv2.resize(planes[0, 5], PHOTO) > 0)


def test_a_mask_that_covers_only_its_box(predict):
    plane = 0.5 + smooth_noise(14, 14)
    table = rows([*BOX, 0.9, 3, *plane.ravel()], 10)
    line = predict(lambda net: {"output": net.planted(table)}, "--head", "box-masks")
    wanted = np.zeros(PHOTO[::-1], bool)
    wanted[24:136, 72:184] = cv2.resize(plane, (112, 112)) > 0.5
    assert_same_mask(line["detections"][0], wanted)


@pytest.mark.parametrize("channels_last", [False, True])
def test_logits_are_resized_before_the_best_is_taken(predict, tmp_path, channels_last):
    logits = smooth_noise(1, 9, 16, 16)
    order = (0, 2, 3, 1) if channels_last else (0, 1, 2, 3)
    shape = np.array([1, 3, SIDE, SIDE])[list(order)].tolist()
    line = predict(
        lambda net: {"y": net.planted(logits.transpose(order))},
        "--maps",
        tmp_path / "maps",
        shape=shape,
    )
    wanted = cv2.resize(logits[0].transpose(1, 2, 0), PHOTO).argmax(2)
    assert line["task"] == "segment" and (np.load(line["map"]) != wanted).sum() <= 2
    shares = {str(i): n / wanted.size for i, n in enumerate(np.bincount(wanted.ravel())) if n}
    assert line["shares"] == pytest.approx(shares, abs=1e-4)


def test_a_map_of_classes_is_not_blended(predict, tmp_path):
    classes = np.kron([[[0, 8], [3, 8]]], np.ones((64, 64)))
    flags = ["--maps", tmp_path / "maps", "--classes", "0,8"]
    line = predict(lambda net: {"y": (net("Cast", net.planted(classes), to=6), np.int32)}, *flags)
    assert line["shares"] == {"8": 0.5, "0": 0.25}
    np.testing.assert_array_equal(
        np.load(line["map"]), np.kron([[0, 8], [-1, 8]], np.ones((96, 128)))
    )


def one_map(last):
    values = smooth_noise(1, 1, SIDE, SIDE)
    return lambda net: {"y": net(last, net.planted(values))}


def test_the_last_function_tells_a_matte_from_depth(predict, tmp_path):
    line = predict(one_map("Relu"), "--maps", tmp_path / "maps")
    wanted = cv2.resize(smooth_noise(SIDE, SIDE).clip(0), PHOTO)
    assert line["task"] == "depth"
    np.testing.assert_allclose(np.load(line["map"]), wanted, atol=1e-4)

    line = predict(one_map("Sigmoid"), "--maps", tmp_path / "maps", "-o", tmp_path / "cut")
    cut_out = np.array(Image.open(tmp_path / "cut/photo.png"))
    assert line["task"] == "matte" and (cut_out[..., :3] == 128).all()
    np.testing.assert_allclose(cut_out[..., 3], 255 * np.load(line["map"]), atol=0.51)


def test_a_task_that_cannot_be_told_is_asked_for(predict):
    message = predict(one_map("Identity"), fails=True)
    assert "'y' 1x1x128x128" in message and "--task depth" in message and "decoder" in message
    assert predict(one_map("Identity"), "--task", "depth")["task"] == "depth"
    stated = {"tercel.architecture": "DPTForDepthEstimation"}
    assert predict(one_map("Sigmoid"), metadata=stated)["task"] == "depth"
    assert "'face'" in predict(one_map("Sigmoid"), "--task", "face", fails=True)


# Lists.

FEATURES = np.random.default_rng(3).normal(size=(1, 256))


def test_a_list_may_be_logits_or_an_embedding(predict, tercel):
    assert "--task classify or --task embed" in predict(
        lambda net: {"y": net.planted(FEATURES)}, fails=True
    )
    [line] = tercel.json("classify", "model.onnx", "photo.png")
    assert line["classes"][0]["class"] == FEATURES.argmax()

    line = predict(lambda net: {"y": net("Relu", net.planted(FEATURES))})
    wanted = FEATURES[0].clip(0) / np.linalg.norm(FEATURES.clip(0))
    np.testing.assert_allclose(line["embedding"], wanted, atol=1e-6)
    assert "tercel predict" in tercel.error("classify", "model.onnx", "photo.png")


def test_scores_follow_the_flag_or_say_what_is_assumed(predict, tercel):
    def best(*flags, **more):
        line = predict(lambda net: {"y": net.planted(np.array([[-8.0, -11]]))}, *flags, **more)
        return line["classes"][0]["score"]

    assert best(metadata={"tercel.scores": "sigmoid"}) == pytest.approx(0.000335, abs=1e-6)
    assert best("--scores", "raw") == -8
    assert best() == pytest.approx(0.9526, abs=1e-4)
    assert "--scores softmax" in tercel("classify", "model.onnx", "photo.png").stderr


def test_each_output_of_an_attribute_classifier_is_reported(predict, tercel):
    def family(net):
        colour, kind = net.planted(np.log([[0.1, 0.7, 0.2]])), net.planted(np.log([[0.6, 0.4]]))
        return {"colour": colour, "kind_logits": kind, "kind": net("Softmax", kind)}

    (tercel.folder / "labels.txt").write_text("red\ngreen\nblue\ncar\nvan\n")
    classes = predict(family, "--top", 1, "--labels", "labels.txt")["classes"]
    assert classes == [
        {"class": 1, "label": "green", "score": pytest.approx(0.7), "output": "colour"},
        {"class": 3, "label": "car", "score": pytest.approx(0.6), "output": "kind"},
    ]
    unlabelled = tercel("classify", "model.onnx", "photo.png").stdout
    assert "colour 1 (1)" in unlabelled and "kind 0 (3)" in unlabelled


# Text.


def test_a_reader_merges_repeats_and_then_drops_blanks(predict):
    steps = np.eye(5)[[1, 1, 0, 1, 4, 2, 2, 3, *[0] * 32]][None]
    options = {"shape": (1, 3, 48, 320), "metadata": {"character": "a\né\n字"}}
    [found] = predict(lambda net: {"y": net("Softmax", net.planted(20 * steps))}, **options)[
        "detections"
    ]
    assert found["text"] == "aa é字"


def test_text_is_found_in_reading_order(predict):
    cores = np.zeros((1, 1, SIDE, SIDE))
    for top, left in ((22, 10), (20, 70), (80, 10)):
        cores[..., top : top + 8, left : left + 40] = 1
    line = predict(lambda net: {"y": net("Sigmoid", net.planted(20 * cores - 10))}, "--task", "ocr")
    # Each grows by one cell, and then by 1.6 times its area over its perimeter, which is 5.
    wanted = [
        on_photo([left - 5, top - 5, left + 45, top + 13], STRETCH).ravel()
        for top, left in ((22, 10), (20, 70), (80, 10))
    ]
    np.testing.assert_allclose([it["box"] for it in line["detections"]], wanted, atol=0.5)
