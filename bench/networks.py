"""The benchmark networks: published architectures with seeded random weights.

    python bench/networks.py FOLDER [NAME ...]     writes NAME.onnx (input "images", dynamic batch)

Batch-norm statistics are fitted to random input, so activations stay near unit scale and
FP16 behaves much as it does on trained weights. Needs torch, torchvision and onnx.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F


def conv(cin: int, cout: int, k: int = 1, stride: int = 1, silu: bool = False) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(cin, cout, k, stride, k // 2, bias=False),
        nn.BatchNorm2d(cout),
        nn.SiLU() if silu else nn.LeakyReLU(0.1),
    )


def silu_conv(cin: int, cout: int, k: int = 1, stride: int = 1) -> nn.Module:
    return conv(cin, cout, k, stride, silu=True)


def cat(*parts: Tensor) -> Tensor:
    return torch.cat(parts, 1)


def upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


def pool(x: Tensor, k: int) -> Tensor:
    return F.max_pool2d(x, k, 1, k // 2)


def cell_grid(side: int) -> Tensor:
    """(side, side, 2) of (x, y) cell indices."""
    steps = torch.arange(side, dtype=torch.float32)
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def tiny_yolov2() -> nn.Module:
    layers: list[nn.Module] = []
    for cin, cout in [(3, 16), (16, 32), (32, 64), (64, 128), (128, 256)]:
        layers += [conv(cin, cout, 3), nn.MaxPool2d(2)]
    layers += [conv(256, 512, 3), nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1)]
    layers += [conv(512, 1024, 3), conv(1024, 1024, 3), nn.Conv2d(1024, 125, 1)]
    return nn.Sequential(*layers)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class YoloV3(nn.Module):
    """Darknet-53 with three raw heads."""

    def __init__(self) -> None:
        super().__init__()

        def stage(c: int, blocks: int) -> nn.Module:
            body = [Residual(conv(c, c // 2), conv(c // 2, c, 3)) for _ in range(blocks)]
            return nn.Sequential(conv(c // 2, c, 3, 2), *body)

        def neck(cin: int, c: int) -> nn.Module:
            pairs = [m for _ in range(2) for m in (conv(c, 2 * c, 3), conv(2 * c, c))]
            return nn.Sequential(conv(cin, c), *pairs)

        self.to8 = nn.Sequential(conv(3, 32, 3), stage(64, 1), stage(128, 2), stage(256, 8))
        self.to16, self.to32 = stage(512, 8), stage(1024, 4)
        self.necks = nn.ModuleList([neck(1024, 512), neck(768, 256), neck(384, 128)])
        self.reduce = nn.ModuleList([conv(512, 256), conv(256, 128)])
        self.heads = nn.ModuleList(
            nn.Sequential(conv(c, 2 * c, 3), nn.Conv2d(2 * c, 255, 1)) for c in (512, 256, 128)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        c3 = self.to8(x)
        c4 = self.to16(c3)
        p5 = self.necks[0](self.to32(c4))
        p4 = self.necks[1](cat(upsample(self.reduce[0](p5)), c4))
        p3 = self.necks[2](cat(upsample(self.reduce[1](p4)), c3))
        return tuple(head(p) for head, p in zip(self.heads, (p5, p4, p3), strict=True))


class Elan(nn.Module):
    def __init__(self, cin: int, c: int) -> None:
        super().__init__()
        self.a, self.b = conv(cin, c), conv(cin, c)
        self.c, self.d, self.out = conv(c, c, 3), conv(c, c, 3), conv(4 * c, 2 * c)

    def forward(self, x: Tensor) -> Tensor:
        b = self.b(x)
        c = self.c(b)
        return self.out(cat(self.d(c), c, b, self.a(x)))


class YoloV7Tiny(nn.Module):
    """With the grid decode in the graph: (N, 25200, 85)."""

    def __init__(self) -> None:
        super().__init__()
        self.to8 = nn.Sequential(
            conv(3, 32, 3, 2), conv(32, 64, 3, 2), Elan(64, 32), nn.MaxPool2d(2), Elan(64, 64)
        )
        self.to16 = nn.Sequential(nn.MaxPool2d(2), Elan(128, 128))
        self.to32 = nn.Sequential(nn.MaxPool2d(2), Elan(256, 256))
        self.spp = nn.ModuleList([conv(512, 256), conv(512, 256), conv(1024, 256), conv(512, 256)])
        self.reduce = nn.ModuleList([conv(256, 128), conv(128, 64)])
        self.lateral = nn.ModuleList([conv(256, 128), conv(128, 64)])
        self.down = nn.ModuleList([conv(64, 128, 3, 2), conv(128, 256, 3, 2)])
        self.mix = nn.ModuleList([Elan(256, 64), Elan(128, 32), Elan(256, 64), Elan(512, 128)])
        self.heads = nn.ModuleList(
            nn.Sequential(conv(c, 2 * c, 3), nn.Conv2d(2 * c, 255, 1)) for c in (64, 128, 256)
        )
        anchors = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
        self.register_buffer("anchors", 4.0 * torch.tensor(anchors).view(3, 1, 3, 1, 1, 2))
        for side in (80, 40, 20):
            self.register_buffer(f"origin{side}", (cell_grid(side) - 0.5) * (640 / side))

    def forward(self, x: Tensor) -> Tensor:
        c3 = self.to8(x)
        c4 = self.to16(c3)
        c5 = self.to32(c4)
        s = self.spp[1](c5)
        s = self.spp[2](cat(pool(s, 13), pool(s, 9), pool(s, 5), s))
        p5 = self.spp[3](cat(s, self.spp[0](c5)))
        p4 = self.mix[0](cat(self.lateral[0](c4), upsample(self.reduce[0](p5))))
        p3 = self.mix[1](cat(self.lateral[1](c3), upsample(self.reduce[1](p4))))
        p4 = self.mix[2](cat(self.down[0](p3), p4))
        p5 = self.mix[3](cat(self.down[1](p4), p5))
        rows = []
        for i, (p, side) in enumerate(zip((p3, p4, p5), (80, 40, 20), strict=True)):
            y = self.heads[i](p).reshape(-1, 3, 85, side, side).permute(0, 1, 3, 4, 2).sigmoid()
            xy, wh, scores = y.split((2, 2, 81), 4)
            xy = xy * (1280 / side) + getattr(self, f"origin{side}")
            y = torch.cat((xy, wh**2 * self.anchors[i], scores), 4)
            rows.append(y.reshape(-1, 3 * side * side, 85))
        return cat(*rows)


class C2f(nn.Module):
    def __init__(self, cin: int, cout: int, blocks: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        self.half_width = c = cout // 2
        block = Residual if shortcut else nn.Sequential
        self.first, self.last = silu_conv(cin, cout), silu_conv((2 + blocks) * c, cout)
        self.blocks = nn.ModuleList(
            block(silu_conv(c, c, 3), silu_conv(c, c, 3)) for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.first(x).split(self.half_width, 1))
        for block in self.blocks:
            parts.append(block(parts[-1]))
        return self.last(cat(*parts))


class YoloV8n(nn.Module):
    """With the box decode in the graph: (N, 84, 8400)."""

    def __init__(self) -> None:
        super().__init__()

        def stage(c: int, blocks: int) -> nn.Module:
            return nn.Sequential(silu_conv(c // 2, c, 3, 2), C2f(c, c, blocks, shortcut=True))

        def head(cin: int, c: int) -> nn.Module:
            return nn.Sequential(silu_conv(cin, c, 3), silu_conv(c, c, 3), nn.Conv2d(c, c, 1))

        self.to8 = nn.Sequential(silu_conv(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.to16, self.to32 = stage(128, 2), stage(256, 1)
        self.spp = nn.ModuleList([silu_conv(256, 128), silu_conv(512, 256)])
        self.down = nn.ModuleList([silu_conv(64, 64, 3, 2), silu_conv(128, 128, 3, 2)])
        self.mix = nn.ModuleList([C2f(384, 128), C2f(192, 64), C2f(192, 128), C2f(384, 256)])
        self.box = nn.ModuleList(head(c, 64) for c in (64, 128, 256))
        self.cls = nn.ModuleList(head(c, 80) for c in (64, 128, 256))
        sides = (80, 40, 20)
        centres = torch.cat([cell_grid(s).view(-1, 2) + 0.5 for s in sides])
        self.register_buffer("centres", centres.T.contiguous())
        self.register_buffer("strides", torch.cat([torch.full((s * s,), 640 / s) for s in sides]))
        self.register_buffer("bins", torch.arange(16.0).view(1, 16, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        c3 = self.to8(x)
        c4 = self.to16(c3)
        parts = [self.spp[0](self.to32(c4))]
        for _ in range(3):
            parts.append(pool(parts[-1], 5))
        p5 = self.spp[1](cat(*parts))
        p4 = self.mix[0](cat(upsample(p5), c4))
        p3 = self.mix[1](cat(upsample(p4), c3))
        p4 = self.mix[2](cat(self.down[0](p3), p4))
        p5 = self.mix[3](cat(self.down[1](p4), p5))
        heads = zip(self.box, self.cls, (p3, p4, p5), strict=True)
        levels = [cat(b(p), c(p)).flatten(2) for b, c, p in heads]
        box, scores = torch.cat(levels, 2).split((64, 80), 1)
        box = box.reshape(-1, 4, 16, 8400).transpose(1, 2).softmax(1)
        near, far = F.conv2d(box, self.bins).reshape(-1, 4, 8400).split(2, 1)
        box = cat(self.centres + (far - near) / 2, near + far) * self.strides
        return cat(box, scores.sigmoid())


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    side: int
    large_batch: int


NETWORKS = {
    "resnet18": Network(torchvision.models.resnet18, 224, 32),
    "resnet50": Network(torchvision.models.resnet50, 224, 32),
    "mobilenet_v2": Network(torchvision.models.mobilenet_v2, 224, 32),
    "vgg19": Network(torchvision.models.vgg19, 224, 32),
    "tiny_yolov2": Network(tiny_yolov2, 416, 16),
    "yolov3": Network(YoloV3, 608, 16),
    "yolov7_tiny": Network(YoloV7Tiny, 640, 16),
    "yolov8n": Network(YoloV8n, 640, 16),
}


def build(network: Network) -> nn.Module:
    torch.manual_seed(0)
    model = network.make()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        nn.init.uniform_(norm.weight, 0.4, 0.8)
        nn.init.uniform_(norm.bias, 0.2, 0.8)
    if norms:
        with torch.no_grad():
            model.train()(torch.rand(2, 3, network.side, network.side))
    return model.eval().requires_grad_(False)


def export(network: Network, path: Path) -> None:
    example = torch.rand(1, 3, network.side, network.side)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            build(network), (example,), str(path), dynamo=False, opset_version=17,
            input_names=["images"], dynamic_axes={"images": {0: "batch"}},
        )  # fmt: skip


def exported(name: str, folder: Path, known: dict[str, Network] = NETWORKS) -> Path:
    """The network's file in `folder`, which is written if it is not there yet."""
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        export(known[name], unfinished)
        unfinished.rename(path)
    return path


if __name__ == "__main__":
    for name in sys.argv[2:] or NETWORKS:
        exported(name, Path(sys.argv[1]))
