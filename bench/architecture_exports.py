"""Exports architectures of many families to ONNX, with both of PyTorch's exporters."""

import os

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import importlib.util
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXPORTERS = ("torchscript", "dynamo")


@dataclass(frozen=True)
class Architecture:
    library: str
    name: str
    size: int = 224

    def is_available(self) -> bool:
        return importlib.util.find_spec(self.library) is not None


ARCHITECTURES = [
    Architecture("torchvision", "alexnet"),
    Architecture("torchvision", "convnext_tiny"),
    Architecture("torchvision", "deeplabv3_mobilenet_v3_large", 320),
    Architecture("torchvision", "densenet121"),
    Architecture("torchvision", "efficientnet_b0"),
    Architecture("torchvision", "efficientnet_v2_s"),
    Architecture("torchvision", "fcn_resnet50"),
    Architecture("torchvision", "googlenet"),
    Architecture("torchvision", "inception_v3", 299),
    Architecture("torchvision", "lraspp_mobilenet_v3_large", 320),
    Architecture("torchvision", "maxvit_t"),
    Architecture("torchvision", "mnasnet1_0"),
    Architecture("torchvision", "mobilenet_v3_small"),
    Architecture("torchvision", "regnet_y_400mf"),
    Architecture("torchvision", "resnet34"),
    Architecture("torchvision", "resnext50_32x4d"),
    Architecture("torchvision", "shufflenet_v2_x1_0"),
    Architecture("torchvision", "squeezenet1_1"),
    Architecture("torchvision", "swin_t"),
    Architecture("torchvision", "vit_b_32"),
    Architecture("timm", "ghostnet_100"),
    Architecture("timm", "levit_128s"),
    Architecture("timm", "mobilevit_xxs", 256),
    Architecture("timm", "poolformer_s12"),
    Architecture("timm", "resmlp_12_224"),
    Architecture("timm", "resnest14d"),
    Architecture("transformers", "google/vit-base-patch16-224"),
    Architecture("transformers", "facebook/detr-resnet-50", 480),
]


def seed_weights(model: Any, example: Any, batch: int = 4) -> None:
    """Makes every layer matter. Fresh models start with zero biases, heads and layer scales, and
    with batch statistics under which the signal fades away, so a wrong kernel could go unseen."""
    import torch

    for name, parameter in model.named_parameters():
        if parameter.min() != parameter.max():
            continue
        if parameter.max() == 0:
            parameter.normal_(0, 0.05)
        elif "scale" in name or parameter.max() < 1:
            parameter.uniform_(0.1, 0.3)
        else:
            parameter.uniform_(0.4, 0.8)
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
            module.train()
    model(torch.randn(batch, *example.shape[1:]))
    model.eval()


def build_transformer(name: str, trained: bool) -> Any:
    import transformers

    if "detr" in name:
        kind = transformers.DetrForObjectDetection
        backbone = transformers.ResNetConfig(out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    else:
        kind = transformers.ViTForImageClassification
        config = transformers.ViTConfig(num_labels=1000)
    return kind.from_pretrained(name) if trained else kind(config)


def build(architecture: Architecture, trained: bool) -> Any:
    if architecture.library == "transformers":
        return build_transformer(architecture.name, trained)
    if architecture.library == "timm":
        import timm

        return timm.create_model(architecture.name)
    import torchvision

    segments = hasattr(torchvision.models.segmentation, architecture.name)
    options = {"weights_backbone": None} if segments else {}
    return torchvision.models.get_model(architecture.name, **options)


def export(architecture: Architecture, exporter: str, folder: Path, download: bool) -> Path:
    """Returns the ONNX file, which is made only if the folder lacks it. Hugging Face models have
    their trained weights if `download` is set; all other weights are seeded."""
    trained = download and architecture.library == "transformers"
    stem = architecture.name.split("/")[-1] + ("-trained" if trained else "")
    path = folder / f"{stem}.{exporter}.onnx"
    if path.exists():
        return path
    import torch

    class Predictions(torch.nn.Module):  # type: ignore[misc, unused-ignore]
        """Returns plain tensors, where a model gives a dictionary."""

        def __init__(self, model: Any) -> None:
            super().__init__()
            self.model = model

        def forward(self, images: Any) -> Any:
            result = self.model(images)
            if isinstance(result, dict):
                return tuple(
                    result[key] for key in ("out", "logits", "pred_boxes") if key in result
                )
            return result

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    example = torch.randn(1, 3, architecture.size, architecture.size)
    model = Predictions(build(architecture, trained)).eval()
    if not trained:
        with torch.no_grad():
            seed_weights(model, example)
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model,
        (example,),
        partial,
        input_names=["images"],
        dynamo=exporter == "dynamo",
        external_data=False,
        verbose=False,
    )
    return partial.replace(path)
