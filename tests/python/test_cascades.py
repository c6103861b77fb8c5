"""Models that follow one another, tiles and chosen classes, by the command and from Python."""

import pickle
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from conftest import DEVICE
from pictures import Net, colour_classifier, plain_picture, rows_detector
from PIL import Image
from test_tasks import CELLS, POINTS, SIDE, columns, scrfd, smooth_noise, yolo_pose

import tercel as package

TWO_BOXES = [[0, 0, 32, 32, 0.9, 0], [32, 32, 64, 64, 0.6, 1]]


@pytest.fixture
def photo(tmp_path):
    """Red under the first of the two boxes, and blue under the second."""
    pixels = np.zeros((128, 128, 3), np.uint8)
    pixels[:64, :64, 0] = pixels[64:, 64:, 2] = 255
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture
def finder(tmp_path):
    return rows_detector(tmp_path / "finder.onnx", TWO_BOXES, {"names": "['cat', 'dog']"})


@pytest.fixture
def colours(tmp_path):
    return colour_classifier(tmp_path / "colours.onnx")


def best_classes(line):
    return [found["classes"][0]["class"] for found in line["detections"]]


def test_settings_apply_to_the_model_that_they_follow(tercel, photo, finder, colours):
    lines = tercel.json("predict", finder, photo, photo, "--then", colours, "--batch", 3)
    assert [best_classes(line) for line in lines] == [[0, 2], [0, 2]]
    [line] = tercel.json("predict", finder, photo, "--channels", "bgr", "--then", colours)
    assert best_classes(line) == [0, 2]
    [line] = tercel.json("predict", finder, photo, "--then", colours, "--channels", "bgr")
    assert best_classes(line) == [2, 0]
    # A classifier has no use for these two.
    [line] = tercel.json("predict", finder, photo, "--then", colours, "--threshold", 0.7)
    assert best_classes(line) == [0]
    [line] = tercel.json("predict", finder, photo, "--then", colours, "--classes", "Dog")
    assert best_classes(line) == [2]


def test_a_model_follows_the_last_finder(tercel, photo, finder, colours):
    [line] = tercel.json(
        "predict", finder, photo, "--then", finder, "--then", colours, "-o", "a.png"
    )
    second = line["detections"][1]
    assert [it["box"] for it in second["detections"]] == [[64, 64, 96, 96], [96, 96, 128, 128]]
    assert "classes" not in second and best_classes(second) == [2, 2]


def test_mistakes_are_explained(tercel, photo, finder, colours):
    assert "put a detector first" in tercel.error("predict", colours, photo, "--then", finder)
    assert "did you mean dog?" in tercel.error("predict", finder, photo, "--classes", "dogs")
    assert "find objects" in tercel.error("predict", colours, photo, "--tile")
    assert "--maps is for" in tercel.error("predict", finder, photo, "--maps", "maps", status=2)
    assert "pose?" in tercel.error("predict", finder, photo, "--task", "poze", status=2)


def test_an_empty_picture_gives_empty_results(tercel, photo, colours):
    blind = rows_detector(tercel.folder / "blind.onnx", [])
    [line] = tercel.json("predict", blind, photo, "--then", colours)
    assert line == {"source": str(photo), "task": "detect", "detections": []}
    result = package.Predictor(blind, device=DEVICE).then(colours, device=DEVICE)(photo)
    assert len(result) == 0 and result.boxes.shape == (0, 4) and result.masks.shape == (0, 128, 128)


def test_unwanted_classes_do_not_use_up_the_places(tercel, photo):
    table = sum(columns([20 + 8 * i, 60, 4, 4, 0.9 * (i < 9), 0.3], at=i) for i in range(10))
    net = Net([1, 3, SIDE, SIDE])
    model = net.save(tercel.folder / "model.onnx", output0=net.planted(table))
    [line] = tercel.json("predict", model, photo, "--classes", 1, "--max-detections", 2)
    assert [found["class"] for found in line["detections"]] == [1]


def test_a_face_is_aligned_for_its_embedding(tercel):
    net = Net([1, 3, SIDE, SIDE])
    faces = net.save(tercel.folder / "faces.onnx", **scrfd(net))
    net = Net([1, 3, 112, 112])
    means = net("AveragePool", net.input, kernel_shape=[14, 14], strides=[14, 14])
    embedder = net.save(tercel.folder / "embedder.onnx", y=net("Flatten", means))
    pixels = (
        (128 + 50 * smooth_noise(3, SIDE, SIDE)).clip(0, 255).astype(np.uint8).transpose(1, 2, 0)
    )
    Image.fromarray(pixels).save(tercel.folder / "photo.png")
    [line] = tercel.json("predict", faces, "photo.png", "--then", embedder, "--precision", "fp32")

    template = [
        38.2946,
        51.6963,
        73.5318,
        51.5014,
        56.0252,
        71.7366,
        41.5493,
        92.3655,
        70.7299,
        92.2041,
    ]
    system = [row for x, y in POINTS[:5] for row in ([x, -y, 1, 0], [y, x, 0, 1])]
    a, b, right, down = np.linalg.lstsq(system, template, rcond=None)[0]
    aligned = cv2.warpAffine(
        np.float32(pixels), np.array([[a, -b, right], [b, a, down]]), (112, 112)
    )
    wanted = (aligned - 127.5).reshape(8, 14, 8, 14, 3).mean((1, 3)).transpose(2, 0, 1).ravel()
    np.testing.assert_allclose(
        line["detections"][0]["embedding"], wanted / np.linalg.norm(wanted), atol=1e-3
    )


def test_tiles_find_what_is_too_small_for_the_whole(tercel):
    # It sees a spot where a cell of 8 by 8 pixels is mostly white.
    net = Net([1, 3, 64, 64])
    cells = net(
        "AveragePool", net("ReduceMean", net.input, axes=[1]), kernel_shape=[8, 8], strides=[8, 8]
    )
    y, x = np.mgrid[:8, :8].reshape(2, 1, 64, 1) * 8.0
    boxes = net.planted(np.concatenate([x - 4, y - 4, x + 12, y + 12], 2))
    rows = net("Concat", boxes, net("Reshape", cells, [-1, 64, 1]), net.planted(0 * x), axis=2)
    model = net.save(tercel.folder / "model.onnx", {"tercel.head": "yolo-rows"}, rows=rows)
    spots = np.array([(20, 20), (200, 57), (310, 140), (105, 230)])
    pixels = np.zeros((256, 400, 3), np.uint8)
    for x, y in spots:
        pixels[y - 6 : y + 6, x - 6 : x + 6] = 255
    Image.fromarray(pixels).save(tercel.folder / "photo.png")

    flags = ["photo.png", "--threshold", 0.5, "--iou", 0.05]
    assert tercel.json("predict", model, *flags)[0]["detections"] == []
    [line] = tercel.json("predict", model, *flags, "--tile")
    centres = np.array([it["box"] for it in line["detections"]]).reshape(-1, 2, 2).mean(1)
    assert len(centres) == len(spots)
    assert np.linalg.norm(centres[:, None] - spots, axis=2).min(0).max() < 6


def test_python_gives_what_the_command_does(tercel, photo, finder, colours):
    follower = package.Predictor(colours, device=DEVICE)
    cascade = package.Predictor(finder, device=DEVICE).then(follower)
    result = cascade(photo)
    [line] = tercel.json("predict", finder, photo, "--then", colours, "-o", "drawn.png")
    assert {"source": str(photo), **result.to_dict()} == line
    np.testing.assert_array_equal(result.draw(), Image.open(tercel.folder / "drawn.png"))
    assert [row[0].class_ids[0] for row in result.found] == [0, 2]
    assert [it.class_ids[0] for it in follower.on_boxes(photo, result.boxes)] == [0, 2]
    assert result[result.scores < 0.7].labels == ["dog"] and len(result[[]]) == 0
    assert pickle.loads(pickle.dumps(cascade))(photo).to_dict() == result.to_dict()
    assert result._repr_jpeg_().startswith(b"\xff\xd8") and "cat 90%" in repr(result)


def test_python_gives_arrays(tmp_path, monkeypatch):
    photo = plain_picture(tmp_path / "photo.png", size=(SIDE, SIDE))
    net = Net([1, 3, SIDE, SIDE])
    poses = package.Predictor(net.save(tmp_path / "pose.onnx", **yolo_pose(net)), device=DEVICE)
    np.testing.assert_allclose(poses(photo).keypoints[0, :, :2], POINTS[:17], atol=0.1)

    net = Net([1, 3, SIDE, SIDE])
    table = net.planted(columns([40, 30, 20, 10, 0.9, *np.ones(32)], CELLS))
    model = net.save(tmp_path / "seg.onnx", a=table, b=net.planted(np.ones((1, 32, 32, 32))))
    result = pickle.loads(pickle.dumps(package.Predictor(model, device=DEVICE)(photo)))
    assert result.masks.sum() == 200 and result.masks[0, 25:35, 30:50].all()
    monkeypatch.setitem(sys.modules, "supervision", SimpleNamespace(Detections=SimpleNamespace))
    detections = result.to_supervision()
    assert detections.mask is result.masks and detections.xyxy.tolist() == [[30, 25, 50, 35]]
