"""The Python package of the first release."""

import pickle
from pathlib import Path

import numpy as np
import onnx

import tercel
import tercel.backend as backend
from tercel.jetson.inference import detectNet, imageNet
from tercel.jetson.utils import cudaToNumpy, loadImage, saveImage, videoOutput, videoSource


def tensors():
    engine = tercel.load("double.onnx", device="cpu", precision="fp32", threads=1, strict=False)
    x = np.float32([[1, 2]])
    assert isinstance(engine, tercel.Engine) and engine(x).tolist() == [[2, 4]]
    assert engine.run({"x": x})["y"].tolist() == engine(x=x).tolist()
    [(name, dtype, shape)] = engine.inputs
    assert (name, dtype, shape, engine.outputs[0].name) == ("x", np.float32, (None, 2), "y")
    engine.compile({"x": (8, 2)})
    engine.save("double.tercel")
    for copy in ("double.tercel", engine.to_bytes()):
        assert tercel.load(copy)(x).tolist() == [[2, 4]]
    assert pickle.loads(pickle.dumps(engine))(x).tolist() == [[2, 4]]
    assert backend.prepare(onnx.load("double.onnx"), device="CPU").run(x)[0].tolist() == [[2, 4]]
    try:
        tercel.load("missing.onnx")
    except tercel.Error as error:
        assert "missing.onnx" in str(error)
    else:
        raise AssertionError


def operators():
    @tercel.operator("com.example", "Scale")
    def scale(x, factor=1.0):
        return x * factor

    assert tercel.load("scale.onnx")(np.float32([5])).tolist() == [15]


def classes():
    settings = {"mean": 0, "std": 1, "channels": "rgb", "fit": "stretch", "metadata": {}}
    classifier = tercel.Classifier("colours.onnx", top=2, batch=2, labels=list("rgb"), **settings)
    best = classifier("blue.png")
    [(class_id, label, score), _] = best
    assert (class_id, label) == (2, "b") and score > 0.9 and best[0].label == "b"
    assert isinstance(best, tercel.Classifications) and isinstance(best[0], tercel.Classification)
    assert best.class_ids[0] == 2 and best.scores.shape == (2,)
    pictures = [Path("blue.png"), Path("blue.png").read_bytes(), tercel.read_image("blue.png")]
    assert classifier(pictures) == [best] * 3
    assert pickle.loads(pickle.dumps(classifier))("blue.png") == best


def objects():
    engine = tercel.load("boxes.onnx")
    detector = tercel.Detector(engine, threshold=0.4, iou=0.5, max_detections=10, batch=1)
    found = detector("blue.png")
    rows = [(class_id, label, score, x1, y2) for class_id, label, score, (x1, _, _, y2) in found]
    assert rows == [(16, "dog", 0.75, 8, 32), (0, "person", 0.5, 40, 60)]
    assert isinstance(found, tercel.Detections) and isinstance(found[0], tercel.Detection)
    assert found.boxes.shape == (2, 4) and found.class_ids.tolist() == [16, 0]
    assert found[0]._asdict().keys() == {"class_id", "label", "score", "box"}
    assert "dog" in str(found) and detector.description
    found.save("boxes.png")
    tercel.write_image("boxes.png", found.draw())
    assert np.array_equal(tercel.read_image("boxes.png"), found.draw())


def jetson():
    image = loadImage("blue.png")
    class_id, confidence = imageNet(model="colours.onnx").Classify(image)
    assert class_id == 2 and confidence > 0.9
    net = detectNet(model="boxes.onnx", threshold=0.6)
    source, output = videoSource("blue.png"), videoOutput("frames/%i.png")
    while source.IsStreaming():
        image = source.Capture()
        [dog] = net.Detect(image, overlay="box,labels,conf")
        output.Render(image)
    assert (net.GetClassDesc(dog.ClassID), dog.Confidence, dog.Left) == ("dog", 0.75, 8)
    saveImage("copy.png", loadImage("frames/0.png"))
    assert np.array_equal(cudaToNumpy(loadImage("copy.png")), cudaToNumpy(image))


for part in (tensors, operators, classes, objects, jetson):
    part()
print("ok")
