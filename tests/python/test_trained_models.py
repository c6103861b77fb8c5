"""Other people's trained models on real photos, against what reference runtimes gave."""

import json

import numpy as np
import pytest
from conftest import DEVICE
from pictures import iou, seen_by_model
from PIL import Image, ImageOps

SQUEEZENET = ["--channels", "bgr", "--mean", "103.939,116.779,123.68", "--std", "1"]
FLAGS = {
    "models/squeezenet1.1-fp32.onnx": SQUEEZENET,
    "models/squeezenet1.1-fp16.onnx": SQUEEZENET,
    "models/ultraface-rfb-320.onnx": ["--mean", "127,127,127", "--std", "128,128,128"],
}
EVALUATED_DETECTORS = [
    "models/yolox-nano.onnx",
    "models/yolov5n-fp16.onnx",
    "models/yolov8n-dynamic-int8.onnx",
    "darknet/yolo-fastest-1.1.weights",
]
DETECTORS = [
    *EVALUATED_DETECTORS,
    "darknet/mobilenetv2-yolo-fastest-voc-v2.weights",
    "darknet/yoloface-500k-v2.weights",
    "models/ultraface-rfb-320.onnx",
]


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "expected.json").read_text())["models"]


def assert_same_detections(got, wanted, threshold, slack):
    """Each side's detections are among the other's, except those that are near the threshold."""
    for ours, theirs in [(got, wanted), (wanted, got)]:
        for one in ours:
            assert one["score"] < threshold + slack or any(
                one["class"] == other["class"]
                and abs(one["score"] - other["score"]) < slack
                and iou(one["box"], other["box"]) > 0.9
                for other in theirs
            ), f"{one} is not among {theirs}"


@pytest.mark.parametrize(
    "model",
    ["models/squeezenet1.1-fp32.onnx", "models/squeezenet1.1-fp16.onnx", "models/mnist-8.onnx"],
)
def test_top_classes(tercel, data, expected, model):
    photos = expected[model]["top5"]
    lines = tercel.json(
        "classify", data / model, *map(data.joinpath, photos), *FLAGS.get(model, [])
    )
    for line, wanted in zip(lines, photos.values(), strict=True):
        scores = {entry["class"]: entry["score"] for entry in line["classes"]}
        assert line["classes"][0]["class"] == wanted[0]["class"]
        for entry in wanted:
            assert scores.get(entry["class"], 0) == pytest.approx(entry["score"], abs=0.01)


@pytest.mark.parametrize("model", DETECTORS)
def test_detections(tercel, data, expected, model):
    photos = expected[model]["detections"]
    lines = tercel.json("detect", data / model, *map(data.joinpath, photos), *FLAGS.get(model, []))
    # Quantising on the fly turns a last-bit difference into a whole step.
    slack = 0.1 if "int8" in model else 0.03
    for line, wanted in zip(lines, photos.values(), strict=True):
        assert_same_detections(
            line["detections"], wanted, expected[model]["score_threshold"], slack
        )


@pytest.mark.parametrize("model", [*EVALUATED_DETECTORS, "models/squeezenet1.1-fp32.onnx"])
def test_accuracy(tercel, data, expected, model):
    figures = dict(expected[model]["eval"])
    [report] = tercel.json("eval", data / model, data / figures.pop("set"), *FLAGS.get(model, []))
    print(report)
    assert {name: report[name] for name in figures} == pytest.approx(figures, abs=0.01)


def test_an_unknown_head_is_described_and_not_guessed(tercel, data):
    message = tercel.error("detect", data / "models/fastestdet.onnx", data / "images/dog.jpg")
    assert "1x85x22x22" in message and "yolov8" in message


def test_the_example_decoder_reads_that_head(tercel, data, expected):
    tercel.path = tercel.path.with_name("example_custom_decoder")
    for photo, wanted in expected["models/fastestdet.onnx"]["detections"].items():
        lines = tercel(data / "models/fastestdet.onnx", data / photo).stdout.splitlines()
        rows = [[float(word) for word in line.split()[:6]] for line in lines]
        got = [{"class": row[0], "score": row[1], "box": row[2:]} for row in rows]
        assert_same_detections(got, wanted, 0.65, 0.02)


def test_odd_pictures_decode_as_in_pillow(tercel, data):
    files = sorted((data / "odd-images").iterdir())
    for file, got in zip(files, seen_by_model(tercel, files), strict=True):
        picture = ImageOps.exif_transpose(Image.open(file))
        if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it.
            picture = Image.fromarray((np.array(picture) >> 8).astype(np.uint8))
        wanted = np.array(picture.convert("RGBA"))[..., :3]
        assert got.shape == wanted.shape, file
        assert np.abs(got.astype(int) - wanted).max() <= 2, file


@pytest.mark.skipif(DEVICE.startswith("vulkan"), reason="its cache also holds each step's shader")
def test_asking_for_fewer_boxes_tunes_nothing_anew(tercel, data):
    arguments = ["detect", data / "models/yolox-nano.onnx", data / "images/dog.jpg"]
    [every] = tercel.json(*arguments)
    [cached] = (tercel.folder / "cache" / "kernels").iterdir()
    tuned = cached.read_bytes()
    [best] = tercel.json(*arguments, "--max-detections", 2)
    assert best["detections"] == every["detections"][:2]
    assert cached.read_bytes() == tuned
