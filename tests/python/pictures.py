"""Small generated models and pictures, whose right answers are known."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image


class Net:
    """Writes an ONNX graph. Arrays among a node's inputs become weights."""

    def __init__(self, shape, name="images", dtype=np.float32, opset=13):
        self.nodes, self.weights, self.inputs = [], [], []
        self.opset = opset
        self.input = self.add_input(name, shape, dtype)
        self.pixels = self.input
        if shape[-1] == 3:
            self.pixels = self("Transpose", self.input, perm=[0, 3, 1, 2])

    def add_input(self, name, shape, dtype):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def value(self, array):
        if isinstance(array, str):
            return array
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def __call__(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"value{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(helper.make_node(op_type, map(self.value, inputs), names, **attributes))
        return names[0] if outputs == 1 else names

    def planted(self, array, after=None):
        """`array`, whatever the picture. `after` is an operator for the body, ahead of its end."""
        body = self("GlobalAveragePool", self.pixels)
        body = self(after, body) if after else body
        zero = self("Conv", body, np.zeros((1, 3, 1, 1)))
        return self("Add", self("Reshape", zero, [-1] + [1] * (array.ndim - 1)), array)

    def save(self, path, metadata=None, **outputs):
        """An output is a value of float32, or a value and its type."""
        declared = []
        for name, output in outputs.items():
            value, dtype = output if isinstance(output, tuple) else (output, np.float32)
            self.nodes.append(helper.make_node("Identity", [value], [name]))
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            declared.append(helper.make_tensor_value_info(name, element, None))
        graph = helper.make_graph(self.nodes, "net", self.inputs, declared, self.weights)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("TRT", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, path)
        return path


def colour_classifier(path, shape=("batch", 3, 8, 8), dtype=np.float32, metadata=None):
    """Its three classes' logits are the means of its input's channels."""
    net = Net(list(shape), dtype=dtype)
    pixels = net("Cast", net.pixels, to=onnx.TensorProto.FLOAT)
    return net.save(path, metadata, logits=net("Flatten", net("GlobalAveragePool", pixels)))


def rows_detector(path, rows, metadata=None):
    """Finds the same rows of x1, y1, x2, y2, score and class in any picture of 64 by 64."""
    net = Net([1, 3, 64, 64])
    padded = np.zeros((1, 300, 6))
    padded[0, : len(rows)] = np.reshape(rows, (-1, 6))
    return net.save(path, metadata, output0=net.planted(padded))


def plain_picture(path, colour=(128, 128, 128), size=(64, 64)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def seen_by_model(tercel, files):
    """The pixels that tercel decodes, by way of drawing no boxes on them."""
    model = rows_detector(tercel.folder / "blind.onnx", [])
    tercel("detect", model, *files, "-o", tercel.folder / "seen" / "%i.png")
    return [np.array(Image.open(tercel.folder / "seen" / f"{i}.png")) for i in range(len(files))]


def iou(a, b):
    width = max(0, min(a[2], b[2]) - max(a[0], b[0]))
    height = max(0, min(a[3], b[3]) - max(a[1], b[1]))
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height)


def mask_of(detection):
    """From COCO's run lengths."""
    counts = detection["mask"]["counts"]
    by_column = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
    return by_column.reshape(detection["mask"]["size"][::-1]).T
