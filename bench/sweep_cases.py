"""The sweep's cases: operators in realistic and awkward shapes, written as expressions."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from program import Array

Shape = Sequence[int]


@dataclass(frozen=True, eq=False)
class Seeded:
    """A tensor of uniform values, which is an input of the model unless it is a weight."""

    shape: Shape
    low: float = -1
    high: float = 1
    dtype: type = np.float32
    is_weight: bool = False

    def __str__(self) -> str:
        return "x".join(map(str, self.shape))

    def values(self, generator: np.random.Generator) -> Array:
        values = generator.random(self.shape, np.float32) * (self.high - self.low) + self.low
        # Halves hold these floats exactly, so ranks and comparisons are the same in FP16.
        return (values.astype(np.float16) if self.dtype is np.float32 else values).astype(
            self.dtype
        )


class Op:
    """A node. An input is another one, a Seeded, a constant, or None if it is left out."""

    def __init__(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> None:
        self.kind, self.inputs, self.outputs, self.attributes = kind, inputs, outputs, attributes

    def __str__(self) -> str:
        parts = [str(each) for each in self.inputs if each is not None]
        parts += [f"{name}={value}" for name, value in self.attributes.items()]
        return f"{self.kind}({' '.join(part.replace(', ', ',') for part in parts)})"


def build(cases: Sequence[Op]) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """One model of them all, and its inputs. The names in case 7 start with "case7_"."""
    graph = helper.make_graph([], "sweep", [], [])
    feeds: dict[str, Array] = {}

    def add(term: Any, name: str, generator: np.random.Generator) -> list[str]:
        if term is None:
            return [""]
        if isinstance(term, Op):
            inputs = [add(each, f"{name}_{i}", generator)[0] for i, each in enumerate(term.inputs)]
            outputs = [f"{name}_out{i}" for i in range(term.outputs)]
            graph.node.append(helper.make_node(term.kind, inputs, outputs, name, **term.attributes))
            return outputs
        array = term.values(generator) if isinstance(term, Seeded) else np.asarray(term)
        if isinstance(term, Seeded) and not term.is_weight:
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
            feeds[name] = array
        else:
            constant = array.astype(np.float32) if array.dtype == np.float64 else array
            graph.initializer.append(numpy_helper.from_array(constant, name))
        return [name]

    for number, case in enumerate(cases):
        outputs = add(case, f"case{number}_", np.random.default_rng(list(str(case).encode())))
        graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
    ), feeds


def x(*shape: int) -> Seeded:
    return Seeded(shape)


def positive(*shape: int) -> Seeded:
    return Seeded(shape, 0.1, 2)


def indices(bound: int, *shape: int) -> Seeded:
    return Seeded(shape, 0, bound - 0.5, np.int64)


def weights(*shape: int) -> Seeded:
    limit = math.prod(shape[1:]) ** -0.5
    return Seeded(shape, -limit, limit, is_weight=True)


def conv(shape: Shape, filters: int, *window: int, group: int = 1, **steps: int) -> Op:
    """With padding that keeps the size, unless the windows do not overlap."""
    rank = len(shape) - 2
    window = window * (rank // len(window))
    pads = [(side - 1) * steps.get("dilations", 1) // 2 for side in window]
    attributes: dict[str, Any] = {name: [step] * rank for name, step in steps.items()}
    if any(pads) and max(window) != steps.get("strides"):
        attributes["pads"] = pads * 2
    if group > 1:
        attributes["group"] = group
    filter_weights = weights(filters, shape[1] // group, *window)
    return Op("Conv", x(*shape), filter_weights, weights(filters), **attributes)


def dense_layers() -> Iterator[Op]:
    yield conv((1, 3, 224, 224), 64, 7, strides=2)
    yield conv((1, 3, 224, 224), 192, 16, strides=16)
    yield conv((1, 3, 224, 224), 96, 4, strides=4)
    yield conv((1, 3, 227, 227), 64, 11, strides=4)
    yield conv((1, 1, 224, 224), 32, 5)
    yield conv((1, 1, 512, 512), 1, 3)
    yield conv((1, 1, 256, 256), 1, 15)
    yield conv((1, 3, 256, 256), 3, 3)
    yield conv((1, 6, 192, 192), 16, 7, strides=2)
    yield conv((1, 12, 160, 160), 16, 3)
    yield conv((1, 32, 160, 160), 1, 3)
    yield conv((1, 32, 160, 160), 1, 1)
    yield conv((1, 64, 96, 96), 3, 9)
    yield conv((1, 2, 80, 80), 1, 7)
    yield conv((1, 256, 40, 40), 2, 3)
    yield conv((1, 16, 20, 8400), 1, 1)
    yield conv((1, 17, 61, 67), 19, 3)
    yield conv((1, 64, 56, 56), 64, 3)
    yield conv((1, 48, 35, 35), 64, 5)
    yield conv((1, 128, 17, 17), 128, 1, 7)
    yield conv((1, 128, 17, 17), 128, 7, 1)
    yield conv((1, 256, 33, 33), 64, 3, dilations=12)
    yield conv((1, 64, 64, 64), 64, 3, dilations=2)
    yield conv((1, 32, 97, 97), 48, 5, strides=3)
    yield conv((1, 256, 56, 56), 128, 1, strides=2)
    yield conv((1, 512, 2, 2), 512, 3)
    yield conv((1, 256, 1, 1), 256, 3)
    yield conv((1, 2048, 7, 7), 10, 1)
    yield conv((1, 512, 7, 7), 16, 7, strides=7)
    yield conv((200, 64, 7, 7), 64, 3)
    yield conv((1, 64, 2000), 64, 9)
    yield conv((1, 1, 16000), 64, 10, strides=5)


def grouped_layers() -> Iterator[Op]:
    for channels, side, window in [
        (32, 112, 3),
        (960, 7, 3),
        (240, 28, 5),
        (96, 56, 7),
        (58, 28, 3),
    ]:
        yield conv((1, channels, side, side), channels, window, group=channels)
    yield conv((1, 96, 112, 112), 96, 3, group=96, strides=2)
    yield conv((1, 64, 56, 56), 64, 7, group=64, strides=2)
    yield conv((1, 64, 28, 28), 64, 13, group=64)
    yield conv((1, 64, 28, 28), 64, 31, group=64)
    yield conv((1, 64, 64, 64), 64, 1, 21, group=64)
    yield conv((1, 64, 64, 64), 64, 21, 1, group=64)
    yield conv((1, 192, 33, 33), 192, 3, group=192, dilations=6)
    yield conv((1, 3, 256, 256), 3, 11, group=3)
    yield conv((1, 512, 7, 7), 512, 7, group=512, strides=7)
    yield conv((1, 32, 56, 56), 64, 3, group=32)
    yield conv((1, 64, 56, 56), 32, 3, group=32)
    yield conv((1, 128, 56, 56), 128, 3, group=32)
    yield conv((1, 256, 28, 28), 256, 3, group=32)
    yield conv((1, 144, 28, 28), 144, 3, group=6, strides=2)
    yield conv((1, 240, 28, 28), 60, 1, group=3)


def other_layers() -> Iterator[Op]:
    for shape, filters, side, stride, group in [
        ((1, 64, 80, 80), 64, 2, 2, 1),
        ((1, 256, 16, 12), 128, 4, 2, 1),
        ((1, 32, 64, 64), 3, 3, 2, 1),
        ((1, 64, 40, 40), 64, 4, 2, 64),
        ((1, 21, 16, 16), 21, 16, 8, 1),
        ((1, 32, 8, 16, 16), 16, 2, 2, 1),
    ]:
        rank = len(shape) - 2
        filter_weights = weights(shape[1], filters // group, *[side] * rank)
        steps: dict[str, Any] = {
            "strides": [stride] * rank,
            "pads": [(side - stride + 1) // 2] * 2 * rank,
        }
        yield Op("ConvTranspose", x(*shape), filter_weights, group=group, **steps)
    yield conv((1, 3, 8, 56, 56), 32, 3, 7, 7, strides=2)
    yield conv((1, 32, 8, 28, 28), 32, 3)
    yield conv((1, 64, 8, 28, 28), 64, 3, 1, 1)
    yield conv((1, 64, 8, 28, 28), 48, 1, 3, 3)
    yield conv((1, 48, 8, 28, 28), 48, 3, group=48)
    yield conv((1, 1, 32, 32, 32), 8, 3)
    for kind, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]:
        for steps_count, batch, ways in [(40, 1, 2), (20, 16, 1)]:
            matrices = [Seeded((ways, gates * 128, 128), -0.1, 0.1, is_weight=True)] * 2
            direction = "bidirectional" if ways == 2 else "forward"
            sequence = x(steps_count, batch, 128)
            yield Op(kind, sequence, *matrices, hidden_size=128, direction=direction)


def random_layers() -> Iterator[Op]:
    choose = random.Random(1).choice
    for _ in range(30):
        group = choose([1, 1, 1, 2, 5, 16])
        inputs, filters = (group * choose([1, 3, 7, 12, 24, 40]) for _ in range(2))
        shape = (choose([1, 1, 3]), inputs, choose([5, 13, 30, 57]), choose([9, 20, 47, 90]))
        window = (choose([1, 2, 3, 3, 5]), choose([1, 3, 3, 4, 7]))
        steps = choose([{}, {}, {"strides": 2}, {"strides": 3}, {"dilations": 2}])
        yield conv(shape, filters, *window, group=group, **steps)


def products() -> Iterator[Op]:
    for rows, depth, columns in [
        (1, 2048, 1000),
        (5, 1024, 1024),
        (197, 384, 1152),
        (3136, 96, 96),
        (8400, 16, 1),
        (300, 256, 4),
        (4, 20000, 6),
        (1000, 3, 3),
        (900, 2, 512),
    ]:
        yield Op("MatMul", x(rows, depth), weights(depth, columns))
        yield Op("MatMul", x(rows, depth), x(depth, columns))
    yield Op("MatMul", weights(196, 196), x(1, 196, 384))
    yield Op("MatMul", x(32, 32), x(32, 25600))
    yield Op("MatMul", x(2000, 4, 4), x(2000, 4, 4))
    yield Op("MatMul", x(2400, 1, 12), x(2400, 12, 32))
    yield Op("MatMul", x(512, 512), x(512))
    yield Op("Gemm", x(512, 100), x(512, 300), transA=1)
    yield Op("Einsum", x(1, 100, 64), x(1, 64, 64, 64), equation="bqc,bchw->bqhw")
    for heads, queries, keys, size in [
        (6, 197, 197, 64),
        (192, 49, 49, 32),
        (1, 3136, 49, 64),
        (8, 1, 1000, 32),
        (8, 100, 850, 32),
        (16, 256, 256, 8),
        (1, 512, 512, 256),
    ]:
        scores = Op("MatMul", x(1, heads, queries, size), x(1, heads, size, keys))
        if queries == keys:
            scores = Op("Add", scores, x(1, 1, queries, keys))
        yield Op("MatMul", Op("Softmax", scores), x(1, heads, keys, size))


def pools() -> Iterator[Op]:
    for kind in ("MaxPool", "AveragePool"):
        for shape, side, stride, pad in [
            ((1, 64, 112, 112), 3, 2, 1),
            ((1, 256, 20, 20), 13, 1, 6),
            ((1, 80, 128, 128), 3, 1, 1),
            ((1, 1, 480, 640), 9, 1, 4),
            ((1, 3, 512, 512), 2, 2, 0),
            ((1, 16, 128, 128), 128, 128, 0),
            ((1, 128, 60, 60), 20, 20, 0),
            ((1, 32, 8, 28, 28), 3, 2, 1),
            ((1, 64, 4000), 4, 4, 0),
        ]:
            rank = len(shape) - 2
            steps: dict[str, Any] = {"strides": [stride] * rank, "pads": [pad] * 2 * rank}
            yield Op(kind, x(*shape), kernel_shape=[side] * rank, **steps)
    for shape in [(1, 2048, 7, 7), (1, 16, 160, 160), (1, 3, 512, 512)]:
        yield Op("GlobalAveragePool", x(*shape))
    yield Op("LRN", x(1, 96, 55, 55), size=5)


def resizes() -> Iterator[Op]:
    for mode in ("nearest", "linear", "cubic"):
        for shape, size in [
            ((1, 128, 20, 20), (40, 40)),
            ((1, 21, 33, 33), (257, 257)),
            ((1, 1, 128, 128), (720, 1280)),
            ((1, 3, 720, 1280), (224, 224)),
            ((1, 256, 1, 1), (33, 33)),
        ]:
            yield Op("Resize", x(*shape), None, None, [*shape[:2], *size], mode=mode)
    yield Op("Resize", x(1, 8, 16, 16, 16), None, [1.0, 1, 2, 2, 2], mode="linear")
    yield Op("Resize", x(1, 3, 480, 640), None, None, [1, 3, 224, 224], mode="linear", antialias=1)
    for mode in ("linear", "nearest"):
        yield Op("GridSample", x(8, 32, 40, 40), x(8, 300, 4, 2), mode=mode)
        yield Op("GridSample", x(1, 3, 256, 256), x(1, 256, 256, 2), mode=mode)
    yield Op("GridSample", x(1000, 1, 24, 32), x(1000, 9, 9, 2), align_corners=1)
    corners = Op("Add", Seeded((100, 4), 0, 16), [0.0, 0, 32, 32])
    regions = (x(1, 64, 50, 50), Op("Floor", corners), indices(1, 100))
    yield Op("RoiAlign", *regions, output_height=7, output_width=7, sampling_ratio=2)


def reductions() -> Iterator[Op]:
    for shape in [(1, 64, 80, 80), (8400, 80), (4, 100000), (1, 2, 256, 256), (100000, 3)]:
        for axis in (axis for axis, size in enumerate(shape) if size > 1):
            yield Op("Softmax", x(*shape), axis=axis)
            yield Op("ReduceSum", positive(*shape), [axis])
            yield Op("ReduceMax", x(*shape), [axis])
            yield Op("ArgMax", x(*shape), axis=axis)
    yield Op("ReduceMean", positive(1, 64, 128, 128))
    yield Op("ReduceMean", positive(8, 64, 32, 32), [0, 2, 3])
    yield Op("ReduceL2", x(1, 256, 60, 80), [1])
    yield Op("ReduceLogSumExp", x(1000, 500), [1])
    yield Op("ReduceProd", positive(20000, 4), [1])
    yield Op("LogSoftmax", x(80, 6625), axis=1)
    for shape in [(197, 768), (16384, 32), (1, 300000)]:
        yield Op("LayerNormalization", x(*shape), weights(shape[1]), weights(shape[1]))
    for shape in [(1, 32, 128, 128), (1, 512, 8, 8), (1, 3, 256, 256)]:
        yield Op("InstanceNormalization", x(*shape), weights(shape[1]), weights(shape[1]))
    for shape, axis in [((1, 100, 1000), 1), ((1, 100, 1000), 2), ((200000,), 0)]:
        yield Op("CumSum", positive(*shape), axis)


def indexing() -> Iterator[Op]:
    for shape, axis, count in [
        ((1, 8400), 1, 300),
        ((1, 672000), 1, 100),
        ((1, 20000), 1, 20000),
        ((1000, 1000), 1, 5),
        ((1, 21, 10000), 1, 2),
        ((80, 3000), 1, 400),
    ]:
        yield Op("TopK", x(*shape), [count], axis=axis, outputs=2)
    yield Op("Gather", x(8400, 256), indices(8400, 900))
    yield Op("Gather", x(100000), indices(100000, 100000))
    yield Op("Gather", x(1, 64, 80, 80), indices(64, 64), axis=1)
    yield Op("Gather", x(1, 64, 80, 80), indices(80, 100), axis=3)
    yield Op("Gather", x(50000, 6), indices(6, 2), axis=1)
    yield Op("GatherElements", x(1, 8400, 80), indices(8400, 1, 900, 80), axis=1)
    yield Op("GatherElements", x(500, 500), indices(500, 500, 200), axis=1)
    yield Op("GatherND", x(100, 100, 32), indices(100, 5000, 2))
    yield Op("ScatterND", x(4000, 64), indices(4000, 1000, 1), x(1000, 64), reduction="add")
    yield Op("ScatterElements", x(200, 500), indices(200, 100, 500), x(100, 500), reduction="max")
    yield Op("OneHot", indices(21, 128, 128), 21, [0.0, 1.0])


def movements() -> Iterator[Op]:
    for shape, order in [
        ((1, 64, 128, 128), (0, 2, 3, 1)),
        ((1, 512, 512, 3), (0, 3, 1, 2)),
        ((1, 3, 512, 512), (0, 2, 3, 1)),
        ((1, 84, 8400), (0, 2, 1)),
        ((1, 8, 7, 8, 7, 96), (0, 1, 3, 2, 4, 5)),
        ((1, 3, 85, 40, 40), (0, 1, 3, 4, 2)),
        ((20000, 2, 3), (0, 2, 1)),
        ((16, 17, 18, 19), (3, 2, 1, 0)),
    ]:
        yield Op("Transpose", x(*shape), perm=order)
    for mode in ("DCR", "CRD"):
        yield Op("DepthToSpace", x(1, 12, 128, 128), blocksize=2, mode=mode)
    yield Op("DepthToSpace", x(1, 256, 40, 40), blocksize=4, mode="CRD")
    yield Op("SpaceToDepth", x(1, 3, 320, 320), blocksize=2)
    for mode in ("constant", "reflect", "edge"):
        yield Op("Pad", x(1, 32, 128, 128), [0, 0, 3, 3] * 2, mode=mode)
    yield Op("Slice", x(1, 3, 640, 640), [0, 1], [640, 640], [2, 3], [2, 2])
    yield Op("Slice", x(1, 3, 480, 640), [-1], [-9999], [3], [-1])
    yield Op("Concat", *[x(50000, 1)] * 4, axis=1)
    yield Op("Concat", x(1, 64, 80, 80), x(1, 3, 80, 80), axis=1)
    yield Op("Split", x(25200, 6), [2, 2, 1, 1], axis=1, outputs=4)
    yield Op("Tile", x(1, 300, 1), [4, 1, 256])
    yield Op("Expand", x(1, 64, 1, 1), [1, 64, 80, 80])


def elementwise() -> Iterator[Op]:
    names = "Relu Sigmoid Tanh Erf Gelu HardSwish Mish Elu Softplus Exp Log Sqrt Sin Cos Atan Round"
    for kind in names.split():
        yield Op(kind, positive(1, 32, 80, 80))
    for left, right in [
        ((1, 64, 160, 160), (1, 64, 160, 160)),
        ((1, 64, 80, 80), (1, 64, 1, 1)),
        ((1, 512, 7, 7), (1, 512, 1, 1)),
        ((1, 64, 80, 80), (1, 1, 80, 80)),
        ((100000, 2), (2,)),
        ((100000, 3), (100000, 1)),
        ((500, 1, 2), (1, 500, 2)),
    ]:
        yield Op("Mul", x(*left), x(*right))
    for exponent in (2.0, 3.0, 0.5, 2.2):
        yield Op("Pow", positive(400, 500), exponent)
    yield Op("PRelu", x(1, 64, 56, 56), weights(64, 1, 1))
    yield Op("Where", Op("Greater", x(500, 500), 0.25), x(500, 500), x(500, 1))
    yield Op("Add", indices(1000, 200000), indices(1000, 200000))
    yield Op("Mod", indices(100000, 100000), 80)
    yield Op("Cast", Seeded((1, 480, 640, 3), 0, 255, np.uint8), to=TensorProto.FLOAT)
    yield Op("Cast", Seeded((300000,), 0, 99), to=TensorProto.INT64)
    yield Op("Cast", indices(99, 300000), to=TensorProto.FLOAT)


FAMILIES: dict[str, Callable[[], Iterator[Op]]] = {
    family.__name__.replace("_", "-"): family
    for family in (
        *(dense_layers, grouped_layers, other_layers, random_layers, products, pools, resizes),
        *(reductions, indexing, movements, elementwise),
    )
}
