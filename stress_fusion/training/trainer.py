"""Training a recipe's networks into a model folder."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from stress_fusion.digests import short_digest
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import Model
from stress_fusion.model.manifest import LayerSpec, Manifest, NetworkSpec
from stress_fusion.networks.base import Shapes, StreamingNetwork
from stress_fusion.networks.registry import build_network
from stress_fusion.progress import tracked
from stress_fusion.sensors.samples import Array
from stress_fusion.training import planning
from stress_fusion.training.base_check import compare_with_base
from stress_fusion.training.batches import LabelledEpisode
from stress_fusion.training.calibration import calibrate
from stress_fusion.training.dataset import Recording, load_dataset
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.comparison import Comparison
from stress_fusion.training.evaluation.metrics import flat_scores, mean, score
from stress_fusion.training.evaluation.predictions import episode_logits, prediction_from
from stress_fusion.training.excerpts import Excerpt, choose_excerpts, write_excerpts
from stress_fusion.training.export import run_network, save_network
from stress_fusion.training.fine_tuning import steer_fine_tuning
from stress_fusion.training.loop import Checkpoints, Loop, Progress, cosine
from stress_fusion.training.output import Output, complete, locked_output
from stress_fusion.training.planning import Plan
from stress_fusion.training.processes import Processes, training_processes
from stress_fusion.training.recipe import Recipe, View
from stress_fusion.training.rehearsal import Rehearsal
from stress_fusion.training.seen import read_seen, write_seen
from stress_fusion.training.stop_convention import with_fitting_rules
from stress_fusion.training.streaming_loss import StreamingLoss
from stress_fusion.training.stress.method import stress_method
from stress_fusion.training.targets import annotated_only
from stress_fusion.training.weights import copy_base_weights, load_network

_RAMP_SHARE = 0.05
"""The share of the steps over which a cosine schedule first rises."""
log_info: Notify = logging.getLogger("stress_fusion").info
_Validation = list[tuple[str, dict[Episode, dict[str, Array]]]]
"""Each source's name, with the logits of its validation episodes."""
_BySource = list[tuple[str, list[LabelledEpisode]]]


class Source(NamedTuple):
    """Recordings to learn from. Those of the ``test`` split are never read."""

    name: str
    recordings: Sequence[Recording]
    weight: float | None = None
    """Its share of the batches against the others'. Unless given, its hours."""

    @classmethod
    def load(cls, dataset: Path, weight: float | None = None) -> "Source":
        """A whole dataset."""
        name = os.fsencode(dataset.resolve().name).decode(errors="replace")
        return cls(name, load_dataset(dataset), weight)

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
    compared: Callable[[list[tuple[str, Comparison]]], object] | None = None,
) -> Model | None:
    """Train and write a model. Under ``torchrun``, all but the first process give None.

    If there is a base, `compared` is called last with the results of `compare_with_base`.
    """
    sources = [x._replace(recordings=x.split("train") + x.split("validation")) for x in sources]
    share = recipe.training.hold_out
    if share and not (recipe.method or any(x.split("validation") for x in sources)):
        sources = [x._replace(recordings=planning.hold_out(x.recordings, share)) for x in sources]
    recordings = [item for source in sources for item in source.recordings]
    with (
        training_processes(device) as processes,
        locked_output(out) if processes.is_first else nullcontext(out) as draft,
    ):
        if processes.count > (1 if recipe.method else recipe.training.batch):
            raise StressFusionError(
                "There are too many processes: at most training.batch, or one for a stress recipe."
            )
        processes.wait()  # The base may be in the folder that another run has just written.
        base = planning.base_model(recipe)
        kept = base.manifest.networks if base else {}
        data = [(x.weight, [item.info.model_dump() for item in x.recordings]) for x in sources]
        key = short_digest(recipe.model_dump(), base and base.manifest.model_dump(), data)
        output = Output(out, key)
        if processes.is_first:
            output.check([*kept, *recipe.networks], resume, overwrite)
        else:
            notify, report = (lambda text: None), (lambda network, progress: None)
        annotated_only(recordings, notify)  # For its note: autoencoders still read the others.
        checked: dict[str, Sequence[Excerpt]] = {}
        if recipe.method:
            model = Model(draft, stress_method(recipe, recordings, notify).train(base, draft))
            for name in recipe.networks:
                if model.graph_path(name).exists():
                    write_seen(model, name, recordings)
                    checked[name] = ()
        else:
            encoders = planning.model_encoders(recipe, base, recordings, notify)
            model = Model(draft, Manifest(encoders=encoders, networks=kept))
            trainer = _StreamingTrainer(recipe, sources, base, model, processes, notify)
            plans = trainer.plans()
            if processes.is_first and not resume:
                output.discard_checkpoints()
            for plan in plans:
                rehearsal = Rehearsal.load(base, plan, recordings, notify)
                checkpoint, progress = output.checkpoint(plan.name), partial(report, plan.name)
                spec = trainer.train(plan, rehearsal, checkpoint, progress)
                model.manifest.networks[plan.name], checked[plan.name] = spec, rehearsal.checked
        if not processes.is_first:
            return None
        complete(model, base)
        if base and compared:  # Now, because the new model may replace its base.
            compared([*compare_with_base(model, base, recordings, checked, notify)])
        return output.finish(model)


@dataclass(frozen=True)
class _StreamingTrainer:
    """Trains streaming networks on segments of episodes, and writes them into a draft model."""

    recipe: Recipe
    sources: Sequence[Source]
    base: Model | None
    draft: Model
    processes: Processes
    notify: Notify

    def plans(self) -> list[Plan]:
        """The networks that the data can teach something, with the labels that they will have."""
        recordings = [item for source in self.sources for item in source.split("train")]
        encoders, mirror, plans = self.draft.manifest.encoders, self.recipe.training.mirror, []
        for plan in planning.plans(self.recipe, self.base, recordings, self.notify):
            network = build_network(plan.spec, encoders)
            episodes = self._episodes(recordings, plan.spec, network.inputs)
            spec = planning.with_learnable_labels(
                plan, episodes, mirror, self.notify, network.relies_on
            )
            spec = with_fitting_rules(spec, episodes, self.notify)
            if spec.layers and any(LabelledEpisode(x, spec.layers).taught.any() for x in episodes):
                plans.append(plan._replace(spec=spec))
        if not plans:
            raise StressFusionError(
                "There is nothing to learn: no training recording has both labels for the recipe's "
                f"networks and features that they need (from {', '.join(encoders)}). "
                "Check the labels, and give `stress-fusion dataset` the same --recipe."
            )
        return plans

    def _episodes(
        self,
        items: Iterable[Recording],
        spec: NetworkSpec,
        inputs: Shapes,
        view: View | None = None,
    ) -> list[Episode]:
        """The recordings that are annotated for a network, which the processes observe together."""
        episodes = [
            Episode(recording, self.draft.manifest.encoders, inputs, view)
            for recording in items
            if any(recording.info.annotated.get(layer) for layer in spec.layers)
        ]
        for episode in tracked(episodes[self.processes.share], "Observing"):
            episode.prepare()
        self.processes.wait()
        return episodes

    def train(
        self, plan: Plan, rehearsal: Rehearsal, path: Path, report: Callable[[Progress], object]
    ) -> NetworkSpec:
        """Train, calibrate and export one network, with its checkpoint at `path`."""
        training, spec, processes = self.recipe.training, plan.spec, self.processes
        torch.manual_seed(training.seed)
        network, base = build_network(spec, self.draft.manifest.encoders).to(processes.device), None
        optimiser = torch.optim.AdamW(
            network.parameters(), training.learning_rate, weight_decay=training.weight_decay
        )
        if self.base and plan.base:
            base = load_network(self.base, plan.name).to(processes.device)
            copy_base_weights(network, base)
            steer_fine_tuning(optimiser, network, base, training)
        by_source = self._training_episodes(spec, network.inputs)
        episodes = [item for _, items in by_source for item in items]
        rehearsed = (
            rehearsal.episodes(network.inputs, spec.layers) if training.rehearsal_hours else []
        )
        held = [
            (source.name, self._episodes(source.split("validation"), spec, network.inputs))
            for source in self.sources
        ]
        if not any(items for _, items in held):
            self.notify(f"No validation data for {plan.name}: it stays as the last step leaves it.")

        def predicted(network: StreamingNetwork) -> _Validation:
            run = partial(run_network, network)
            return [
                (name, {x: episode_logits(x, spec.layers, run) for x in xs}) for name, xs in held
            ]

        def validate(network: StreamingNetwork) -> float:
            scores = _scores(predicted(network), spec.layers)
            return mean(value for name, value in scores.items() if name.endswith(".mAP"))

        loss = StreamingLoss(network, base, plan, episodes, rehearsed, training, processes)
        steps, clip, keep_best = training.steps, training.clip, training.keep == "best"
        schedule = cosine(steps, _RAMP_SHARE) if training.schedule == "cosine" else None
        checkpoints = Checkpoints(path, training.validate_every, validate, keep_best, loss.states)
        loop = Loop(network, optimiser, loss, steps, schedule, clip, training.average, processes)
        loop.run(report, checkpoints)
        if not processes.is_first:
            return spec
        validation = predicted(network)
        layers = _calibrated(plan, validation if training.calibrate else [])
        richest = max(episodes, key=lambda item: len(item.episode.presence()[-1][0]))
        start = richest.stretches[0].start
        save_network(network, self.draft, plan.name, richest.episode, start, self.notify)
        self._save_excerpts(plan.name, by_source, rehearsal)
        seen = [x.episode.recording for x in episodes] + [x.recording for _, xs in held for x in xs]
        inherited = read_seen(self.base, plan.name) if self.base and plan.base else ()
        write_seen(self.draft, plan.name, seen, inherited)
        data = [*(plan.base.training_data if plan.base else ())]
        for name, items in by_source:
            used = {item.episode.recording for item in items}
            data.append(f"{name}: {len(used)} recordings, {planning.hours_of(used):.2f} h")
        return spec.model_copy(
            update={"layers": layers, "training_data": data, "scores": _scores(validation, layers)}
        )

    def _save_excerpts(self, network: str, by_source: _BySource, rehearsal: Rehearsal) -> None:
        wanted = self.recipe.training.excerpts
        episodes = [
            (name, item.episode, item.stretches)
            for name, items in by_source
            for item in items
            if not item.mirror
            and (wanted == "all" or (wanted == "simulated" and item.episode.recording.is_simulated))
        ]
        if excerpts := choose_excerpts(episodes, [*rehearsal.rehearsed, *rehearsal.checked]):
            write_excerpts(self.draft.excerpts_path(network), excerpts)

    def _training_episodes(self, spec: NetworkSpec, inputs: Shapes) -> _BySource:
        """Each training recording through each view."""
        training = self.recipe.training
        labelled = []
        for source in self.sources:
            found: dict[tuple[Recording, str], tuple[Episode, float]] = {}
            for view in training.views:
                for episode in self._episodes(source.split("train"), spec, inputs, view):
                    key = episode.recording, episode.key
                    found[key] = episode, view.weight + (found[key][1] if key in found else 0)
            own = [
                LabelledEpisode(episode, spec.layers, mirror, weight)
                for episode, weight in found.values()
                for mirror in {False, training.mirror}
            ]
            if own := [item for item in own if item.taught.any()]:
                hours = planning.hours_of({item.episode.recording for item in own})
                total = sum(item.weight * int(item.taught.sum()) for item in own)
                for item in own:
                    item.weight *= (hours if source.weight is None else source.weight) / total
                labelled.append((source.name, own))
        if not labelled:
            raise StressFusionError("The recipe's views drop everything that the labels need.")
        return labelled


def _scores(validation: _Validation, layers: Mapping[str, LayerSpec]) -> dict[str, float]:
    scores: dict[str, float] = {}
    for name, logits in validation:
        found = score([prediction_from(x, layers, logits[x]) for x in logits], events=False)
        scores |= {f"validation.{name}.{key}": x for key, x in flat_scores(found).items()}
    return scores


def _calibrated(plan: Plan, validation: _Validation) -> dict[str, LayerSpec]:
    layers = {}
    for layer, spec in plan.spec.layers.items():
        runs = [run for _, logits in validation for run in logits.items()]
        layers[layer] = calibrate(
            layer, spec, plan.layer_recipe(layer), runs, plan.base_labels(layer)
        )
    return layers
