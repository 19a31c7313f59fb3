"""What the training methods of the stress networks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import Model
from stress_fusion.model.manifest import LabelSpec, LayerSpec, Manifest, NetworkSpec
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.networks.registry import build_network
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.leave_one_out import Table
from stress_fusion.training.export import save_network
from stress_fusion.training.planning import STRESS_METHODS, hours_of, model_encoders
from stress_fusion.training.recipe import LayerRecipe, Recipe, RecipePart
from stress_fusion.training.targets import truth
from stress_fusion.validation import first_problem

LAYER, LABEL = "stress", "stressed"


class StressMethod(ABC):
    """Trains and cross-validates the one network of a stress recipe."""

    encoder_kinds: tuple[str, ...]
    options_type: type[RecipePart]

    def __init__(self, recipe: Recipe, recordings: Sequence[Recording], notify: Notify) -> None:
        self.seed, self.notify = recipe.training.seed, notify
        try:
            self.options: Any = self.options_type.model_validate(recipe.options)
        except ValidationError as error:
            raise StressFusionError(f"The recipe's options.{first_problem(error)}") from error
        ((self.name, network),) = recipe.networks.items()
        settings = dict(network.settings)
        made = model_encoders(recipe, None, recordings, notify)
        fitting = [key for key, spec in made.items() if spec.kind in self.encoder_kinds]
        had = [key for key in fitting if any(key in item.encoders for item in recordings)]
        wanted = self.choose_encoders(settings, had or fitting)
        if not isinstance(wanted, list) or not wanted or not set(wanted) <= set(had):
            raise StressFusionError(
                f"The recipe reads {wanted}, but the dataset has features of "
                f"{had or 'none of them'}. Give `stress-fusion dataset` the same --recipe, and a "
                "rig with those sensors."
            )
        self.encoders = {key: made[key] for key in wanted}
        self.recordings = [item for item in recordings if set(wanted) & set(item.encoders)]
        fixed = network.layers.get(LAYER, LayerRecipe()).fixed(LABEL)
        label = LabelSpec(**{"needs": self.needs(settings), **fixed})
        self.spec = NetworkSpec(
            architecture=str(network.architecture),
            settings=settings,
            layers={LAYER: LayerSpec(labels={LABEL: label})},
            training_data=[f"{len(self.recordings)} recordings, {hours_of(self.recordings):.2f} h"],
        )

    @abstractmethod
    def choose_encoders(self, settings: dict[str, Any], available: list[str]) -> object:
        """The list of encoders to read. Unless the network's settings name them, it adds them."""

    def needs(self, settings: dict[str, Any]) -> list[list[str]]:
        """The label's alternatives: any one of the encoders."""
        return [[name] for name in self.encoders]

    @abstractmethod
    def fit(self, folder: Path) -> StreamingNetwork | None:
        """The trained network; or None, if it only put parts of one into the model's folder."""

    @abstractmethod
    def leave_one_out(self) -> tuple[list[Table], dict[str, Array]]:
        """Train without each person in turn. Gives an `Evaluation`'s tables and reconstructions."""

    def train(self, base: Model | None, folder: Path) -> Manifest:
        """Write the network into a folder. Gives the base's manifest, with it as the stress one."""
        old = base.manifest if base else Manifest(encoders={}, networks={})
        networks = {name: spec for name, spec in old.networks.items() if LAYER not in spec.layers}
        replaced = [spec for name, spec in old.networks.items() if name not in networks]
        unused = {name for spec in replaced for name in build_network(spec, old.encoders).inputs}
        encoders = {name: spec for name, spec in old.encoders.items() if name not in unused}
        network = self.fit(folder)
        if network is None:
            self.notify("The folder holds modules to reuse, and no stress network yet.")
            return Manifest(encoders=encoders, networks=networks)
        manifest = Manifest(
            encoders=encoders | self.encoders, networks=networks | {self.name: self.spec}
        )
        richest = max(self.recordings, key=lambda item: (len(item.encoders), len(item.ticks)))
        sample = Episode(richest, self.encoders, network.inputs)
        save_network(network, Model(folder, manifest), self.name, sample, 0, self.notify)
        return manifest


def stress_method(recipe: Recipe, recordings: Sequence[Recording], notify: Notify) -> StressMethod:
    """The method of a stress recipe's architecture."""
    names = [str(network.architecture) for network in recipe.networks.values()]
    if len(names) != 1 or names[0] not in STRESS_METHODS:
        raise StressFusionError(
            f"A stress recipe names one network, of the architecture {' or '.join(STRESS_METHODS)}."
        )
    method: type[StressMethod] = resolve_name(f"stress_fusion.{STRESS_METHODS[names[0]][0]}")
    return method(recipe, recordings, notify)


def stress_labels(recording: Recording) -> Array:
    """For each tick, 1 if stressed, 0 if not, and -1 where it is not annotated."""
    return truth(recording, LAYER, [LABEL])[:, 0]


def require_examples(has_enough: bool, what: str) -> None:
    """Refuse to learn from nothing, or from one class."""
    if not has_enough:
        raise StressFusionError(
            f"There is nothing to learn from {what}: it needs stretches labelled {LAYER}.{LABEL}, "
            "and stretches without that label, in which those sensors work."
        )
