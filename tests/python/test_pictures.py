"""Pre-processing, picture files, labels and drawing."""

import json
import os
import resource
import struct
import zlib

import numpy as np
import pillow_heif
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
    flags += ["--resample", "linear"]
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
    assert result.stderr.endswith(
        "assuming --fit center-crop --crop 0.875 --resample linear --scores softmax\n"
    )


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


def test_labels_in_another_encoding_are_refused_by_line(tercel, tmp_path, classifier):
    (tmp_path / "labels.txt").write_bytes("red\ngrön\nblue".encode("latin-1"))
    photo = plain_picture(tmp_path / "red.png")
    message = tercel.error("classify", classifier, photo, "--labels", "labels.txt")
    assert "line 2: 'gr?n' is not plain UTF-8" in message


def test_names_forge_no_lines_and_any_bytes_are_drawn(tercel, tmp_path):
    rows = [[1, 1, 9, 9, 0.5, 0]]
    model = rows_detector(tmp_path / "model.onnx", rows, {"names": "['a\nb\x1b####']"})
    model.write_bytes(model.read_bytes().replace(b"####", b"\xff\xc3(\x80"))
    photo = plain_picture(tmp_path / "c\nd.png")
    result = tercel("detect", model, photo.name, "gone\n.png", "-o", "drawn", status=1)
    name, found = result.stdout.splitlines()
    assert name == "c?d.png" and "a?b???(?" in found
    assert all(line.startswith("tercel: ") for line in result.stderr.splitlines())


def test_blank_labels_are_not_guessed_at(tercel, tmp_path):
    (tmp_path / "labels.txt").write_text("one\n\ntwo\n")
    model = rows_detector(tmp_path / "model.onnx", [1, 1, 9, 9, 0.5, 1])
    photo = plain_picture(tmp_path / "photo.png")
    assert "label 2 is blank" in tercel.error("detect", model, photo, "--labels", "labels.txt")


def test_too_few_labels_are_refused(tercel, tmp_path, classifier):
    (tmp_path / "labels.txt").write_text("one\ntwo\n")
    photo = plain_picture(tmp_path / "red.png")
    message = tercel.error("classify", classifier, photo, "--labels", "labels.txt")
    assert "3 classes" in message and "2 labels" in message


@pytest.mark.parametrize(
    "literal", [{0: "a, b", 2: "c", 1: "o'clock"}, {"1": "o'clock", "0": "7"}, ["3", "o'clock"]]
)
def test_ultralytics_names_are_python_literals(tercel, tmp_path, literal):
    names = repr(literal)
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


def smooth(height, width):
    """Different in every corner, and kind to lossy codecs."""
    return Image.fromarray(noise(2, 3)).resize((width, height), Image.Resampling.BILINEAR)


def test_webp_tiff_and_avif_decode_as_in_pillow_whatever_their_names(tercel, tmp_path):
    picture = smooth(64, 96)
    clear = picture.copy()
    clear.putalpha(100)
    saved = [
        (clear, "webp", {"lossless": True}),
        (picture, "webp", {"save_all": True, "append_images": [picture.rotate(180)]}),
        (clear, "tiff", {"compression": "tiff_lzw"}),
        (picture, "tiff", {"compression": "jpeg"}),
        (picture, "tiff", {"big_tiff": True}),
        *((picture.convert(mode), "tiff", {}) for mode in ("1", "L", "P", "CMYK")),
        (clear, "avif", {"subsampling": "4:4:4", "speed": 10}),
    ]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        keys = {"exif": exif.tobytes(), "subsampling": "4:4:4", "speed": 10}
        saved += [(picture, kind, keys) for kind in ("webp", "tiff", "avif")]
    files = [tmp_path / f"{i}-{kind}.jpg" for i, (_, kind, _) in enumerate(saved)]
    for file, (image, kind, keys) in zip(files, saved, strict=True):
        image.save(file, kind, **keys)
    for file, got in zip(files, seen_by_model(tercel, files), strict=True):
        wanted = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        np.testing.assert_allclose(got.astype(int), np.array(wanted), atol=2, err_msg=str(file))


def test_heic(tercel, tmp_path):
    picture = smooth(64, 96)
    pillow_heif.from_pillow(picture).save(tmp_path / "plain.heic", quality=95)
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(picture).save(tmp_path / "turned.heif", quality=95, exif=exif.tobytes())
    plain, turned = seen_by_model(tercel, ["plain.heic", "turned.heif"])
    assert np.abs(plain.astype(int) - picture).mean() < 2
    assert np.abs(turned.astype(int) - np.rot90(picture, -1)).mean() < 2


def test_folders_give_pictures_under_any_usual_name(tercel, tmp_path, classifier):
    names = ["a.jfif", "b.JPE", "c.heif", "download", "scan.001"]
    contents = plain_picture(tmp_path / "photo.jpg").read_bytes()
    (tmp_path / "set").mkdir()
    for name in names:
        (tmp_path / "set" / name).write_bytes(contents)
    (tmp_path / "set/README").write_text("BMW pictures")
    lines = tercel.json("classify", classifier, "set")
    assert [line["source"] for line in lines] == [f"set/{name}" for name in names]


def test_a_closed_subfolder_is_reported_and_skipped(tercel, tmp_path, classifier):
    for name in ("a/1.png", "b/2.png", "c/3.png"):
        plain_picture(tmp_path / "set" / name)
    (tmp_path / "set/b").chmod(0)
    words = ["classify", classifier, "set", "--json", "--device", "cpu"]
    if os.geteuid() == 0:  # Root could read it.
        words = ["--bounding-set=-dac_override,-dac_read_search", tercel.path, *words]
        tercel.path = "setpriv"
    result = tercel(*words, status=1)
    (tmp_path / "set/b").chmod(0o700)
    assert len(result.stdout.splitlines()) == 2
    assert "set/b: " in result.stderr and "Permission denied" in result.stderr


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


def test_pnm_of_any_depth(tercel, tmp_path):
    files = {
        "deep.pgm": b"P5 600 600 65535\n" + b"\xc8\xc8" * 360_000,
        "ten.ppm": b"P6\n# Ten bits\n1 1\n1023\n" + struct.pack(">3H", 1023, 0, 341),
        "four.ppm": b"P6 1 1 15 \x0a\x0f\x00",
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    seen = [pixels[-1, -1].tolist() for pixels in seen_by_model(tercel, list(files))]
    assert seen == [[200, 200, 200], [255, 0, 85], [170, 255, 0]]


def test_no_format_makes_up_what_is_cut_off(tercel, tmp_path, classifier):
    names = []
    for extension in ("bmp", "gif", "tga", "ppm", "webp", "tiff", "avif"):
        Image.fromarray(noise(40, 40)).save(whole := tmp_path / f"whole.{extension}")
        for kept in (600, -40):
            names.append(f"{kept}.{extension}")
            (tmp_path / names[-1]).write_bytes(whole.read_bytes()[:kept])
    message = tercel.error("classify", classifier, *(f"./{name}" for name in names))
    assert message.count("cut short") == len(names)


def png_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    checked = header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + checked + b"\0\0\0\0IDAT"


def test_enormous_pictures_are_refused_with_their_size(tercel, tmp_path, classifier):
    (tmp_path / "past.png").write_bytes(png_header(20_000))
    (tmp_path / "past.ppm").write_bytes(b"P6 2000000000 2000000000 255\n0")
    (tmp_path / "within.png").write_bytes(png_header(15_000))
    assert tercel.error("classify", classifier, "past.*").count("250 megapixels") == 2
    tercel.cap_memory(600)
    message = tercel.error("classify", classifier, "within.png", "--threads", 1)
    assert "15000x15000 needs up to 675 MB" in message


def test_large_pictures_that_fit_one_at_a_time_are_all_read(tercel, tmp_path, classifier):
    plain_picture(tmp_path / "set/0.jpg")
    large = plain_picture(tmp_path / "set/1.jpg", size=(8000, 5000))
    for number in range(2, 5):
        (tmp_path / f"set/{number}.jpg").symlink_to(large)
    tercel.cap_memory(260, resource.RLIMIT_DATA)
    flags = ["set", "--threads", 1, "--resample", "linear"]
    assert len(tercel.json("classify", classifier, *flags, "--batch", 4)) == 5
    assert len(tercel.json("stream", "--model", classifier, *flags)) == 5


def test_linked_folders_are_searched_once(tercel, tmp_path, classifier):
    plain_picture(tmp_path / "elsewhere/a.png")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/linked").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../set")
    (tmp_path / "set/knot").symlink_to("knot")
    lines = tercel.json("classify", classifier, "set")
    assert [line["source"] for line in lines] == ["set/linked/a.png"]


def test_a_full_disk_leaves_the_old_picture(tercel, tmp_path):
    model = rows_detector(tmp_path / "model.onnx", [])
    Image.fromarray(noise(64, 64)).save(tmp_path / "photo.png")
    old = plain_picture(tmp_path / "out/a.png").read_bytes()
    tercel.limits[resource.RLIMIT_FSIZE] = 4000
    message = tercel.error("detect", model, "photo.png", "-o", "out/a.png", "--overwrite")
    assert "free space" in message
    assert [file.read_bytes() for file in (tmp_path / "out").iterdir()] == [old]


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
