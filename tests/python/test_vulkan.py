"""The program by Vulkan, on a GPU or else on a software renderer."""

import numpy as np
import pytest
from onnx_models import Sketch
from PIL import Image
from yolo_models import conv


@pytest.fixture
def vulkan(tercel):
    """The program with the validation layers, which report on standard output."""
    if not any(each["device"] == "vulkan:0" and each["usable"] for each in tercel.json("devices")):
        pytest.skip("there is no device for Vulkan")
    tercel.env.update(VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation", GALLIVM_PERF="no_opt")
    tercel.device = "vulkan"
    return tercel


def small_detector(path):
    """Gives YOLOv5's rows of a box, an objectness and three classes."""
    s = Sketch()
    x = s.LeakyRelu(conv(s, s.input(s.values(1, 3, 32, 32)), 3, 8, 3, 2), alpha=0.1)
    x = s.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    rows = s.Reshape(s.Transpose(s.Sigmoid(conv(s, x, 8, 8)), perm=[0, 2, 3, 1]), [1, 64, 8])
    scale = np.array([32, 32, 6, 6, 1, 1, 1, 1], np.float32) + s.values(1, 64, 8) / 5
    return s.save(path, s.Mul(rows, scale))


def test_a_detector_finds_what_it_does_on_the_cpu_and_the_validation_layers_are_silent(vulkan):
    pixels = np.random.default_rng(0).integers(0, 256, (45, 60, 3), np.uint8)
    Image.fromarray(pixels).save(vulkan.folder / "picture.png")
    model = small_detector(vulkan.folder / "model.onnx")
    words = ["detect", model, "picture.png", "--head", "yolov5", "--threshold", 0.3, "--strict"]
    [expected] = vulkan.json(*words, "--device", "cpu")
    [got] = vulkan.json(*words, "--precision", "fp32")  # A complaint would not be JSON.
    assert len(expected["detections"]) > 3
    for ours, theirs in zip(got["detections"], expected["detections"], strict=True):
        assert ours["class"] == theirs["class"]
        assert [ours["score"], *ours["box"]] == pytest.approx(
            [theirs["score"], *theirs["box"]], abs=0.02
        )


def test_auto_never_takes_a_software_renderer(tercel):
    devices = tercel.json("devices")
    [taken] = [each for each in devices if each["auto"]]
    assert devices[0]["device"] == "cpu"
    assert taken["usable"] and "software" not in taken["details"]


def test_a_device_that_is_not_there(vulkan):
    model = small_detector(vulkan.folder / "model.onnx")
    assert "no Vulkan device 99" in vulkan.error("bench", model, "--device", "vulkan:99")
    vulkan.env["VK_ICD_FILENAMES"] = vulkan.env["VK_DRIVER_FILES"] = "no driver.json"
    assert "--device cpu" in vulkan.error("bench", model)
    assert not any(each["device"].startswith("vulkan") for each in vulkan.json("devices"))


def test_the_number_of_variants_can_be_set(vulkan):
    model = small_detector(vulkan.folder / "model.onnx")
    vulkan.env["TERCEL_VULKAN_VARIANTS"] = "many"
    assert "from 1 to 8" in vulkan.error("bench", model)
    vulkan.env["TERCEL_VULKAN_VARIANTS"] = "1"
    assert vulkan.json("bench", model, "--duration", 0)[0]["host_steps"] == 0


def test_a_batch_too_large_for_the_device_is_one_clear_error(vulkan):
    s = Sketch()
    columns, rows = s.input(s.values(40_000, 1)), s.input(s.values(1, 40_000))
    model = s.save(vulkan.folder / "model.onnx", s.Add(columns, rows))
    [message] = vulkan.error("bench", model, "--duration", 0).splitlines()
    assert "smaller batch" in message
