"""Every task and cascade in `stream`, nvinfer's configs, the element, and jetson's commands."""

import json

import numpy as np
import pytest
from pictures import Net, colour_classifier, plain_picture, rows_detector
from PIL import Image
from test_deepstream import ini
from videos import (
    GREEN,
    HEIGHT,
    RED,
    WIDTH,
    box_at,
    dense_model,
    frame_with,
    launch,
    needs_gstreamer,
    pose_model,
    raw_source,
    square_detector,
)

SQUARES = [(RED, box_at(20, 20)), (GREEN, [100, 30, 160, 90])]
SCALED = "net-scale-factor=0.00392157"


@pytest.fixture
def folder(tmp_path):
    square_detector(tmp_path / "squares.onnx")
    colour_classifier(tmp_path / "colours.onnx")
    for task in ("segment", "matte", "depth"):
        dense_model(tmp_path / f"{task}.onnx", task)
    pose_model(tmp_path / "pose.onnx")
    Image.fromarray(frame_with(*SQUARES)).save(tmp_path / "a.png")
    return tmp_path


def drawing(path):
    return np.array(Image.open(path)).astype(int)


def assert_streams_as_it_predicts(tercel, photo, model, *flags):
    [alone] = tercel.json("predict", model, photo, *flags, "--top", 1)
    del alone["source"]
    lines = tercel.json("stream", photo, photo, "--no-track", "--model", model, *flags)
    assert [{key: line[key] for key in alone} for line in lines] == [alone] * 2
    return alone


@pytest.mark.parametrize(
    "words",
    [
        "segment.onnx",
        "matte.onnx",
        "depth.onnx",
        "pose.onnx",
        "colours.onnx --task embed",
        "squares.onnx --classes 1",
        "squares.onnx --then colours.onnx --mean 0 --std 50 --threshold 0.5",
        "squares.onnx --then colours.onnx --task embed --then segment.onnx",
        "squares.onnx --then pose.onnx --then colours.onnx",
    ],
)
def test_a_frame_gets_what_its_picture_would(tercel, folder, words):
    assert_streams_as_it_predicts(tercel, "a.png", *words.split())


@pytest.mark.parametrize(
    ("words", "key"),
    [
        ("yolo26n-seg-int8.onnx --classes person", "mask"),
        ("yolov8n-pose-int8.onnx", "keypoints"),
        ("scrfd-500m-kps.onnx --then osnet-x0.25.onnx", "embedding"),
    ],
)
def test_trained_models_too(tercel, data, words, key):
    words = [data / "tasks" / it if it.endswith(".onnx") else it for it in words.split()]
    found = assert_streams_as_it_predicts(tercel, data / "images/zidane.jpg", *words)
    assert len(found["detections"]) >= 2 and all(key in it for it in found["detections"])


def test_a_cascade_needs_a_finder(tercel, folder):
    flags = ["--model", "segment.onnx", "--then", "colours.onnx"]
    assert "put a detector first" in tercel.error("stream", "a.png", *flags)


def test_between_inferences_keypoints_move_with_their_box_and_maps_stay(tercel, folder):
    (folder / "scene").mkdir()
    for i in range(12):
        Image.fromarray(frame_with((RED, box_at(10 + 4 * i, 20)))).save(folder / f"scene/{i}.png")
    flags = ["scene", "--interval", 1]
    *_, seen, guessed = tercel.json(
        "stream", *flags, "--model", "squares.onnx", "--then", "pose.onnx"
    )
    [seen], [guessed] = seen["detections"], guessed["detections"]
    shift = np.subtract(guessed["box"], seen["box"])
    assert guessed["id"] == 1 and shift == pytest.approx([4, 0, 4, 0], abs=1)
    before, after = (it["detections"][0]["keypoints"] for it in (seen, guessed))
    assert np.subtract(after, before) == pytest.approx(np.tile([shift[0], 0, 0], (17, 1)), abs=0.1)

    lines = tercel.json("stream", *flags, "--model", "segment.onnx")
    assert lines[1]["shares"] == lines[0]["shares"] and lines[1]["inferred"] is False


def test_maps_are_drawn_into_their_tiles(tercel, folder):
    tercel("stream", "--model", "matte.onnx", "a.png", "a.png", "-o", "tiles.png")
    tiles = drawing(folder / "tiles.png")
    for left in (20, 660):  # A frame is three times its size here.
        assert tuple(tiles[3 * 35, left + 3 * 35]) == RED
        assert tiles[3 * 60, left + 3 * 130].min() > 250


@pytest.mark.parametrize(("threshold", "classes"), [(0, "012"), (0.7, "01")])
def test_nvinfer_segments(tercel, folder, threshold, classes):
    keys = f"onnx-file=segment.onnx {SCALED} network-type=2 segmentation-threshold={threshold}"
    result = tercel("stream", "--config", ini(folder / "a.txt", property=keys), "a.png", "--json")
    shares = json.loads(result.stdout)["shares"]
    assert sorted(shares) == list(classes) and "honoured" not in result.stderr
    assert shares["1"] == pytest.approx(60 * 60 / (WIDTH * HEIGHT))


def test_nvinfer_gives_masks(tercel, folder):
    net = Net([1, 3, 64, 64])
    rows = np.zeros((1, 100, 6 + 16 * 16))
    rows[0, 0] = [8, 8, 40, 40, 0.9, 0, *np.tile(np.repeat([0.9, 0.4], 8), 16)]
    net.save(folder / "masks.onnx", output=net.planted(rows))
    keys = "onnx-file=masks.onnx network-type=3 output-instance-mask=1 cluster-mode=4"
    keys += " parse-bbox-instance-mask-func-name=NvDsInferParseYoloSeg segmentation-threshold="
    photo = plain_picture(folder / "plain.png")
    for threshold, width in [("0.65", 16), ("0.3", 32)]:
        config = ini(folder / "a.txt", property=keys + threshold)
        [line] = tercel.json("stream", "--config", config, photo)
        [found] = line["detections"]
        assert line["task"] == "instance-segment"
        assert sum(found["mask"]["counts"][1::2]) == 32 * width


def test_secondary_models_detect_embed_and_follow_each_other(tercel, folder):
    rows_detector(folder / "quarter.onnx", [[32, 32, 64, 64, 0.9, 0]])
    second = "process-mode=2 net-scale-factor=0.01 onnx-file="
    configs = {
        "first": f"onnx-file=squares.onnx {SCALED} gie-unique-id=1",
        "inner": f"{second}colours.onnx network-type=1 operate-on-gie-id=2",
        "parts": f"{second}quarter.onnx gie-unique-id=2 operate-on-class-ids=1",
        "vectors": f"{second}colours.onnx network-type=100 operate-on-gie-id=1",
    }
    net = Net([1, 3, 8, 8])
    net.save(folder / "colours.onnx", out=net("Flatten", net("GlobalAveragePool", net.pixels)))
    flags = [f"--config={ini(folder / name, property=keys)}" for name, keys in configs.items()]
    lines = tercel.json("stream", *flags, "a.png", "--loop", 1, "-o", "kitti:out")
    assert lines[0]["detections"] == lines[1]["detections"]
    red, green = sorted(lines[0]["detections"], key=lambda it: it["class"])
    assert red["embedding"] == pytest.approx(RED / np.linalg.norm(RED), abs=0.01)
    [part] = green["detections"]
    assert part["box"] == [130, 60, 160, 90] and [it["class"] for it in part["classes"]] == [1]
    assert "detections" not in red and "classes" not in green and "embedding" not in part
    assert len((folder / "out/00_000_000000.txt").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("labels", "count", "name"),
    [
        ("a\n\nc\n", 3, "c"),
        ("a\n\nb\n\nc\n", 3, "c"),
        ("a;;c;", 3, "c"),
        ("a\nb\nc\nd\n", 3, "c"),
        ("a\nc\n", 3, None),
        ("a\n\nc\n", 4, None),
    ],
)
def test_a_label_file_never_shifts_the_names(tercel, folder, labels, count, name):
    rows_detector(folder / "rows.onnx", [[8, 8, 32, 32, 0.9, 2]])
    (folder / "labels.txt").write_text(labels)
    keys = f"onnx-file=rows.onnx labelfile-path=labels.txt num-detected-classes={count}"
    command = ["stream", "--config", ini(folder / "a.txt", property=keys), "a.png"]
    if name:
        assert tercel.json(*command)[0]["detections"][0]["label"] == name
    else:
        assert "a line for each class" in tercel.error(*command)


def test_nor_does_a_classifiers(tercel, folder):
    (folder / "labels.txt").write_text("red;blue")
    keys = "onnx-file=colours.onnx network-type=1 labelfile-path=labels.txt"
    config = ini(folder / "a.txt", property=keys)
    assert "3 classes" in tercel.error("stream", "--config", config, "a.png")


@needs_gstreamer
@pytest.mark.parametrize(
    "words", ["matte.onnx", "pose.onnx", "squares.onnx then pose.onnx classes 1"]
)
def test_the_element_draws_what_stream_does(tercel, folder, words):
    model, *rest = [folder / it if ".onnx" in it else it for it in words.split()]
    pairs = list(zip(["model", *rest[::2]], [model, *rest[1::2]], strict=True))
    tercel("stream", "a.png", *(f"--{key}={value}" for key, value in pairs), "-o", "out.png")
    env = {**tercel.env, "GST_PLUGIN_PATH": str(tercel.path.parent / "gstreamer-1.0")}
    element = f"tercelinfer device={tercel.device} draw=true "
    element += " ".join(f"{key}={value}" for key, value in pairs)
    source = raw_source(folder / "in.rgb", [frame_with(*SQUARES)])
    sinks = f"tee name=t ! queue ! filesink location={folder}/out.rgb"
    sinks += " t. ! queue ! fakesink silent=false"
    assert "RegionOfInterestMeta" in launch(f"{source} ! {element} ! {sinks}", "-v", env=env)
    drawn = np.fromfile(folder / "out.rgb", np.uint8).reshape(HEIGHT, WIDTH, 3)
    assert np.array_equal(drawn, drawing(folder / "out.png"))
    assert not np.array_equal(drawn, frame_with(*SQUARES))


@needs_gstreamer
def test_keypoints_travel_on_their_regions(tercel, folder):
    config = ini(
        folder / "second.txt", property="onnx-file=colours.onnx network-type=1 process-mode=2"
    )
    env = {**tercel.env, "GST_PLUGIN_PATH": str(tercel.path.parent / "gstreamer-1.0")}
    element = f"tercelinfer device={tercel.device}"
    first = f"{element} model={folder}/pose.onnx"
    second = f"{element} config-file-path={config} draw=true"
    source = raw_source(folder / "in.rgb", [frame_with()])
    launch(f"{source} ! {first} ! {second} ! filesink location={folder}/out.rgb", env=env)
    drawn = np.fromfile(folder / "out.rgb", np.uint8).reshape(HEIGHT, WIDTH, 3)
    assert drawn[58:62, 99:101].min(axis=2).max() > 200, "keypoint 8 is in the middle"


def test_segnet(tercel, folder):
    (folder / "colors.txt").write_text("0 0 255\n255 255 255 255\n0 0 0 0\n")
    flags = ["--model=segment.onnx", "--colors=colors.txt", "--alpha=51", "--filter_mode=point"]
    assert " 3600 " in tercel("segnet", *flags, "--stats", "a.png", "both.png").stdout
    both = drawing(folder / "both.png")
    assert both.shape == (HEIGHT, WIDTH * 3 // 2, 3)
    overlay = [tuple(both[y, x]) for x, y in [(35, 35), (130, 60), (5, 5)]]
    assert overlay == [(184, 16, 67), (255, 255, 255), (60, 60, 60)]
    assert tuple(both[17, WIDTH + 17]) == (0, 0, 255)

    tercel("segnet", *flags, "--visualize=mask", "--ignore-class=1", "a.png", "mask.png")
    assert drawing(folder / "mask.png")[[35, 60], [35, 130]].tolist() == [[0, 0, 255], [0, 0, 0]]
    assert "--model" in tercel.error("segnet", "--network=fcn-resnet18-voc", "a.png", status=2)


def test_depthnet(tercel, folder):
    tercel("depthnet", "--model=depth.onnx", "a.png", "both.png")
    both = drawing(folder / "both.png")
    assert np.array_equal(both[:, :WIDTH], frame_with(*SQUARES))
    assert tuple(both[35, WIDTH + 35]) == (68, 1, 84), "the farthest has viridis' first colour"
    flags = ["--visualize=depth", "--depth-size=0.5", "--colormap=inferno"]
    tercel("depthnet", "--model=depth.onnx", *flags, "a.png", "half.png")
    half = drawing(folder / "half.png")
    assert half.shape == (HEIGHT // 2, WIDTH // 2, 3) and tuple(half[17, 17]) == (252, 255, 164)


def test_backgroundnet(tercel, folder):
    blue = plain_picture(folder / "blue.png", (0, 0, 255), size=(7, 90))
    for flags, name, beneath in [
        ([], "clear.png", (*GREEN, 0)),
        ([], "black.jpg", (0, 0, 0)),
        ([f"--replace={blue}"], "new.png", (0, 0, 255)),
    ]:
        tercel("backgroundnet", "--model=matte.onnx", *flags, "a.png", name)
        drawn = drawing(folder / name)
        assert drawn[35, 35] == pytest.approx((*RED, 255)[: len(beneath)], abs=3)
        assert drawn[60, 130] == pytest.approx(beneath, abs=3)


def test_posenet(tercel, folder):
    photo = plain_picture(folder / "plain.png", (0, 0, 0), size=(256, 256))
    (folder / "colors.txt").write_text("255 255 255\n" * 17)
    flags = ["--model=pose.onnx", "--colors=colors.txt", photo, "out.png"]
    # The picture is four times the model's size. Keypoints 6 and 8 are joined over the hidden one.
    for overlay, levels in [
        ("keypoints", [255, 0, 0]),
        ("links", [255, 255, 0]),
        ("box", [0, 0, 255]),
    ]:
        printed = tercel("posenet", f"--overlay={overlay}", *flags).stdout
        assert printed == "posenet: detected 1 person(s)\n"
        assert drawing(folder / "out.png")[[104, 116, 32], [104, 116, 128], 0].tolist() == levels
