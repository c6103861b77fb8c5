"""What a network is given, against Pillow and OpenCV, and as the configs beside it say."""

import json

import cv2
import numpy as np
import pytest
from pictures import Net, colour_classifier, plain_picture
from PIL import Image

BILINEAR, BICUBIC = Image.Resampling.BILINEAR, Image.Resampling.BICUBIC
PLAIN = ["--mean", "0", "--std", "1"]
SIDE = 12


def window(folder, metadata=None):
    """A classifier whose scores show its whole input."""
    folder.mkdir(parents=True, exist_ok=True)
    net = Net([1, 3, SIDE, SIDE])
    scores = net("Sigmoid", net("Div", net("Flatten", net.input), 256.0))
    return net.save(folder / "model.onnx", metadata, scores=scores)


def noise(tercel, width, height):
    pixels = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    Image.fromarray(pixels).save(tercel.folder / "noise.png")
    return Image.fromarray(pixels)


def input_of(tercel, model, *flags):
    [line] = tercel.json("classify", model, "noise.png", "--top", 999, "--precision=fp32", *flags)
    scores = np.array([it["score"] for it in sorted(line["classes"], key=lambda it: it["class"])])
    return (256 * np.log(scores / (1 - scores))).reshape(3, SIDE, SIDE).transpose(1, 2, 0)


def expect_input(tercel, wanted, model, *flags):
    np.testing.assert_allclose(input_of(tercel, model, *flags), np.asarray(wanted), atol=0.15)


def cropped(picture, size, left, top, resampling=BICUBIC):
    return np.array(picture.resize(size, resampling))[top : top + SIDE, left : left + SIDE]


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "lanczos"])
def test_pillows_filters_give_its_bytes(tercel, tmp_path, name):
    model = window(tmp_path)
    for size in [(97, 41), (5, 7), (12, 200), (1, 2)]:
        wanted = noise(tercel, *size).resize((SIDE, SIDE), Image.Resampling[name.upper()])
        expect_input(tercel, wanted, model, "--fit=stretch", f"--resample=pil-{name}", *PLAIN)


@pytest.mark.parametrize("name", ["linear", "nearest"])
def test_opencvs_filters(tercel, tmp_path, name):
    model = window(tmp_path)
    kind = {"linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST_EXACT}[name]
    for size in [(97, 41), (5, 7)]:
        wanted = cv2.resize(np.float32(noise(tercel, *size)), (SIDE, SIDE), interpolation=kind)
        expect_input(tercel, wanted, model, "--fit=stretch", f"--resample={name}", *PLAIN)


def test_opencvs_arithmetic_on_bytes(tercel, tmp_path):
    model = window(tmp_path)
    for size in [(97, 41), (24, 24), (5, 19)]:
        wanted = cv2.resize(np.array(noise(tercel, *size)), (SIDE, SIDE))
        expect_input(tercel, wanted, model, "--fit=stretch", "--resample=opencv", *PLAIN)


def test_families_crop_as_they_were_trained(tercel, tmp_path):
    picture = noise(tercel, 61, 40)
    # torchvision cuts 13.7 and 19.8 down, and rounds the starts of 3.5 and 0.5 to even.
    expect_input(tercel, cropped(picture, (19, 13), 4, 0, BILINEAR), window(tmp_path), *PLAIN)
    whole_side = cropped(picture, (18, 12), 3, 0, BILINEAR)
    expect_input(tercel, whole_side, window(tmp_path, {"author": "Ultralytics"}), *PLAIN)
    stretching = window(tmp_path, {"tercel.fit": "stretch"})
    expect_input(tercel, whole_side, stretching, "--crop", 1, *PLAIN)


def write(path, config):
    path.write_text(json.dumps(config))


def processor(name, **keys):
    return {"image_processor_type": f"{name}ImageProcessor", "do_normalize": False, **keys}


SQUARE = {"height": SIDE, "width": SIDE}
RAW = {"mean": [0] * 3, "std": [1 / 255] * 3}


@pytest.mark.parametrize(
    ("config", "size", "left", "top", "resampling"),
    [
        ({"pretrained_cfg": {**RAW, "crop_pct": 0.9}}, (19, 13), 4, 0, BICUBIC),
        (
            {"pretrained_cfg": {**RAW, "crop_pct": 0.8, "crop_mode": "squash"}},
            (15, 15),
            2,
            2,
            BICUBIC,
        ),
        (processor("ViT", size=SIDE), (12, 12), 0, 0, BILINEAR),
        (processor("ConvNext", size=SIDE), (19, 13), 3, 0, BICUBIC),
        (processor("ConvNext", size={"shortest_edge": 384}), (12, 12), 0, 0, BICUBIC),
        (processor("CLIP", size=SIDE, crop_size=SIDE), (18, 12), 3, 0, BICUBIC),
        (processor("DeiT", size=15, crop_size=SQUARE, resample=2.0), (15, 15), 1, 1, BILINEAR),
        (processor("Beit", size=SQUARE, crop_size=8), (12, 12), 0, 0, BICUBIC),
        (processor("PoolFormer", size=SIDE, crop_size=SIDE, crop_pct=0.8), (22, 15), 5, 1, BICUBIC),
    ],
)
def test_configs_beside_a_model_give_its_geometry(
    tercel, tmp_path, config, size, left, top, resampling
):
    name = "config.json" if "pretrained_cfg" in config else "preprocessor_config.json"
    write(tmp_path / name, {**config, "do_rescale": False})
    wanted = cropped(noise(tercel, 61, 40), size, left, top, resampling)
    expect_input(tercel, wanted, window(tmp_path))


def test_timms_border_has_the_colour_of_the_mean(tercel, tmp_path):
    mean = [0.485, 0.456, 0.406]
    recipe = {**RAW, "mean": mean, "crop_pct": 0.8, "crop_mode": "border"}
    write(tmp_path / "config.json", {"pretrained_cfg": recipe})
    wanted = Image.new("RGB", (SIDE, SIDE), (124, 116, 104))
    wanted.paste(noise(tercel, 61, 30).resize((15, 7), BICUBIC), (-2, 2))
    expect_input(tercel, np.array(wanted) - np.multiply(mean, 255), window(tmp_path))


def test_efficientnet_divides_twice_and_an_engine_file_remembers(tercel, tmp_path):
    model = window(tmp_path / "repository/onnx")
    keys = {"image_mean": 0.5, "image_std": [0.1, 0.2, 0.4], "include_top": True, "size": SQUARE}
    keys |= {"rescale_offset": True, "rescale_factor": 1 / 127.5}
    write(tmp_path / "repository/preprocessor_config.json", keys)
    pixels = np.array(noise(tercel, SIDE, SIDE))
    tercel("build", model, "-o", "model.tercel")
    wanted = (pixels / 127.5 - 1 - 0.5) / np.square([0.1, 0.2, 0.4])
    expect_input(tercel, wanted, "model.tercel")


@pytest.mark.parametrize(
    ("keys", "reason", "flag"),
    [
        ({"resample": 4}, "filter 4", "--resample=linear"),
        ({"do_pad": True}, "do_pad", "--fit=stretch"),
        ({"do_thumbnail": True}, "do_thumbnail", "--fit=stretch"),
        ({"image_mean": [1, 2]}, "image_mean", "--mean=0"),
        ({"data_config": {"crop_mode": "mirror"}}, "mirror", "--fit=letterbox"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused_for_pictures(
    tercel, tmp_path, keys, reason, flag
):
    model = window(tmp_path)
    noise(tercel, 3, 3)
    write(tmp_path / "preprocessor_config.json", keys)
    message = tercel.error("classify", model, "noise.png")
    assert reason in message and flag.split("=")[0] in message
    tercel("classify", model, "noise.png", flag)
    assert tercel.run(model, {"images": np.zeros((1, 3, SIDE, SIDE), np.float32)})


def test_only_a_models_config_counts(tercel, tmp_path):
    model = window(tmp_path)
    noise(tercel, 3, 3)
    (tmp_path / "config.json").write_text('// Of some other program.\n{"port": 80}')
    assert "config.json" not in tercel("classify", model, "noise.png").stderr
    (tmp_path / "config.json").write_text('{"id2label": {"0": "cut sho')
    assert "config.json" in tercel.error("classify", model, "noise.png")
    write(tmp_path / "config.json", {"id2label": {i: f"name {i}" for i in range(3 * SIDE**2)}})
    result = tercel("classify", model, "noise.png")
    assert "following config.json" in result.stderr and "name " in result.stdout


def test_a_multi_label_config_asks_for_a_sigmoid(tercel, tmp_path):
    model = colour_classifier(tmp_path / "model.onnx")
    write(tmp_path / "config.json", {"problem_type": "multi_label_classification"})
    [line] = tercel.json("classify", model, plain_picture(tmp_path / "a.png", (2, 1, 0)), *PLAIN)
    wanted = 1 / (1 + np.exp([-2, -1, 0]))
    assert [it["score"] for it in line["classes"]] == pytest.approx(wanted, abs=1e-3)


def test_darknets_classifiers_see_the_middle(tercel, tmp_path):
    (tmp_path / "net.cfg").write_text("[net]\nwidth=4\nheight=4\n[avgpool]\n[softmax]\n")
    (tmp_path / "net.weights").write_bytes(np.int32([0, 2, 0, 0, 0]).tobytes())
    pixels = np.full((4, 12, 3), (255, 0, 0), np.uint8)
    pixels[:, 4:8] = (0, 255, 0)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    best = tercel.json("classify", "net.cfg", "a.png")[0]["classes"][0]
    assert (best["class"], best["score"]) == (1, pytest.approx(np.e / (np.e + 2), abs=1e-3))
