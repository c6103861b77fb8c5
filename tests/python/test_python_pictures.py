"""The Python package's classifiers and detectors."""

import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import DEVICE, ROOT, Program
from pictures import Net, colour_classifier, plain_picture, rows_detector
from PIL import Image

import tercel

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def classifier(tmp_path):
    model = colour_classifier(tmp_path / "colours.onnx")
    return tercel.Classifier(model, batch=2, labels=COLOURS, mean=0, std=64, device=DEVICE)


@pytest.fixture
def two_boxes(tmp_path):
    rows = [[8, 24, 32, 56, 0.9, 16], [40, 40, 60, 60, 0.4, 0]]
    return rows_detector(tmp_path / "boxes.onnx", rows)


def test_a_picture_may_come_in_any_form(classifier, tmp_path):
    path = plain_picture(tmp_path / "grün.png", (0, 128, 64))
    pillow = Image.open(path)
    bgr = np.array(pillow)[..., ::-1].copy()
    forms = [path, str(path), path.read_bytes(), pillow, pillow.quantize(), bgr[..., ::-1]]
    forms += [pillow.convert("RGBA"), np.array(pillow.convert("RGBA"))]
    expected = np.exp([2, 1, 0]) / np.exp([2, 1, 0]).sum()
    for found in [*map(classifier, forms), *classifier(forms[:3]), *classifier(iter(forms))]:
        assert [(it.class_id, it.label) for it in found] == [(1, "green"), (2, "blue"), (0, "red")]
        np.testing.assert_allclose(found.scores, expected, atol=1e-3)
    np.testing.assert_allclose(classifier(np.full((5, 7), 9, np.uint8)).scores, 1 / 3, atol=1e-3)
    assert classifier([]) == []


def test_a_list_keeps_its_order_across_batches_and_threads(classifier):
    stack = np.stack([np.full((8, 8, 3), np.eye(3)[i % 3] * 255, np.uint8) for i in range(7)])
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(classifier, [stack] * 30):
            assert [found[0].label for found in results] == (COLOURS * 3)[:7]


def test_a_pillow_image_is_turned_upright_as_its_file_is(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3)).save(
        path := tmp_path / "turned.png", exif=exif
    )
    assert tercel.read_image(path).shape == (3, 2, 3)
    np.testing.assert_array_equal(tercel.read_image(Image.open(path)), tercel.read_image(path))


def test_detections_draw_themselves_as_the_program_does(two_boxes, tmp_path):
    photo = plain_picture(tmp_path / "photo.png", size=(256, 256))
    pixels = tercel.read_image(photo)
    found = tercel.Detector(two_boxes, device=DEVICE)(pixels)
    assert [it.label for it in found] == ["dog", "person"]
    np.testing.assert_allclose(found.boxes, [[32, 96, 128, 224], [160, 160, 240, 240]])

    Program(tmp_path)("detect", two_boxes, photo, "-o", "program.png")
    found.save(tmp_path / "python.png")
    assert (tmp_path / "python.png").read_bytes() == (tmp_path / "program.png").read_bytes()
    assert (pixels == 128).all()
    assert found.draw(fill=1, colors=[(1, 2, 3)])[200, 200].tolist() == [1, 2, 3]
    shown = np.array(Image.open(io.BytesIO(found._repr_jpeg_())), int)
    assert np.abs(shown - found.draw()).mean() < 3


def test_classes_are_written_in_the_corner(classifier):
    drawn = classifier(np.full((200, 300, 3), 128, np.uint8)).draw()
    assert drawn[:48, :60].max() > 200 and (drawn[60:] == 128).all()


def test_a_detector_and_its_results_pickle(two_boxes, tmp_path):
    photo = plain_picture(tmp_path / "photo.png")
    detector = tercel.Detector(two_boxes, threshold=0.5, labels=list("abcdefghijklmnopqrst"))
    found = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(detector))(photo)))
    assert (found, found.picture, found[0].label) == (detector(photo), photo, "q")
    assert len(found) == 1


def test_a_decoder_reads_an_unknown_head(tmp_path):
    net = Net([1, 3, 64, 64])
    model = net.save(tmp_path / "odd.onnx", odd=net.planted(np.array([[[[0.5, 0.75]]]])))

    def decode(outputs, width, height):
        share, score = outputs[0].ravel()
        yield 2, score, np.array([0, 0, width, height]) * share

    detector = tercel.Detector(model, decoder=decode, device=DEVICE)
    assert detector(np.zeros((128, 128, 3), np.uint8)) == [(2, "car", 0.75, (0, 0, 64, 64))]


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        ("missing.jpg", "missing.jpg: cannot open it"),
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (np.zeros((8, 8, 3)), r"float64\[8, 8, 3\]"),
        (np.zeros((3, 8, 8), np.uint8), r"uint8\[3, 8, 8\]"),
        (np.zeros((0, 8, 3), np.uint8), "empty"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_picture_is_refused(classifier, picture, message):
    with pytest.raises(tercel.Error, match=message):
        classifier(picture)


def test_the_wrong_kind_of_model_or_option_is_refused(classifier, two_boxes):
    with pytest.raises(tercel.Error, match="this is a detector"):
        tercel.Classifier(two_boxes)
    with pytest.raises(TypeError, match=r"give labels to tercel\.load"):
        tercel.Classifier(classifier.engine, labels=COLOURS)


def test_the_example_on_a_real_photo(data, tmp_path):
    model, photo = data / "models/yolox-nano.onnx", data / "images/dog.jpg"
    command = [sys.executable, ROOT / "examples/detect.py", model, photo, tmp_path / "out.jpg"]
    assert "% dog at" in subprocess.check_output(command, text=True)
    assert Image.open(tmp_path / "out.jpg").size == Image.open(photo).size
