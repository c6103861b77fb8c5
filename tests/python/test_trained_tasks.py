"""Other people's trained models of each task, against what their own libraries compute."""

import importlib.util
import json
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import DEVICE
from pictures import iou, mask_of
from PIL import Image

import tercel as package


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "tasks/expected.json").read_text())["models"]


@pytest.fixture
def predicted(tercel, data, expected):
    """Pairs of what a command finds and what is expected, for each of a model's photos."""

    def run(name, *flags, model=None):
        results = expected[name]["results"]
        photos = [data / photo for photo in results]
        lines = tercel.json("predict", model or data / name, *photos, *flags)
        assert {line["task"] for line in lines} == {expected[name]["task"]}
        return list(zip(lines, results.values(), strict=True))

    return run


def diagonal_of(found):
    return np.hypot(*np.subtract(found["box"][2:], found["box"][:2]))


def agrees(found, wanted, data):
    if found["class"] != wanted["class"] or iou(found["box"], wanted["box"]) < 0.9:
        return False
    diagonal = diagonal_of(wanted)
    if "keypoints" in wanted:
        ours, theirs = np.array(found["keypoints"]), np.array(wanted["keypoints"])
        errors = np.hypot(*(ours - theirs)[theirs[:, 2] > 0.5, :2].T)
        return bool(np.all(errors <= 0.02 * diagonal))
    if "mask_png" in wanted:
        ours, theirs = mask_of(found), np.array(Image.open(data / wanted["mask_png"])) > 0
        return (ours & theirs).sum() >= 0.9 * (ours | theirs).sum()
    gaps = np.array(found["corners"])[:, None] - np.array(wanted["corners"])
    return np.linalg.norm(gaps, axis=2).min(0).max() <= 0.05 * diagonal


def share_that_agrees(pairs, data):
    """Of the objects that score over 0.5."""
    return np.mean(
        [
            any(agrees(found, wanted, data) for found in line["detections"])
            for line, objects in pairs
            for wanted in objects
            if wanted["score"] > 0.5
        ]
    )


def without_metadata(model, folder):
    stripped = onnx.load(model)
    del stripped.metadata_props[:]
    onnx.save(stripped, folder / "model.onnx")
    return folder / "model.onnx"


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("name", ["yolo26n-seg", "yolov8n-pose", "yolov8n-obb"])
def test_ultralytics_models_need_no_flag(predicted, data, tmp_path, name, strip):
    name = f"tasks/{name}-int8.onnx"
    pairs = predicted(name, model=without_metadata(data / name, tmp_path) if strip else None)
    # Dynamic quantisation magnifies the last bits of the pixels.
    assert share_that_agrees(pairs, data) >= 0.9
    for line, objects in pairs:
        assert abs(len(line["detections"]) - len(objects)) <= 2 + len(objects) / 20


def test_faces(predicted, data):
    pairs = predicted("tasks/scrfd-500m-kps.onnx")
    assert share_that_agrees(pairs, data) == 1
    assert all(len(line["detections"]) == len(faces) for line, faces in pairs)


def test_a_quantised_model_keeps_its_task_and_its_keypoints(tercel, predicted, data):
    name = "tasks/scrfd-500m-kps.onnx"
    tercel("quantize", data / name, data / "images/bus.jpg", "-o", "int8.onnx", "--duration", 0)
    assert share_that_agrees(predicted(name, model="int8.onnx"), data) == 1


def heat_by_opencv(session, photo, box):
    """A function from a point on the photo for each joint to how far below its map's top it is."""
    scale = 1.25 * max((box[2] - box[0]) / 192, (box[3] - box[1]) / 256)
    corner = np.add(box[:2], box[2:]) / 2 - scale * np.array([96, 128])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(photo, np.c_[scale * np.eye(2), corner], (192, 256), flags=flags)
    pixels = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    [[maps]] = session.run(None, {"data": np.float32(pixels.transpose(2, 0, 1)[None])})

    def shortfall(points):
        x, y = np.rint((np.array(points)[:, :2] - corner) / scale / 4).astype(int).T
        return maps.max((1, 2)) - maps[np.arange(len(maps)), y, x]

    return shortfall


def test_a_top_down_pose_in_given_boxes(data, expected):
    name = "tasks/simplepose-heatmap.onnx"
    predictor = package.Predictor(data / name, device=DEVICE, batch=2)
    session = onnxruntime.InferenceSession(data / name)
    for photo, people in expected[name]["results"].items():
        pixels = np.array(Image.open(data / photo))
        results = predictor.on_boxes(data / photo, [person["box"] for person in people])
        for result, wanted in zip(results, people, strict=True):
            gaps = result.keypoints[0] - wanted["keypoints"]
            np.testing.assert_allclose(gaps[:, 2], 0, atol=0.02)
            errors = np.hypot(*gaps[:, :2].T) / diagonal_of(wanted)
            assert np.median(errors) < 0.001 and errors.max() < 0.025
            # Where two cells tie for a map's top, the last bits of the pixels choose.
            shortfall = heat_by_opencv(session, pixels, wanted["box"])
            assert np.all(shortfall(result.keypoints[0]) < 0.005)
            assert np.all((errors <= 0.02) | (shortfall(wanted["keypoints"]) < 0.005))


def means_of_grid(values):
    return [
        [cell.mean() for cell in np.array_split(row, 8, 1)] for row in np.array_split(values, 8)
    ]


@pytest.mark.parametrize(
    "name",
    [
        "tasks/deeplabv3-voc.onnx",
        "models/selfie-segmentation-nhwc.onnx",
        "tasks/tcmonodepth-small.onnx",
    ],
)
def test_maps(predicted, data, tmp_path, name):
    for line, wanted in predicted(name, "--maps", tmp_path / "maps"):
        values = np.load(line["map"])
        assert values.shape[::-1] == Image.open(line["source"]).size
        for class_id in {*wanted.get("shares", ()), *line.get("shares", ())}:
            share = wanted["shares"].get(class_id, 0)
            assert line["shares"].get(class_id, 0) == pytest.approx(share, abs=0.01)
        if "grid_8x8" in wanted:
            np.testing.assert_allclose(means_of_grid(values), wanted["grid_8x8"], atol=0.03)
        else:
            assert np.mean(values == np.array(Image.open(data / wanted["mask_png"]))) > 0.99


def test_embeddings(predicted, data):
    pairs = predicted("tasks/osnet-x0.25.onnx")
    vectors = {Path(line["source"]): np.array(line["embedding"]) for line, _ in pairs}
    for line, wanted in pairs:
        assert np.linalg.norm(line["embedding"]) == pytest.approx(1, abs=1e-4)
        for other, similarity in wanted["similarity"].items():
            assert vectors[data / other] @ line["embedding"] == pytest.approx(similarity, abs=0.02)


def test_an_embedding_is_not_classified(tercel, data):
    message = tercel.error("classify", data / "tasks/osnet-x0.25.onnx", data / "images/dog.jpg")
    assert "tercel predict" in message


@pytest.fixture
def text_models():
    package = importlib.util.find_spec("rapidocr")
    if package is None:
        pytest.skip("the package rapidocr, which holds the models, is not installed")
    return Path(package.submodule_search_locations[0]) / "models"


def test_text_is_found_and_read(predicted, text_models):
    pairs = predicted(
        "rapidocr/models/PP-OCRv6_det_small.onnx",
        *("--then", text_models / "PP-OCRv6_rec_small.onnx"),
        model=text_models / "PP-OCRv6_det_small.onnx",
    )
    for line, wanted in pairs:
        assert [it["text"] for it in line["detections"]] == [it["text"] for it in wanted]
        for found, text in zip(line["detections"], wanted, strict=True):
            assert iou(found["box"], text["box"]) >= 0.9


def test_text_that_is_upside_down_is_turned(tercel, data, text_models):
    Image.open(data / "tasks/images/text.jpg").crop((0, 0, 640, 260)).rotate(180).save(
        tercel.folder / "turned.png"
    )
    [line] = tercel.json(
        *("predict", text_models / "PP-OCRv6_det_small.onnx", "turned.png"),
        *("--shape", "x=1x3x256x640"),
        *("--then", text_models / "ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
        *("--then", text_models / "PP-OCRv6_rec_small.onnx"),
    )
    assert "Harbour Gate 7" in [it["text"] for it in line["detections"]]
