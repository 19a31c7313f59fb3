"""The model folder, pretrained backbones, and running their exported graphs."""

from stress_fusion.model.folder import DEFAULT_MODEL, MANIFEST_FILE, Model, load_model

__all__ = ["DEFAULT_MODEL", "MANIFEST_FILE", "Model", "load_model"]
