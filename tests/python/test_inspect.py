"""What `inspect` says about a model, and its page in a browser."""

import re
import shutil

import numpy as np
import onnx
import pytest
from browser import browsing
from onnx_models import Sketch
from yolo_models import conv, save_with_nms


def small_classifier(path):
    s = Sketch()
    x = s.Relu(conv(s, s.input(s.values(1, 3, 8, 8)), 3, 4, 3))
    return s.save(path, s.MatMul(s.Reshape(x, [1, 256]), s.values(256, 10)))


def test_counts_for_a_model_and_its_engine(tercel):
    path = small_classifier(tercel.folder / "model.onnx")
    tercel("build", path, "-o", "model.tercel")
    for file in (path, "model.tercel"):
        [report] = tercel.json("inspect", file)
        assert report["inputs"] == [{"name": "t_in0", "dtype": "float32", "shape": [1, 3, 8, 8]}]
        assert (report["task"], report["outputs"][0]["shape"]) == ("classify", [1, 10])
        assert report["parameters"] == 4 * 27 + 4 + 2560
        assert report["gflop"] == pytest.approx(2 * (256 * 27 + 2560) / 1e9)
        assert report["activation_bytes"] == 4 * (192 + 256)
        assert report["baked_batch"] == [
            {"node": "t2_Reshape_0", "operator": "Reshape", "target": "[1, 256]"}
        ]
    assert tercel.json("inspect", path, "--batch", 3)[0]["outputs"][0]["shape"] == [3, 10]


def test_a_model_that_cannot_run(tercel):
    s = Sketch()
    x = s.Mystery(s.Relu(s.input(s.values(1, 3, 8, 8)), strange=1))
    path = s.save(tercel.folder / "model.onnx", s.Riddle(s.Mystery(x), domain="mine"))
    model = onnx.load(path)
    model.graph.node.reverse()
    onnx.save(model, path)
    [report] = tercel.json("inspect", path)
    kinds = [finding["operator"] for finding in report["unsupported"]]
    assert kinds == ["Relu", "Mystery", "Mystery", "Riddle"]
    assert report["repairs"] == ["sorted the nodes"]
    assert "and 1 more" in tercel("inspect", path, "--html", "page.html").stdout


def test_open_sizes_need_a_shape_only_for_the_counts(tercel):
    s = Sketch()
    x = s.input(s.values(1, 3, 8, 8), ["n", 3, "h", "w"])
    path = s.save(tercel.folder / "model.onnx", conv(s, x, 3, 4))
    [report] = tercel.json("inspect", path)
    assert report["gflop"] is None and "--shape" in report["problem"]
    assert tercel.json("inspect", path, "--shape", "1x3x4x4")[0]["activation_bytes"] == 4 * 7 * 16


USER = """{
  const seen = {};
  const place = () => document.querySelector("#n0").getBoundingClientRect();
  const field = document.querySelector("input");
  const canvas = document.querySelector("main");
  const start = place();
  canvas.dispatchEvent(new PointerEvent("pointermove", { buttons: 1, movementX: 30 }));
  seen.panned = Math.round(place().x - start.x);
  canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -200 }));
  seen.zoomed = place().width > start.width;
  field.value = "maxpool";
  field.dispatchEvent(new Event("input"));
  seen.found = [...document.querySelectorAll(".match")].map((x) => x.matches(".fallback"));
  document.querySelector("#n1").dispatchEvent(new MouseEvent("click"));
  seen.name = document.querySelector("#name").textContent;
  seen.details = document.querySelector("#details").textContent;
  seen.fused = document.querySelector("#n2").matches(".fused");
  seen.pictures = document.images.length;
  seen;
}"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_page_in_a_browser(tercel):
    name = '</script><img src=x>"\\N{{graph}} é'
    path = save_with_nms(Sketch(), tercel.folder / "yolo.onnx")
    model = onnx.load(path)
    model.graph.node[0].name = name
    onnx.save(model, path)
    page = tercel.folder / "page.html"
    tercel("inspect", path, "--dla", "orin", "--profile", "--html", page)
    assert not re.search(r'(src|href)="', page.read_text())
    with browsing(tercel.folder) as browser:
        browser.open(page.as_uri())
        seen = browser.evaluate(USER)
    assert re.search(r"DLA, in subgraph 1time[\d.]+ us", seen.pop("details"))
    assert seen == {
        "panned": 30, "zoomed": True, "found": [True, True, False], "name": f"{name} (Conv)",
        "fused": True, "pictures": 0,
    }  # fmt: skip


def test_names_cannot_forge_lines(tercel):
    s = Sketch(prefix="a\nForged")
    x = s.Erf(conv(s, s.input(s.values(1, 3, 8, 8)), 3, 4))
    path = s.save(tercel.folder / "model.onnx", s.ConvTranspose(x, s.values(4, 2, 2, 2)))
    np.save(tercel.folder / "sample.npy", s.values(1, 3, 8, 8))
    dumps = ["--dumpOutput", "--dumpProfile", "--dumpLayerInfo", "--reportCapabilityDLA"]
    for command in (
        ["inspect", path, "--dla", "orin"],
        ["check", path],
        ["quantize", path, "sample.npy", "-o", "int8.onnx", "--duration", 0],
        ["trtexec", f"--onnx={path}", "--duration=0", "--warmUp=0", *dumps],
    ):
        report = tercel(*command).stdout
        assert report.count("a?Forged") == report.count("Forged") > 0, command


def test_each_stage_prints_its_graph_and_says_what_it_declined(tercel):
    s = Sketch()
    shared = s.Conv(s.input(s.values(1, 4, 6, 6)), s.values(4, 4, 3, 3))
    fused = s.Relu(s.Conv(s.Relu(shared), s.values(4, 4, 1, 1)))
    path = s.save(tercel.folder / "model.onnx", s.Det(fused), shared)
    stages = ["read", "prepare", "specialise", "lower", "fuse", "plan"]
    shown = {name: tercel("inspect", path, "--stage", name).stdout for name in stages}
    assert [shown[name].count("= Relu") for name in stages] == [2, 2, 2, 0, 0, 0]
    assert "[float32 1x4x4x4]" in shown["specialise"]
    assert shown["lower"].count("= Pointwise clip") == 2
    assert "= Conv, clip(0, inf)" in shown["fuse"]
    assert "# not fused into the layer: its output has other readers" in shown["fuse"]
    assert "# no kernel: it has no expansion into primitives" in shown["plan"]
    assert "did you mean lower" in tercel.error("inspect", path, "--stage", "lowr", status=2)


@pytest.mark.skipif(not shutil.which("dot"), reason="no Graphviz")
def test_a_long_graph_is_laid_out_in_pieces_with_every_node_and_edge(tercel):
    s = Sketch()
    x = s.input(s.values(1, 4))
    for _ in range(400):
        x = s.Add(x, s.Sin(x))
    tercel("inspect", s.save(tercel.folder / "model.onnx", x), "--html", "page.html")
    page = (tercel.folder / "page.html").read_text()
    assert page.count("<svg") > 2
    assert all(page.count(f'id="n{box}"') == 1 for box in range(802))
    assert page.count('class="edge"') == 1201
