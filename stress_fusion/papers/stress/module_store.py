"""Trained modules as files of their own, which later runs take instead of training again."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import nn

from stress_fusion.digests import short_digest
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.training.weights import load_tensors, read_card, save_tensors

FORMAT_VERSION = 1
Module = TypeVar("Module", bound=nn.Module)


def fingerprint(module: nn.Module) -> str:
    """Names a module's weights."""
    return hashlib.sha256(safetensors.torch.save(module.state_dict())).hexdigest()[:16]


@dataclass
class ModuleStore:
    """The modules of one run. A file's card names its training people, and digests its inputs."""

    reuse: Sequence[Path]
    people: Collection[str]
    held_out: Collection[str]
    seed: int
    notify: Notify

    def __post_init__(self) -> None:
        self._modules: dict[str, tuple[Any, dict[str, Any]]] = {}
        for folder in self.reuse:
            if not any(folder.glob("m[123].*.safetensors")):
                raise StressFusionError(f"{folder} holds no module (m1.*.safetensors) to reuse.")

    def get(
        self,
        name: str,
        reads: object,
        build: Callable[[], Module],
        fit: Callable[[Module], float],
    ) -> Module:
        """A module: from this run, from a folder if it `reads` the same, or newly fitted."""
        if name not in self._modules:
            # Seeded by name, so that a module is the same whatever else is trained with it.
            torch.manual_seed(int(short_digest(self.seed, name)[:8], 16))
            module = build()
            reads = short_digest(reads)
            card = self._load(name, reads, module)
            if card is None:
                card = {"format": FORMAT_VERSION, "reads": reads, "people": sorted(self.people)}
                self.notify(f"Trained {name}, to a loss of {fit(module):.3g}.")
            self._modules[name] = module.eval(), card
        return self._modules[name][0]

    def _load(self, name: str, reads: str, module: nn.Module) -> dict[str, Any] | None:
        for path in filter(Path.is_file, (folder / f"{name}.safetensors" for folder in self.reuse)):
            tensors, card = load_tensors(path), dict(read_card(path) or {})
            if card.get("format") != FORMAT_VERSION:
                raise StressFusionError(f"{path} is not a module that this release can read.")
            if card["reads"] != reads:
                self.notify(f"{path} was trained on other modules or settings, so it is not used.")
                continue
            if seen := set(self.held_out).intersection(card["people"]):
                raise StressFusionError(
                    f"{path} was trained on {min(seen)}, who is to be left out. "
                    "Reuse only modules that were trained on other people."
                )
            module.load_state_dict(tensors)
            self.notify(f"Reusing {path}.")
            return card
        return None

    def save(self, folder: Path) -> None:
        """Write every module."""
        for name, (module, card) in self._modules.items():
            save_tensors(module.state_dict(), folder / f"{name}.safetensors", card)
