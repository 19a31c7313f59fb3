"""Training a recipe's networks into a model folder."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import torch

from stress_fusion.digests import short_digest
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import Model
from stress_fusion.model.manifest import EncoderSpec, LayerSpec, Manifest, NetworkSpec
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.networks.registry import build_network
from stress_fusion.ticks import TICK_HZ
from stress_fusion.training import planning
from stress_fusion.training.batches import Lesson
from stress_fusion.training.calibration import calibrate
from stress_fusion.training.dataset import Recording, load_dataset
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation import prediction_from
from stress_fusion.training.export import export
from stress_fusion.training.loop import Loop, Progress, Teacher, logits_of
from stress_fusion.training.metrics import flat_scores, mean, score
from stress_fusion.training.planning import Plan
from stress_fusion.training.processes import Processes, training_processes
from stress_fusion.training.recipe import LayerRecipe, Recipe, View
from stress_fusion.training.weights import load_network, save_tensors, take_over
from stress_fusion.training.workshop import Workshop

_CHECKED_TICKS = 120
log_info: Notify = logging.getLogger("stress_fusion").info


class Source(NamedTuple):
    """Recordings to learn from. Those of the ``test`` split are never read."""

    name: str
    recordings: Sequence[Recording]
    weight: float | None = None
    """Its share of the batches against the others'. Unless given, its hours."""

    @classmethod
    def load(cls, dataset: Path, weight: float | None = None) -> "Source":
        """A whole dataset."""
        return cls(dataset.resolve().name, load_dataset(dataset), weight)

    def split(self, name: str) -> list[Recording]:
        """Its recordings of one split."""
        return [item for item in self.recordings if item.info.split == name]


def train(
    recipe: Recipe,
    sources: Sequence[Source],
    out: Path,
    *,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    notify: Notify = log_info,
    report: Callable[[str, Progress], object] = lambda network, progress: None,
) -> Model | None:
    """Train and write a model. Under ``torchrun``, all but the first process give None."""
    sources = [
        item._replace(recordings=item.split("train") + item.split("validation")) for item in sources
    ]
    has_validation = any(item.split("validation") for item in sources)
    if recipe.training.hold_out and not (has_validation or recipe.method):
        sources = [
            item._replace(recordings=planning.hold_out(item.recordings, recipe.training.hold_out))
            for item in sources
        ]
    base = planning.base_model(recipe)
    key = short_digest(
        recipe.model_dump(),
        base and base.manifest.model_dump(),
        [(x.weight, [item.info.model_dump() for item in x.recordings]) for x in sources],
    )
    workshop = Workshop(out)
    workshop.check(key, resume, overwrite)
    recordings = [item for source in sources for item in source.recordings]
    with training_processes(device) as processes:
        if recipe.method:
            if processes.count > 1:
                raise StressFusionError(f"The {recipe.method} method trains in one process only.")
            workshop.open(key, resume=False)
            method = resolve_name(f"{__package__}.{recipe.method}.method:train")
            return workshop.deliver(method(recipe, recordings, workshop.folder, notify).manifest)
        if not processes.is_first:
            notify, report = (lambda text: None), (lambda network, progress: None)
        if recipe.training.batch < processes.count:
            raise StressFusionError("training.batch is less than the number of processes.")
        encoders = planning.model_encoders(recipe, base, recordings, notify)
        run = _Run(recipe, sources, base, encoders, workshop, processes, notify)
        plans = run.plans()
        processes.wait()
        if processes.is_first:
            workshop.open(key, resume)
        processes.wait()
        trained = {plan.name: run.train(plan, partial(report, plan.name)) for plan in plans}
        if not processes.is_first:
            return None
    networks = {**(base.manifest.networks if base else {}), **trained}
    return workshop.deliver(Manifest(encoders=encoders, networks=networks), base)


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    sources: Sequence[Source]
    base: Model | None
    encoders: Mapping[str, EncoderSpec]
    workshop: Workshop
    processes: Processes
    notify: Notify

    def plans(self) -> list[Plan]:
        """The networks that there is something to teach, with the labels that they claim."""
        recordings = [item for source in self.sources for item in source.split("train")]
        plans = []
        for plan in planning.plans(self.recipe, self.base, recordings, self.notify):
            inputs = build_network(plan.spec, self.encoders).inputs
            episodes = self._episodes(recordings, plan.spec, inputs, View())
            spec = planning.claimed(plan, episodes, self.recipe.training.mirror, self.notify)
            if spec.layers and any(Lesson.of(x, spec.layers).taught.any() for x in episodes):
                plans.append(plan._replace(spec=spec))
        if not plans:
            raise StressFusionError(
                "There is nothing to learn: no training recording has both labels for the recipe's "
                f"networks and features that they need (from {', '.join(self.encoders)}). "
                "Check the labels, and give `stress-fusion dataset` the same --recipe."
            )
        return plans

    def _episodes(
        self,
        recordings: Iterable[Recording],
        spec: NetworkSpec,
        inputs: Mapping[str, tuple[int, ...]],
        view: View,
    ) -> list[Episode]:
        episodes = [
            Episode(recording, self.encoders, inputs, view)
            for recording in recordings
            if any(recording.info.annotated.get(layer) for layer in spec.layers)
        ]
        for episode in self.processes.share(episodes):
            episode.prepare()
        self.processes.wait()
        return episodes

    def train(self, plan: Plan, report: Callable[[Progress], object]) -> NetworkSpec:
        """Train, calibrate and export one network."""
        training, spec = self.recipe.training, plan.spec
        torch.manual_seed(training.seed)
        network, teacher = build_network(spec, self.encoders), None
        if self.base and plan.base:
            teacher = Teacher(load_network(self.base, plan.name), plan.base.layers)
            take_over(network, teacher.network)
        lessons, data = self._lessons(spec, network.inputs)
        held = [
            (source.name, self._episodes(source.split("validation"), spec, network.inputs, View()))
            for source in self.sources
        ]
        held = [(name, episodes) for name, episodes in held if episodes]
        if not held:
            self.notify(f"No validation data for {plan.name}: it stays as the last step leaves it.")

        def scores(network: StreamingNetwork, layers: Mapping[str, LayerSpec]) -> dict[str, float]:
            return {
                f"validation.{name}.{key}": value
                for name, episodes in held
                for key, value in _scores(network, layers, episodes).items()
            }

        def validate(network: StreamingNetwork) -> float:
            return mean(v for k, v in scores(network, spec.layers).items() if k.endswith(".mAP"))

        recipes = {layer: plan.recipe.layers.get(layer, LayerRecipe()) for layer in spec.layers}
        weights = {layer: item.weight for layer, item in recipes.items()}
        loop = Loop(network, spec.layers, weights, training, self.processes, teacher)
        loop.run(lessons, validate, self.workshop.checkpoint(plan.name), report)
        if not self.processes.is_first:
            return spec
        episodes = [item for _, items in held for item in items] if training.calibrate else []
        layers = _calibrated(network, plan, recipes, episodes)
        draft = Model(self.workshop.folder, Manifest(encoders={}, networks={}))
        save_tensors(network.state_dict(), draft.weights_path(plan.name))
        richest = max(lessons, key=lambda item: len(item.episode.presence()[-1][0]))
        start = richest.stretches[0].start
        sample = richest.episode.observation(slice(start, start + _CHECKED_TICKS))
        difference = export(network, draft.graph_path(plan.name), sample)
        self.notify(f"Exported {plan.name}. Tick by tick, it is within {difference:.0e} of torch.")
        data = [*(plan.base.training_data if plan.base else ()), *data]
        return spec.model_copy(
            update={"layers": layers, "training_data": data, "scores": scores(network, layers)}
        )

    def _lessons(
        self, spec: NetworkSpec, inputs: Mapping[str, tuple[int, ...]]
    ) -> tuple[list[Lesson], list[str]]:
        """Each training recording through each view, and a line about each source."""
        training = self.recipe.training
        lessons, lines = [], []
        for source in self.sources:
            found: dict[tuple[Recording, str], tuple[Episode, float]] = {}
            for view in training.views:
                for episode in self._episodes(source.split("train"), spec, inputs, view):
                    key = episode.recording, episode.key
                    found[key] = episode, view.weight + (found[key][1] if key in found else 0)
            own = [
                Lesson.of(episode, spec.layers, mirror, weight)
                for episode, weight in found.values()
                for mirror in {False, training.mirror}
            ]
            own = [lesson for lesson in own if lesson.taught.any()]
            if own:
                used = {lesson.episode.recording for lesson in own}
                hours = math.fsum(len(item.ticks) for item in used) / TICK_HZ / 3600
                total = sum(lesson.weight * int(lesson.taught.sum()) for lesson in own)
                scale = (hours if source.weight is None else source.weight) / total
                lessons += [lesson._replace(weight=lesson.weight * scale) for lesson in own]
                lines.append(f"{source.name}: {len(used)} recordings, {hours:.2f} h")
        if not lessons:
            raise StressFusionError("The recipe's views drop everything that the labels need.")
        return lessons, lines


def _scores(
    network: StreamingNetwork, layers: Mapping[str, LayerSpec], episodes: Sequence[Episode]
) -> dict[str, float]:
    predictions = [prediction_from(x, layers, logits_of(network, x, layers)) for x in episodes]
    return flat_scores(score(predictions, events=False))


def _calibrated(
    network: StreamingNetwork,
    plan: Plan,
    recipes: Mapping[str, LayerRecipe],
    episodes: Sequence[Episode],
) -> dict[str, LayerSpec]:
    logits = [logits_of(network, episode, plan.spec.layers) for episode in episodes]
    layers = {}
    for layer, spec in plan.spec.layers.items():
        runs = [(episode, item[layer]) for episode, item in zip(episodes, logits, strict=True)]
        # A new temperature would also move the base's labels that this data does not annotate.
        is_inherited = plan.base is not None and layer in plan.base.layers
        layers[layer] = calibrate(layer, spec, recipes[layer], runs, is_inherited)
    return layers
