"""Accuracy for masks and poses against pycocotools, and for turned boxes and maps by hand."""

import json

import numpy as np
import pytest
from pictures import Net, plain_picture
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

SIDE, OBJECTS, PICTURES = 64, 30, 3


def finder(tmp_path, task, rows, **outputs):
    """An Ultralytics export that finds the same finished rows in any picture."""
    net = Net([1, 3, SIDE, SIDE])
    table = np.zeros((1, 300, rows.shape[1]))
    table[0, : len(rows)] = rows
    metadata = {"task": task, "names": "['a', 'b']", "author": "Ultralytics", "end2end": "True"}
    planted = {name: net.planted(it) for name, it in {"output0": table, **outputs}.items()}
    return net.save(tmp_path / "model.onnx", metadata, **planted)


def random_rows(random):
    """Corners, a score and a class."""
    corners = random.uniform(0, 38, (OBJECTS, 2))
    boxes = np.c_[corners, corners + random.uniform(8, 25, (OBJECTS, 2))]
    return np.c_[boxes, np.linspace(0.9, 0.1, OBJECTS), np.arange(OBJECTS) % 5 == 0]


def extent(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def assert_like_pycocotools(tercel, model, rows, kind, prefix, describe, column):
    """`describe` gives what an annotation says of a row, and `column` what a detection says."""
    random = np.random.default_rng(1)
    images, annotations, found = [], [], []
    for i in range(PICTURES):
        photo = plain_picture(tercel.folder / f"set/{i}.png")
        images.append({"id": i, "file_name": photo.name, "width": SIDE, "height": SIDE})
        for row in rows[random.random(OBJECTS) < 0.6]:
            box = extent(row[:4] + random.normal(0, 1, 4))
            entry = {
                "image_id": i,
                "category_id": int(row[5]),
                "bbox": box,
                "area": box[2] * box[3],
            }
            crowd = int(random.random() < 0.1)
            annotations.append(
                {"id": len(annotations) + 1, "iscrowd": crowd, **entry, **describe(row)}
            )
        for it in tercel.json("predict", model, photo, "--threshold", 0.01)[0]["detections"]:
            found.append(({"image_id": i, "category_id": it["class"], "score": it["score"]}, it))
    categories = [{"id": 0, "name": "a"}, {"id": 1, "name": "b"}]
    coco = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (tercel.folder / "set/truth.json").write_text(json.dumps(coco))
    [report] = tercel.json("eval", model, "set")

    for measure, key, said in [
        ("bbox", "", lambda it: {"bbox": extent(it["box"])}),
        (kind, prefix, column),
    ]:
        truth = COCO(tercel.folder / "set/truth.json")
        judge = COCOeval(truth, truth.loadRes([{**a, **said(b)} for a, b in found]), measure)
        judge.evaluate(), judge.accumulate(), judge.summarize()
        assert 0.05 < judge.stats[0] < 0.8
        assert [report[f"{key}map"], report[f"{key}map50"]] == pytest.approx(
            judge.stats[:2], abs=2e-4
        )


def test_masks(tercel, tmp_path):
    random = np.random.default_rng(0)
    rows = random_rows(random)
    prototypes = random.normal(1, 1, (1, 32, SIDE // 4, SIDE // 4))
    model = finder(tmp_path, "segment", np.c_[rows, np.eye(OBJECTS, 32)], output1=prototypes)

    def describe(row):
        outline = [(row[[0, 1, 2, 1, 2, 3, 0, 3]] + random.normal(0, 1.5, 8)).tolist()]
        if random.random() < 0.7:
            return {"segmentation": outline}
        [runs] = coco_masks.frPyObjects(outline, SIDE, SIDE)
        return {"segmentation": {**runs, "counts": runs["counts"].decode()}}

    def column(detection):
        return {"segmentation": coco_masks.frPyObjects(detection["mask"], SIDE, SIDE)}

    assert_like_pycocotools(tercel, model, rows, "segm", "mask_", describe, column)


def test_keypoints(tercel, tmp_path):
    random = np.random.default_rng(0)
    points = np.dstack([random.uniform(0, SIDE, (OBJECTS, 17, 2)), np.ones((OBJECTS, 17))])
    rows = np.c_[random_rows(random), points.reshape(OBJECTS, -1)]

    def describe(row):
        near = row[6:].reshape(17, 3) + random.normal(0, random.uniform(0.1, 2), (17, 3))
        near[:, 2] = random.integers(0, 3, 17) * (random.random() < 0.9)
        return {"keypoints": near.ravel().tolist(), "num_keypoints": int((near[:, 2] > 0).sum())}

    def column(detection):
        return {"keypoints": np.ravel(detection["keypoints"]).tolist()}

    model = finder(tmp_path, "pose", rows)
    assert_like_pycocotools(tercel, model, rows, "keypoints", "keypoint_", describe, column)

    # In YOLO's files, which are in 0..1.
    plain_picture(tmp_path / "yolo/a.png")
    labelled = (points[0] / [SIDE, SIDE, 0.5]).ravel()
    np.savetxt(tmp_path / "yolo/a.txt", [[rows[0, 5], 0.5, 0.5, 0.2, 0.2, *labelled]], "%g")
    assert tercel.json("eval", model, "yolo")[0]["keypoint_map"] == 1


def test_turned_boxes_overlap_as_polygons(tercel, tmp_path):
    model = finder(tmp_path, "obb", np.array([[32, 32, 32, 32, 0.9, 0, np.pi / 4]]))
    plain_picture(tmp_path / "set/a.png")
    (tmp_path / "set/a.txt").write_text("0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75")
    # A square and the same turned by 45 degrees overlap by 0.707.
    assert tercel.json("eval", model, "set") == [{"pictures": 1, "map50": 1, "map": 0.5}]


@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_maps_count_pixels_over_the_whole_set(tercel, tmp_path, mode):
    net = Net([1, 3, 8, 8])
    model = net.save(
        tmp_path / "model.onnx", out=net("Conv", net.input, np.eye(3)[..., None, None])
    )
    (tmp_path / "set/masks").mkdir(parents=True)
    for i, (colour, classes) in enumerate([("red", [0, 0, 1, 255]), ("lime", [1, 1, 1, 1])]):
        plain_picture(tmp_path / f"set/images/{i}.jpg", colour, (4, 1))
        truth = Image.fromarray(np.uint8([classes])).convert(mode)
        if mode == "P":
            truth.putpalette(bytes(range(255, -1, -1)) * 3)
        truth.save(tmp_path / f"set/masks/{i}.png")
    [report] = tercel.json("eval", model, "set", "--task", "segment")
    wanted = {"pictures": 2, "miou": (2 / 3 + 4 / 5) / 2, "pixel_accuracy": 6 / 7}
    assert report == pytest.approx(wanted)
