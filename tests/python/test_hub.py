"""Downloads, from a stand-in for the hub on loopback."""

import hashlib
import json
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from pictures import colour_classifier, plain_picture

MODEL = "/owner/repo/resolve/main/onnx/model.onnx"


class Hub(BaseHTTPRequestHandler):
    """Like the real one, it serves small files and redirects to storage for large ones."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        self.server.downloads.append((self.path, self.headers["Range"]))
        self.wfile.write(self.server.spoil(body) if self.path.startswith("/storage") else body)

    def answer(self):
        contents = self.server.files.get(self.path.removeprefix("/storage"))
        status, headers, body = 200, {}, contents
        if contents is None:
            status, body = 404, b""
        elif self.path.endswith(".json"):
            blob = b"blob %d\0" % len(contents) + contents
            headers["ETag"] = f'W/"{hashlib.sha1(blob).hexdigest()}"'
        elif not self.path.startswith("/storage"):
            status, body = 302, b""
            headers["Location"] = "/storage" + self.path
            headers["X-Linked-ETag"] = f'"{hashlib.sha256(contents).hexdigest()}"'
            headers["X-Linked-Size"] = len(contents)
        elif self.headers["Range"] and self.server.has_ranges:
            first = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            status, body = 206, contents[first:]
            headers["Content-Range"] = f"bytes {first}-{len(contents) - 1}/{len(contents)}"
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tercel, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = {MODEL: colour_classifier(tmp_path / "source.onnx").read_bytes()}
    server.downloads, server.spoil, server.has_ranges = [], bytes, True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    tercel.env.update(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_OFFLINE="0")
    tercel.env.update(HF_TOKEN="", no_proxy="127.0.0.1")
    plain_picture(tmp_path / "photo.png", (255, 0, 0))
    yield server
    server.shutdown()
    server.server_close()


def publish(hub, name, contents, repository="owner/repo"):
    data = contents if isinstance(contents, bytes) else json.dumps(contents).encode()
    hub.files[f"/{repository}/resolve/main/{name}"] = data


def best(tercel, model="hf:owner/repo"):
    return tercel.json("classify", model, "photo.png")[0]["classes"][0]


def test_configs_give_labels_and_preprocessing_and_all_is_cached(tercel, hub):
    publish(hub, "config.json", {"id2label": {"2": "c", "0": "a", "1": "b"}})
    recipe = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "do_flip_channel_order": True}
    publish(hub, "preprocessor_config.json", recipe)
    wanted = {"class": 2, "label": "c", "score": pytest.approx(1 / (1 + 2 / np.e**2), abs=1e-3)}
    assert best(tercel) == wanted
    hub.files.clear()
    assert best(tercel) == wanted


@pytest.mark.parametrize("has_ranges", [True, False])
def test_an_interrupted_download_is_resumed(tercel, hub, has_ranges):
    budget = iter([100])
    hub.spoil, hub.has_ranges = lambda body: body[: next(budget, 0)], has_ranges
    assert "resume" in tercel.error("classify", "hf:owner/repo", "photo.png")
    hub.spoil = bytes
    hub.downloads.clear()
    assert best(tercel)["class"] == 0
    assert hub.downloads[0][1] == ("bytes=100-" if has_ranges else None)


def test_a_damaged_download_is_not_kept(tercel, hub):
    hub.spoil = lambda body: body[:-1] + b"?"
    assert "checksum" in tercel.error("classify", "hf:owner/repo/onnx/model.onnx", "photo.png")
    hub.spoil = bytes
    assert best(tercel, "hf:owner/repo/onnx/model.onnx")["class"] == 0


def test_wrong_names(tercel, hub):
    assert "no such file" in tercel.error("bench", "hf:owner/repo/other.onnx")
    assert "hf:owner/other/FILE" in tercel.error("bench", "hf:owner/other")
    assert "not a name" in tercel.error("bench", "hf:owner/repo/../../model.onnx")
    assert "did you mean resnet-50?" in tercel.error("bench", "resnet50")
    assert "resnet-50" in [entry["name"] for entry in tercel.json("models")]


def test_with_no_network_it_says_how_to_go_on(tercel, hub):
    hub.shutdown()
    hub.server_close()
    message = tercel.error("classify", "resnet-50", "photo.png")
    assert "network" in message and "path" in message


def safetensors(tensors):
    table, data = {}, b""
    for name, tensor in tensors.items():
        span = [len(data), len(data) + 4 * tensor.size]
        table[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": span}
        data += tensor.astype("<f4").tobytes()
    header = json.dumps(table).encode()
    return struct.pack("<Q", len(header)) + header + data


def test_a_resnet_is_written_from_its_weights(tercel, hub):
    """Each convolution passes its input on, so the one block doubles the stem's result."""
    tensors = {"fc.weight": np.eye(3), "fc.bias": np.zeros(3)}
    for conv, size in [("conv1", 7), ("layer1.0.conv1", 3), ("layer1.0.conv2", 3)]:
        tensors[f"{conv}.weight"] = np.zeros((3, 3, size, size))
        tensors[f"{conv}.weight"][:, :, size // 2, size // 2] = np.eye(3)
        for part, value in [("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)]:
            tensors[f"{conv.replace('conv', 'bn')}.{part}"] = np.full(3, value)
    config = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0] * 3, "std": [1] * 3}}
    publish(hub, "config.json", config, "timm/resnet18.a1_in1k")
    publish(hub, "model.safetensors", safetensors(tensors), "timm/resnet18.a1_in1k")
    assert best(tercel, "resnet-18")["score"] == pytest.approx(1 / (1 + 2 / np.e**2), abs=2e-3)
