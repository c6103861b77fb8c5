"""Pre-processing, picture files, labels and drawing."""

import json

import numpy as np
import pytest
from pictures import Net, colour_classifier, plain_picture, rows_detector, seen_by_model
from PIL import Image, ImageOps

RED = (200, 20, 90)


@pytest.fixture
def classifier(tmp_path):
    return colour_classifier(tmp_path / "colours.onnx")


def scores_of(line):
    return [entry["score"] for entry in sorted(line["classes"], key=lambda entry: entry["class"])]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def noise(height, width):
    return np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8)


def resized(pixels, height, width):
    """Bilinear, with half-pixel centres and no antialiasing."""
    for axis, size in enumerate((height, width)):
        old = pixels.shape[axis]
        positions = (np.arange(size) + 0.5) * old / size - 0.5
        pixels = np.apply_along_axis(
            lambda line, at=positions: np.interp(at, np.arange(len(line)), line), axis, pixels
        )
    return pixels


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "letterbox-top-left", "center-crop"])
def test_every_pixel_of_the_input(tercel, tmp_path, fit):
    pixels = noise(20, 33)
    Image.fromarray(pixels).save(tmp_path / "noise.png")
    net = Net([1, 3, 7, 14])
    model = net.save(tmp_path / "flat.onnx", scores=net("Sigmoid", net("Flatten", net.input)))
    flags = ["--fit", fit, "--channels", "bgr", "--mean", "100,120,140", "--std", "50,60,70"]
    [line] = tercel.json("classify", model, "noise.png", "--top", 999, *flags)

    wanted = np.full((7, 14, 3), 114.0)
    if fit == "stretch":
        wanted = resized(pixels, 7, 14)
    elif fit == "center-crop":
        wanted = resized(pixels, 10, 16)[1:8, 1:15]
    else:
        left = 1 if fit == "letterbox" else 0
        wanted[:, left : left + 12] = resized(pixels, 7, 12)
    wanted = ((wanted[..., ::-1] - [100, 120, 140]) / [50, 60, 70]).transpose(2, 0, 1)
    np.testing.assert_allclose(scores_of(line), 1 / (1 + np.exp(-wanted.ravel())), atol=1e-3)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 8, 8, 3), np.float32),
        ((4, 3, 8, 8), np.float32),
        ((1, 3, 8, 8), np.float16),
        (("n", "c", "h", "w"), np.float32),
    ],
)
def test_inputs_of_any_layout_get_imagenets_statistics(tercel, tmp_path, shape, dtype):
    model = colour_classifier(tmp_path / "model.onnx", shape, dtype)
    [line] = tercel.json("classify", model, plain_picture(tmp_path / "red.png", RED))
    logits = (np.array(RED) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert scores_of(line) == pytest.approx(softmax(logits), abs=2e-3)


def test_an_input_of_bytes_gets_the_pixels(tercel, tmp_path):
    model = colour_classifier(tmp_path / "model.onnx", (1, 8, 8, 3), np.uint8)
    [line] = tercel.json("classify", model, plain_picture(tmp_path / "dark.png", (3, 1, 2)))
    assert scores_of(line) == pytest.approx(softmax([3, 1, 2]), abs=1e-3)


def test_a_flag_beats_metadata_which_beats_the_default(tercel, tmp_path):
    metadata = {"tercel.channels": "bgr", "tercel.mean": "0", "tercel.std": "100"}
    model = colour_classifier(tmp_path / "model.onnx", metadata=metadata)
    result = tercel(
        "classify", model, plain_picture(tmp_path / "red.png", RED), "--std", 50, "--json"
    )
    logits = np.array(RED[::-1]) / 50
    assert scores_of(json.loads(result.stdout)) == pytest.approx(softmax(logits), abs=2e-3)
    assert result.stderr.endswith("assuming --fit center-crop\n")


def test_an_engine_keeps_labels_and_preprocessing(tercel, tmp_path, classifier):
    (tmp_path / "labels.txt").write_text("one\ntwo\nthree\n")
    flags = ["--labels", "labels.txt", "--channels", "bgr"]
    photo = plain_picture(tmp_path / "red.png", RED)
    tercel("build", classifier, "-o", "model.tercel", *flags)
    wanted = tercel.json("classify", classifier, photo, *flags)
    assert wanted[0]["classes"][0]["label"] == "three"
    assert tercel.json("classify", "model.tercel", photo) == wanted


@pytest.mark.parametrize(
    "contents",
    [
        b"\xef\xbb\xbfr\xc3\xb6d, ruby \r\ngreen\r\nblue\r\n\r\n",
        b"r\xc3\xb6d, ruby\r\rgreen\r\rblue",
        b"n01440764 r\xc3\xb6d, ruby\nn01443537 green\nn01484850 blue\n",
    ],
)
def test_label_files_as_people_save_them(tercel, tmp_path, classifier, contents):
    (tmp_path / "my labels.txt").write_bytes(contents)
    photo = plain_picture(tmp_path / "red.png", RED)
    [line] = tercel.json("classify", classifier, photo, "--labels", "my labels.txt")
    assert [entry["label"] for entry in line["classes"]] == ["röd, ruby", "blue", "green"]


def test_too_few_labels_are_refused(tercel, tmp_path, classifier):
    (tmp_path / "labels.txt").write_text("one\ntwo\n")
    photo = plain_picture(tmp_path / "red.png")
    message = tercel.error("classify", classifier, photo, "--labels", "labels.txt")
    assert "3 classes" in message and "2 labels" in message


def test_ultralytics_names_are_python_literals(tercel, tmp_path):
    names = repr({0: "a, b", 1: "o'clock", 2: "c"})
    model = rows_detector(tmp_path / "model.onnx", [1, 1, 9, 9, 0.5, 1], {"names": names})
    [line] = tercel.json("detect", model, plain_picture(tmp_path / "photo.png"))
    assert line["detections"][0]["label"] == "o'clock"


def test_formats_and_orientations_decode_as_in_pillow(tercel, tmp_path):
    picture = Image.fromarray(noise(9, 14))
    files = [tmp_path / f"plain.{extension}" for extension in ("bmp", "gif", "tga", "ppm")]
    for file in files:
        picture.save(file)
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        for extension in ("jpg", "png"):
            files.append(tmp_path / f"turned{orientation}.{extension}")
            picture.save(files[-1], exif=exif)
    files.append(tmp_path / "inks.jpg")
    picture.convert("CMYK").save(files[-1])
    for file, got in zip(files, seen_by_model(tercel, files), strict=True):
        wanted = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        np.testing.assert_allclose(got.astype(int), np.array(wanted), atol=2, err_msg=str(file))


def test_unreadable_pictures_are_reported_and_skipped(tercel, tmp_path, classifier):
    good = [plain_picture(tmp_path / "photos" / name) for name in ("a.png", "sub/z.JPG")]
    for extension in ("jpg", "png"):
        cut = tmp_path / "photos" / f"cut.{extension}"
        Image.fromarray(noise(64, 64)).save(cut)
        cut.write_bytes(cut.read_bytes()[:1500])
    (tmp_path / "photos" / "empty.jpg").touch()
    (tmp_path / "photos" / "notes.txt").write_text("not a picture")
    result = tercel("classify", classifier, tmp_path / "photos", "gone.png", "--json", status=1)
    assert [json.loads(line)["source"] for line in result.stdout.splitlines()] == [*map(str, good)]
    for part in ("cut.jpg", "cut.png", "empty.jpg", "gone.png", "skipped 4 of 6"):
        assert part in result.stderr


def test_wildcards_and_batches_keep_each_pictures_result(tercel, tmp_path, classifier):
    for i in range(7):
        plain_picture(tmp_path / f"photo{i}.png", tuple(np.roll(RED, i)), (20 + i, 30))
    lines = tercel.json("classify", classifier, "photo*.png", "--batch", 3)
    assert [line["classes"][0]["class"] for line in lines] == [i % 3 for i in range(7)]


def test_boxes_and_labels_are_drawn(tercel, tmp_path):
    model = rows_detector(
        tmp_path / "model.onnx", [[4, 16, 28, 60, 0.9, 0], [36, 16, 60, 60, 0.8, 1]]
    )
    photo = plain_picture(tmp_path / "photo.png", size=(640, 640))
    tercel("detect", model, photo, "-o", "out.png")
    drawn = np.array(Image.open(tmp_path / "out.png"))
    grey, first, second = (tuple(drawn[400, x]) for x in (150, 40, 360))
    assert grey == (128, 128, 128) and len({grey, first, second}) == 3
    tag = drawn[142:158, 42:130].reshape(-1, 3)
    assert 0.3 < (tag == first).all(axis=1).mean() < 0.95  # Letters, on the box's colour.


def test_drawing_loses_no_picture(tercel, tmp_path):
    model = rows_detector(tmp_path / "model.onnx", [])
    photos = [plain_picture(tmp_path / folder / "photo.png") for folder in "ab"]
    assert "original" in tercel.error("detect", model, photos[0], "-o", "a", status=2)
    assert "2 pictures" in tercel.error("detect", model, *photos, "-o", "one.png", status=2)
    tercel("detect", model, *photos, "-o", "drawn")
    assert len(list((tmp_path / "drawn").iterdir())) == 2


def test_imagenet_through_a_link(tercel, tmp_path, classifier):
    (tmp_path / "imagenet").symlink_to(tercel.path)
    tercel.path = tmp_path / "imagenet"
    photo = plain_picture(tmp_path / "red.png", (100, 0, 0))
    flags = [f"--model={classifier}", "--output_blob=logits", "--topK=2", "--mean=0", "--std=100"]
    lines = tercel(*flags, "--precision=fp32", f"file://{photo}", "out.png").stdout.splitlines()
    assert [line[:17] + line[19:] for line in lines] == [
        "imagenet:  57.611% class #0 (0)",
        "imagenet:  21.194% class #1 (1)",
    ]
    assert (tmp_path / "out.png").exists()


def test_a_classifier_is_not_taken_for_a_detector(tercel, tmp_path, classifier):
    message = tercel.error("detect", classifier, plain_picture(tmp_path / "photo.png"))
    assert "classifier" in message and "tercel classify" in message
