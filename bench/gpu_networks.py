"""What the GPU benchmark runs: the eight networks, and five more that it was not tuned on."""

from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
from networks import NETWORKS, Network, export
from torch import nn


def awake(make: Callable[[], nn.Module]) -> Callable[[], nn.Module]:
    """Training starts with some layers switched off, which would hide errors behind them."""

    def make_awake() -> nn.Module:
        model = make()
        for name, weight in model.named_parameters():
            if name.endswith("layer_scale"):
                nn.init.uniform_(weight, 0.2, 0.6)
            elif weight.dim() > 1 and not weight.any():
                nn.init.normal_(weight, std=0.02)
        return model

    return make_awake


OTHERS = {
    name: Network(awake(getattr(torchvision.models, name)), 224, 32)
    for name in ("efficientnet_b0", "regnet_y_800mf", "densenet121", "convnext_tiny", "vit_b_16")
}
ALL = NETWORKS | OTHERS


def export_to(folder: Path, name: str) -> None:
    torch.set_num_threads(2)
    torch.backends.mha.set_fastpath_enabled(False)  # The fused operator has no ONNX form.
    export(ALL[name], folder / f"{name}.onnx")
