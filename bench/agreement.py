"""Counts the photos on which tercel's best class is that of the model's own framework.

    python bench/agreement.py FOLDER... [--export-to FOLDER]

Each side decodes and pre-processes the photos itself, and tercel is given no flag for that. The ViT
is exported here, with its configs beside it. Needs PyTorch, timm and Transformers.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from PIL import Image, ImageOps
from program import command

Judge = Callable[[Image.Image], int]

VIT = "google/vit-base-patch16-224"


def timm_judge(name: str) -> Judge:
    model = timm.create_model(name, pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return lambda photo: int(model(prepare(photo)[None]).argmax())


def from_transformers(name: str) -> tuple[Any, Any]:
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    return model, transformers.AutoImageProcessor.from_pretrained(name)


def transformers_judge(name: str) -> Judge:
    model, prepare = from_transformers(name)
    return lambda photo: int(model(**prepare(photo, return_tensors="pt")).logits.argmax())


def export(name: str, folder: Path) -> Path:
    model, prepare = from_transformers(name)
    model.config.save_pretrained(folder)
    prepare.save_pretrained(folder)
    path = folder / "model.onnx"
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), path, dynamo=False, opset_version=17)
    return path


def agreement(model: object, judge: Judge, folder: Path) -> str:
    words = command("classify", model, folder, "--top", 1, "--threads", 1)
    lines = [json.loads(line) for line in subprocess.check_output(words).splitlines()]
    same = 0
    for line in lines:
        with Image.open(line["source"]) as photo:
            wanted = judge(ImageOps.exif_transpose(photo).convert("RGB"))
        same += line["classes"][0]["class"] == wanted
    return f"{same} of {len(lines)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--export-to", type=Path, help="keeps the ViT's export there")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        exported = export(VIT, arguments.export_to or Path(scratch))
        for model, judge in [
            ("hf:timm/resnet18.a1_in1k", timm_judge("resnet18.a1_in1k")),
            ("resnet-50", transformers_judge("microsoft/resnet-50")),
            (exported, transformers_judge(VIT)),
        ]:
            for folder in arguments.folders:
                print(f"{model} on {folder.name}: {agreement(model, judge, folder)}", flush=True)


if __name__ == "__main__":
    main()
