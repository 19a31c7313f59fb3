"""The folder inside a model's own in which it is put together, and where checkpoints wait."""

import shutil
from pathlib import Path

from stress_fusion.errors import StressFusionError
from stress_fusion.files import write_text
from stress_fusion.model import MANIFEST_FILE, Model, load_model
from stress_fusion.model.manifest import Manifest

_FOLDER = ".training"
_KEY_FILE = "key"


class Workshop:
    """A model that is there already stays usable until the new one is complete."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.folder = out / _FOLDER

    def check(self, key: str, resume: bool, overwrite: bool) -> None:
        """Refuse to lose anything. `key` names the recipe and data of this run."""
        out, stored = self.out, self.folder / _KEY_FILE
        unfinished = any(self.folder.glob("*.checkpoint"))
        if resume and unfinished:
            if stored.read_text(encoding="utf-8") != key:
                raise StressFusionError(
                    f"The run in {out} had another recipe, base model or data, so it cannot be "
                    "resumed. Give the same as then, or start afresh with --overwrite."
                )
        elif unfinished and not overwrite:
            raise StressFusionError(
                f"{out} holds an unfinished run. Go on with --resume, or afresh with --overwrite."
            )
        elif (out / MANIFEST_FILE).exists():
            if not overwrite:
                raise StressFusionError(
                    f"{out} holds a model already. Choose another folder, or add --overwrite."
                )
        elif out.exists() and (not out.is_dir() or any(x != self.folder for x in out.iterdir())):
            raise StressFusionError(f"{out} exists and is not a model. Choose another folder.")

    def open(self, key: str, resume: bool) -> None:
        """Make the folder ready, with its checkpoints if the run is resumed."""
        if not resume:
            shutil.rmtree(self.folder, ignore_errors=True)
        write_text(self.folder / _KEY_FILE, key, overwrite=True)

    def checkpoint(self, network: str) -> Path:
        """Where a network's training is saved."""
        return self.folder / f"{network}.checkpoint"

    def deliver(self, manifest: Manifest, base: Model | None = None) -> Model:
        """Add the base's other networks and the manifest, and move everything into place."""
        draft = Model(self.folder, manifest)
        draft.write_manifest()
        for name in manifest.networks:
            if base and not draft.graph_path(name).exists():
                shutil.copyfile(base.graph_path(name), draft.graph_path(name))
                if base.weights_path(name).is_file():
                    shutil.copyfile(base.weights_path(name), draft.weights_path(name))
        # Without a manifest, a folder of old and new files is not taken for a model.
        (self.out / MANIFEST_FILE).unlink(missing_ok=True)
        for path in [*self.folder.glob("*.onnx"), *self.folder.glob("*.safetensors")]:
            path.replace(self.out / path.name)
        (self.folder / MANIFEST_FILE).replace(self.out / MANIFEST_FILE)
        shutil.rmtree(self.folder)
        return load_model(self.out)
