"""Accuracy on labelled folders, against figures worked out by hand."""

import json

import numpy as np
import pytest
from pictures import Net, colour_classifier, plain_picture, rows_detector

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


@pytest.mark.parametrize("folders", [["red", "dark_green"], ["n00000001", "n00000002"], ["0", "1"]])
def test_class_subfolders(tercel, tmp_path, folders):
    (tmp_path / "names").write_text("n00000001 red, ruby\nn00000002 Dark green\nn00000003 blue\n")
    for i, (folder, colour) in enumerate([(0, 0), (0, 0), (1, 1), (1, 2)]):
        plain_picture(tmp_path / "set" / folders[folder] / f"{i}.png", COLOURS[colour])
    model = colour_classifier(tmp_path / "model.onnx")
    [report] = tercel.json("eval", model, "set", "--labels", "names")
    assert report == {"pictures": 4, "top1": 0.75, "top5": 1}


def test_a_list_of_classes(tercel, tmp_path):
    for name, colour in zip(["a b.png", "c.png"], COLOURS, strict=False):
        plain_picture(tmp_path / "set" / name, colour)
    model = colour_classifier(tmp_path / "model.onnx")
    assert "has no class" in tercel.error("eval", model, "set")
    (tmp_path / "set/labels.txt").write_bytes(b"a b.png 0\r\n\r\nc.png\t2\r\n")
    assert tercel.json("eval", model, "set")[0]["top1"] == 0.5
    (tmp_path / "set/labels.txt").write_text("c.png 3\n")
    assert "line 1" in tercel.error("eval", model, "set")


# Right, wrong, and right up to an overlap of 0.625, for two true boxes.
FOUND = [[0, 0, 16, 16, 0.9, 2], [40, 0, 50, 10, 0.8, 2], [32, 32, 48, 42, 0.7, 2]]
TRUE = [[0, 0, 16, 16], [32, 32, 16, 16]]
BOTH, FIRST = (51 + 50 * 2 / 3) / 101, 51 / 101


def test_yolos_text_files(tercel, tmp_path):
    plain_picture(tmp_path / "set/images/a.png")
    (tmp_path / "set/labels").mkdir()
    lines = [f"2 {(x + w / 2) / 64} {(y + h / 2) / 64} {w / 64} {h / 64}" for x, y, w, h in TRUE]
    (tmp_path / "set/labels/a.txt").write_text("\n".join(lines))
    [report] = tercel.json("eval", rows_detector(tmp_path / "model.onnx", FOUND), "set")
    assert report == pytest.approx({"pictures": 1, "map50": BOTH, "map": 0.3 * BOTH + 0.7 * FIRST})


def test_coco_json_with_a_crowd(tercel, tmp_path):
    plain_picture(tmp_path / "set/val/a.png")
    boxes = [{"bbox": box} for box in TRUE] + [{"bbox": [36, 0, 28, 20], "iscrowd": 1}]
    coco = {
        "images": [{"id": 7, "file_name": "a.png"}],
        "categories": [{"id": 3, "name": "car"}],
        "annotations": [{"image_id": 7, "category_id": 3, **box} for box in boxes],
    }
    (tmp_path / "set/annotations").mkdir()
    (tmp_path / "set/annotations/instances.json").write_text(json.dumps(coco))
    [report] = tercel.json("eval", rows_detector(tmp_path / "model.onnx", FOUND), "set")
    assert report == pytest.approx({"pictures": 1, "map50": 1, "map": 0.3 + 0.7 * FIRST})


def test_annotations_as_other_tools_save_them(tercel, tmp_path):
    plain_picture(tmp_path / "set/val/a.png")
    model = rows_detector(tmp_path / "model.onnx", FOUND[:1])
    coco = {
        "images": [{"id": 7, "file_name": "val\\a.png"}],
        "categories": [{"id": "3", "name": "Car "}],
        "annotations": [{"image_id": "7", "category_id": 3.0, "bbox": TRUE[0]}],
    }
    (tmp_path / "set/._A.JSON").write_bytes(b"\0")  # As a Mac leaves on a memory stick.
    (tmp_path / "set/A.JSON").write_text(json.dumps(coco), "utf-8-sig")
    assert tercel.json("eval", model, "set")[0]["map"] == 1
    coco["annotations"][0]["bbox"] = [0, 0, None, 1]
    (tmp_path / "set/A.JSON").write_text(json.dumps(coco))
    assert "annotations[0]: expected a number" in tercel.error("eval", model, "set")

    (tmp_path / "set/val/a.TXT").write_bytes(b"2 0.125 0.125 0.25 0.25 \r\n\r\n")
    assert tercel.json("eval", model, "set/val")[0]["map"] == 1
    (tmp_path / "set/val/a.TXT").write_text("\n80 0.1 0.1 0.1 0.1")
    assert "line 2: the model has no class 80" in tercel.error("eval", model, "set/val")


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(contents if isinstance(contents, str) else json.dumps(contents))


def finder_of(tmp_path, names, found):
    """Finds one box, of the class of that number."""
    metadata = {"tercel.labels": "\n".join(names)}
    return rows_detector(tmp_path / "model.onnx", [0, 0, 16, 16, 0.9, found], metadata)


def coco_names(tercel, tmp_path):
    rows = [[0, 0, 9, 9, 1 - i / 200, i] for i in range(80)]
    model = rows_detector(tmp_path / "all.onnx", rows)
    [line] = tercel.json("detect", model, plain_picture(tmp_path / "photo.png"))
    return [it["label"] for it in line["detections"]]


def test_yolos_numbers_are_the_models_own_unless_they_cannot_be(tercel, tmp_path):
    names = coco_names(tercel, tmp_path)
    plain_picture(tmp_path / "set/images/a.png")
    with_gaps = ["N/A", *names[:11], *["N/A"] * 10, *names[11:]]
    for labels, found, stated in [
        (["drone", *names], 3, 3),
        (["background", *names], 3, 3),
        (["background", *names], 1, 0),
        (with_gaps, 3, 2),
        (with_gaps, 85, 85),
    ]:
        write(tmp_path / "set/labels/a.txt", f"{stated} 0.125 0.125 0.25 0.25")
        assert tercel.json("eval", finder_of(tmp_path, labels, found), "set")[0]["map"] == 1


def one_box(categories, used):
    return {
        "images": [{"id": 0, "file_name": "a.png"}],
        "categories": [{"id": i, **it} for i, it in enumerate(categories)],
        "annotations": [{"image_id": 0, "category_id": used, "bbox": TRUE[0]}],
    }


def test_categories_in_another_order_and_spelling(tercel, tmp_path):
    plain_picture(tmp_path / "set/a.png")
    model = finder_of(tmp_path, ["motorcycle", "potted plant", "tv"], 0)
    names = ["tvmonitor", "motorbike", "pottedplant"]
    write(tmp_path / "set/a.json", one_box([{"name": it} for it in names], 1))
    assert tercel.json("eval", model, "set")[0]["map"] == 1
    write(tmp_path / "set/a.json", one_box([{"name": it} for it in ["tv", "moped", "plant"]], 1))
    assert "'moped' is none of the model's" in tercel.error("eval", model, "set")


@pytest.mark.parametrize("labels", [["cat", "dog"], ["0", "1"]])
def test_roboflows_coco(tercel, tmp_path, labels):
    categories = [{"name": "dog", "supercategory": "none"}]
    categories += [{"name": name, "supercategory": "dog"} for name in ("cat", "dog")]
    for part, used in [("train", 1), ("valid", 2)]:
        plain_picture(tmp_path / "set" / part / "a.png")
        write(tmp_path / "set" / part / "_annotations.coco.json", one_box(categories, used))
    assert tercel.json("eval", finder_of(tmp_path, labels, 1), "set")[0]["map"] == 1


@pytest.mark.parametrize("path", ["set", "set/images/val/", "set/data.yaml"])
def test_ultralytics_layout_with_outlines_and_names(tercel, tmp_path, path):
    for part, line in [("train", "1 0.5 0.5 0.1 0.1"), ("val", "0 0 0.1 0.25 0 0.2 0.25")]:
        plain_picture(tmp_path / "set/images" / part / "a.png")
        write(tmp_path / "set/labels" / part / "a.txt", line)
    write(tmp_path / "set/data.yaml", "path: /elsewhere\nval: images/val\nnames: {1: cat, 0: dog}")
    [report] = tercel.json("eval", finder_of(tmp_path, ["cat", "dog"], 1), path)
    assert report == {"pictures": 1, "map50": 1, "map": 1}


def test_a_score_near_chance_names_the_recipe_that_works(tercel, tmp_path):
    for i, colour in enumerate([(0, 0, 255), (255, 0, 0)]):
        plain_picture(tmp_path / f"set/{2 * i}/a.png", colour)
    model = colour_classifier(tmp_path / "model.onnx")
    result = tercel("eval", model, "set")
    assert result.stdout.startswith("top-1 0.0000")
    advice = result.stderr.splitlines()[-1].removeprefix("tercel: try ").split(", which")[0]
    assert tercel.json("eval", model, "set", *advice.split())[0]["top1"] == 1
    assert "none does" in tercel("eval", model, "set", "--channels", "rgb").stderr


@pytest.mark.parametrize("name", ["_annotations.coco.json", "data.yaml"])
def test_quantize_takes_the_file_that_describes_a_data_set(tercel, tmp_path, name):
    plain_picture(tmp_path / "set/valid/a.png")
    write(tmp_path / "set" / name, {"val": "valid"})
    net = Net([1, 3, 8, 8])
    scores = net("Flatten", net("Conv", net.input, np.ones((4, 3, 8, 8))))
    model = net.save(tmp_path / "model.onnx", scores=scores)
    result = tercel("quantize", model, f"set/{name}", "-o", "int8.onnx", "--duration", 0)
    assert "calibrating on 1 picture" in result.stderr
