"""Downloads, from a stand-in for the hub on loopback."""

import hashlib
import json
import math
import re
import resource
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import cv2
import numpy as np
import onnx
import pytest
from pictures import colour_classifier, plain_picture

MODEL = "/owner/repo/resolve/main/onnx/model.onnx"
COMMIT = "c0" * 20


class Hub(BaseHTTPRequestHandler):
    """Like the real one, it serves small files and redirects to storage for large ones."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        # First, since the headers alone may send the client on to its next request.
        self.server.downloads.append((self.path, self.headers["Range"]))
        body = self.answer()
        self.wfile.write(self.server.spoil(body) if self.path.startswith("/storage") else body)

    def answer(self):
        self.server.tokens.append((self.path, self.headers["Authorization"]))
        path = re.sub("/[0-9a-f]{40}/", "/main/", unquote(self.path).removeprefix("/storage"))
        contents = self.server.files.get(path)
        status, headers, body = 200, {"X-Repo-Commit": self.server.commit}, contents
        if refusal := self.server.refuse(self.path):
            (status, headers), body = refusal, b""
        elif contents is None:
            status, headers, body = 404, {"X-Error-Code": "EntryNotFound"}, b""
        elif self.path.endswith(".json"):
            blob = b"blob %d\0" % len(contents) + contents
            headers["ETag"] = f'W/"{hashlib.sha1(blob).hexdigest()}"'
        elif not self.path.startswith("/storage"):
            status, body = 302, b""
            headers["Location"] = self.server.storage + self.path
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
    server.tokens, server.refuse = [], lambda path: None
    server.storage, server.commit = "/storage", COMMIT
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    tercel.env.update(HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_OFFLINE="0")
    tercel.env.update(HF_TOKEN="", HUGGING_FACE_HUB_TOKEN="", no_proxy="127.0.0.1")
    tercel.env.update(HF_HOME=str(tmp_path / "hf"), HF_TOKEN_PATH="")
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


def test_a_model_that_an_earlier_release_cached_gets_todays_settings(tercel, tmp_path):
    folder = tmp_path / "cache/models/owner/repo"
    (folder / "files").mkdir(parents=True)
    colour_classifier(folder / "model.onnx", metadata={"tercel.fit": "center-crop"})
    (folder / "files/config.json").write_text('{"pretrained_cfg": {"crop_mode": "squash"}}')
    plain_picture(tmp_path / "photo.png")
    best(tercel)
    stored = {it.key: it.value for it in onnx.load(folder / "model.onnx").metadata_props}
    assert (stored["tercel.fit"], stored["tercel.resample"]) == ("stretch-crop", "pil-bicubic")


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


def test_a_full_disk_is_explained_and_the_download_resumed(tercel, hub):
    tercel.limits[resource.RLIMIT_FSIZE] = 100
    assert "make room" in tercel.error("bench", "hf:owner/repo")
    tercel.limits.clear()
    assert best(tercel)["class"] == 0
    assert hub.downloads[-1][1] == "bytes=100-"


def test_what_an_earlier_run_left_is_checked(tercel, hub):
    publish(hub, "config.json", {"id2label": {"0": "new", "1": "b", "2": "c"}})
    left = tercel.folder / "cache/models/owner/repo/files"
    (left / "onnx").mkdir(parents=True)
    (left / "onnx/model.onnx").write_bytes(bytes(len(hub.files[MODEL])))
    (left / "config.json").write_text('{"id2label": {"0": "old", "1": "b", "2": "c"}}')
    assert best(tercel)["label"] == "new"


def test_several_processes_share_one_download(tercel, hub):
    with ThreadPoolExecutor(4) as pool:
        assert [it["class"] for it in pool.map(best, [tercel] * 4)] == [0] * 4
    assert sum(path.startswith("/storage") for path, _ in hub.downloads) == 1


def test_files_are_of_one_commit_and_the_token_stays_with_the_hub(tercel, hub):
    publish(hub, "config.json", {})
    hub.storage = f"http://localhost:{hub.server_port}/storage"
    tercel.env.update(HF_TOKEN="s3cret\n", no_proxy="127.0.0.1,localhost")
    renamed = "/owner/old/"
    hub.refuse = lambda path: (
        renamed in path and (307, {"Location": path.replace(renamed, "/owner/repo/")})
    )
    assert best(tercel, "hf:owner/old")["class"] == 0
    for path, token in hub.tokens:
        assert token == (None if path.startswith("/storage") else "Bearer s3cret")
        assert COMMIT in path or path.endswith("/config.json")


def test_odd_names_stay_in_their_places(tercel, hub):
    hub.commit = "../../other/repo/resolve/main"
    publish(hub, "my 模型 #1?.onnx", hub.files[MODEL])
    assert best(tercel, "hf:owner/repo/my 模型 #1?.onnx")["class"] == 0
    assert all("/owner/repo/resolve/main/" in path for path, _ in hub.tokens)


@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (401, {}, "set HF_TOKEN"),
        (403, {"X-Error-Code": "GatedRepo"}, "accept its terms"),
        (403, {"X-Error-Message": "It is disabled."}, "It is disabled."),
        (404, {"X-Error-Code": "RepoNotFound"}, "check the name, and"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "no main branch"),
        (429, {"Retry-After": 300}, "try again later"),
        (429, {"RateLimit": '"api";r=7;t=1, "resolvers";r=0;t=217'}, "in 217 s"),
        (503, {"Retry-After": 0}, "try again later"),
        (200, {}, "checksum"),
    ],
)
def test_refusals_are_explained(tercel, hub, status, headers, words):
    hub.refuse = lambda path: (status, headers)
    assert words in tercel.error("bench", "hf:owner/repo")


@pytest.mark.parametrize(
    ("settings", "token"),
    [
        ({}, "Bearer saved"),
        ({"HF_TOKEN": "set"}, "Bearer set"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_the_token_of_a_login_is_used(tercel, hub, settings, token):
    (tercel.folder / "hf").mkdir()
    (tercel.folder / "hf/token").write_text("saved\r\n")
    tercel.env.update(settings)
    best(tercel)
    assert hub.tokens[0][1] == token


def test_a_busy_hub_is_asked_again(tercel, hub):
    statuses = [429, 503]
    hub.refuse = lambda path: statuses and (statuses.pop(), {"Retry-After": 0})
    assert best(tercel)["class"] == 0


def test_a_fault_of_storage_is_no_missing_file(tercel, hub):
    hub.refuse = lambda path: path.startswith("/storage") and (404, {})
    assert "stopped at 0 of" in tercel.error("bench", "hf:owner/repo")


def test_wrong_names(tercel, hub):
    assert "no such file" in tercel.error("bench", "hf:owner/repo/other.onnx")
    assert "hf:owner/other/FILE" in tercel.error("bench", "hf:owner/other")
    assert "not a name" in tercel.error("bench", "hf:owner/repo/../../model.onnx")
    assert "did you mean resnet-50?" in tercel.error("bench", "resnet50")
    assert "resnet-50" in [entry["name"] for entry in tercel.json("models")]


def cached(tercel):
    return {entry["name"]: entry["commit"] for entry in tercel.json("models", "--cached")}


def test_each_revision_has_its_own_copy(tercel, hub):
    publish(hub, "config.json", {"id2label": {"0": "new", "1": "b", "2": "c"}})
    hub.files[MODEL.replace("main", "v1.0")], hub.commit = hub.files[MODEL], ""
    assert best(tercel)["label"] == "new"
    assert best(tercel, "hf:owner/repo@v1.0")["label"] != "new"
    assert best(tercel, "hf:owner/repo@v1.0/onnx/model.onnx")["class"] == 0
    assert set(cached(tercel)) == {
        f"hf:owner/repo{it}" for it in ("", "@v1.0", "@v1.0/onnx/model.onnx")
    }
    for wrong in ("hf:owner/repo@", "hf:owner/repo@..", "hf:owner/@v1", "hf:owner/repo@a?b"):
        assert "not a name" in tercel.error("bench", wrong)


def test_a_short_name_asks_for_its_commit_and_keeps_to_it(tercel, hub):
    [entry] = [it for it in tercel.json("models") if it["name"] == "resnet-50"]
    assert (entry["licence"], entry["cached"]) == ("Apache-2.0", False)
    publish(hub, "model.onnx", hub.files[MODEL], "microsoft/resnet-50")
    hub.commit = entry["commit"]
    best(tercel, "resnet-50")
    assert all(entry["commit"] in path for path, _ in hub.tokens)
    hub.commit = COMMIT
    assert tercel.json("models", "--update") == [{"name": "resnet-50", "updated": False}]


def test_a_short_name_that_the_first_release_cached_needs_no_network(tercel, tmp_path):
    folder = tmp_path / "cache/models/microsoft/resnet-50"
    folder.mkdir(parents=True)
    colour_classifier(folder / "model.onnx")
    plain_picture(tmp_path / "photo.png", (0, 255, 0))
    assert best(tercel, "resnet-50")["class"] == 1
    tercel("models", "--remove", "resnet-50")
    assert not folder.exists()


def test_an_update_follows_the_branch_and_loses_nothing_if_it_fails(tercel, hub):
    best(tercel)
    hub.downloads.clear()
    assert tercel("models", "--update").stdout == "hf:owner/repo: up to date\n"
    assert not hub.downloads
    publish(hub, "config.json", {"id2label": {"0": "new", "1": "b", "2": "c"}})
    hub.commit, hub.spoil = "d1" * 20, lambda body: body[:-1] + b"?"
    assert "stays as it was" in tercel.error("models", "--update")
    assert best(tercel)["label"] != "new" and cached(tercel) == {"hf:owner/repo": COMMIT}
    hub.spoil = bytes
    tercel("models", "--update", "hf:owner/repo")
    assert best(tercel)["label"] == "new" and cached(tercel) == {"hf:owner/repo": hub.commit}


def test_only_what_is_named_is_removed(tercel, hub):
    named = "hf:owner/repo/onnx/model.onnx"
    best(tercel)
    best(tercel, named)
    assert "name the models" in tercel.error("models", "--remove", status=2)
    assert "not in the cache" in tercel.error("models", "--remove", "hf:owner/repo/other.onnx")
    assert "neither" in tercel.error("models", "--remove", "source.onnx")
    tercel("models", "--remove", "hf:owner/repo")
    assert list(cached(tercel)) == [named]
    tercel("models", "--remove", named)
    assert not (tercel.folder / "cache/models/owner/repo").exists()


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


def test_dinov2_is_written_from_its_weights(tercel, hub):
    """One layer, against the same in NumPy. The photo is plain, so only positions tell its patches
    apart."""
    random, width, layer = np.random.default_rng(0), 8, "encoder.layer.0."
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 1 + 5 * 5, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, 56, 56),
        "embeddings.patch_embeddings.projection.bias": width,
    }
    products = [f"attention.attention.{it}" for it in ("query", "key", "value")]
    for name in [*products, "attention.output.dense", "mlp.fc1", "mlp.fc2"]:
        shapes |= {f"{layer}{name}.weight": (width, width), f"{layer}{name}.bias": width}
    for name in (f"{layer}norm1", f"{layer}norm2", "layernorm"):
        shapes |= {f"{name}.weight": width, f"{name}.bias": width}
    shapes |= {f"{layer}layer_scale{i}.lambda1": width for i in (1, 2)}
    w = {name: random.normal(0, 0.5, shape) for name, shape in shapes.items()}
    w["embeddings.patch_embeddings.projection.weight"] /= 56
    config = {"architectures": ["Dinov2Model"], "hidden_act": "gelu", "layer_norm_eps": 1e-6}
    publish(hub, "config.json", config | {"num_attention_heads": 2}, "facebook/dinov2-small")
    publish(hub, "model.safetensors", safetensors(w), "facebook/dinov2-small")
    photo = plain_picture(tercel.folder / "red.png", (255, 0, 0))
    flags = ["--mean", 0, "--std", 255, "--precision", "fp32"]
    [line] = tercel.json("predict", "dinov2-small", photo, *flags)

    def linear(name, x):
        return x @ w[f"{layer}{name}.weight"].T + w[f"{layer}{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * w[f"{name}.weight"] + w[f"{name}.bias"]

    [first], [positions], filters, bias = list(w.values())[:4]
    grid = cv2.resize(positions[1:].reshape(5, 5, -1), (4, 4), interpolation=cv2.INTER_CUBIC)
    x = np.r_[first + positions[0], grid.reshape(16, -1) + filters[:, 0].sum((1, 2)) + bias]
    q, k, v = (linear(it, norm(f"{layer}norm1", x)).reshape(17, 2, 4) for it in products)
    shares = np.exp(np.einsum("ihc,jhc->hij", q, k) / 2)
    mixed = np.einsum("hij,jhc->ihc", shares / shares.sum(2, keepdims=True), v).reshape(17, -1)
    x = x + linear("attention.output.dense", mixed) * w[f"{layer}layer_scale1.lambda1"]
    y = linear("mlp.fc1", norm(f"{layer}norm2", x))
    y = linear("mlp.fc2", y * (1 + np.vectorize(math.erf)(y / 2**0.5)) / 2)
    wanted = norm("layernorm", x + y * w[f"{layer}layer_scale2.lambda1"])[0]
    np.testing.assert_allclose(line["embedding"], wanted / np.linalg.norm(wanted), atol=1e-4)
