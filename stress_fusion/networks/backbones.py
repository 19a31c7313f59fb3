"""Pretrained networks from a folder, wrapped so that they take 8-bit RGB pictures."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    """From batches of height x width x RGB bytes to what a backbone was trained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(std).view(1, -1, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        return (rgb.float().permute(0, 3, 1, 2) - self.mean) / self.std


class ObjectDetector(nn.Module):
    """A ``transformers`` detector: class logits and centre-size boxes for each query."""

    outputs = ("logits", "boxes")

    def __init__(self, folder: Path) -> None:
        from transformers import AutoModelForObjectDetection

        super().__init__()
        self.model, loading = AutoModelForObjectDetection.from_pretrained(
            folder, use_safetensors=True, attn_implementation="eager", output_loading_info=True
        )
        if loading["missing_keys"]:
            raise ValueError(f"it has no weights for {min(loading['missing_keys'])}")
        processor = json.loads((folder / "preprocessor_config.json").read_bytes())
        if processor.get("do_normalize", True):
            self.normalise = Normalise(processor["image_mean"], processor["image_std"])
        else:
            self.normalise = Normalise([0.0], [1.0])
        config = self.model.config
        self.facts: dict[str, Any] = {
            "classes": {str(index): name for index, name in config.id2label.items()},
            "model_type": config.model_type,
        }

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model(pixel_values=self.normalise(rgb))
        return result.logits, result.pred_boxes


class FeatureGrid(nn.Module):
    """A ``timm`` network's last feature map, as height x width x channels."""

    outputs = ("grid",)

    def __init__(self, folder: Path) -> None:
        import timm

        super().__init__()
        self.model = timm.create_model(f"local-dir:{folder}", pretrained=True)
        config = self.model.pretrained_cfg
        self.normalise = Normalise(config["mean"], config["std"])
        self.facts: dict[str, Any] = {}

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        grid = self.model.forward_features(self.normalise(rgb))
        if grid.ndim != 4:
            raise ValueError("it gives no grid of features; choose a convolutional backbone")
        if getattr(self.model, "output_fmt", "NCHW") == "NCHW":
            grid = grid.permute(0, 2, 3, 1)
        return (grid,)


def load_backbone(task: str, folder: Path) -> ObjectDetector | FeatureGrid:
    """The network in a folder, for ``detection`` or ``features``."""
    return (ObjectDetector(folder) if task == "detection" else FeatureGrid(folder)).eval()
