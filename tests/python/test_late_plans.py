"""Large nodes behind a shape that depends on data get plans while the model runs."""

import numpy as np
from onnx_models import Sketch, assert_same, onnx_runtime


def test_layers_behind_a_selection_take_any_number_of_rows(tercel):
    import tercel as package

    s = Sketch()
    crops, scores = s.input(s.values(90, 16, 12, 12)), s.input(s.values(90))
    kept = s.Gather(crops, s.Squeeze(s.NonZero(s.Greater(scores, 0.0)), [0]))
    maps = s.Relu(s.Conv(kept, s.values(16, 16, 3, 3) / 8, s.values(16), pads=[1] * 4))
    classes = s.Gemm(s.Flatten(maps), s.values(20, 2304) / 32, s.values(20), transB=1)
    path = s.save(tercel.folder / "model.onnx", s.Transpose(maps, perm=[0, 2, 3, 1]), classes)
    engine = package.load(path, device=tercel.device)
    for count in (37, 39, 0, 90, 1, 37):
        feeds = s.feeds | {scores: np.float32(count - 0.5) - np.arange(90, dtype=np.float32)}
        assert_same(engine.run(feeds), onnx_runtime(path, feeds))
