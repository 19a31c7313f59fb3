"""From a recipe, its base model and the data: which networks to train, with which labels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.inference.definitions import DEFINED_LABELS
from stress_fusion.labels import LAYERS, UNKNOWN, Span
from stress_fusion.model import Model, load_model
from stress_fusion.model.manifest import EncoderSpec, LabelSpec, LayerSpec, NetworkSpec
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_HZ
from stress_fusion.training.dataset import Recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.predictions import check_encoders
from stress_fusion.training.migration import migrated
from stress_fusion.training.recipe import DEFAULT_BASE, LayerRecipe, NetworkRecipe, Recipe
from stress_fusion.training.targets import (
    PRESENT,
    annotated_labels,
    in_order,
    is_observable,
    mirrored,
    truth,
)

STRESS_METHODS = {
    "physiology": ("training.stress.physiology:PhysiologyMethod", "stress-physiology"),
    "stress_paper": ("papers.stress.study:Study", "stress-paper"),
}
"""The architectures that have a `StressMethod`: where in the package it is, and its recipe."""
_BEFORE_TRAINING = ("needs", "standstill", "lead_ticks")
"""The fields of a label that a recipe sets at once. It sets the others at calibration."""


class Plan(NamedTuple):
    """One network to train."""

    name: str
    recipe: NetworkRecipe
    spec: NetworkSpec
    """It has every candidate label, until `with_learnable_labels` has looked at the data."""
    base: NetworkSpec | None

    def layer_recipe(self, layer: str) -> LayerRecipe:
        """What the recipe says about a layer, which may be nothing."""
        return self.recipe.layers.get(layer, LayerRecipe())

    def base_labels(self, layer: str) -> Collection[str]:
        """The labels that a layer has in the base network."""
        return self.base.layers[layer].labels if self.base and layer in self.base.layers else ()


def hours_of(recordings: Iterable[Recording]) -> float:
    """The length of some recordings together."""
    return sum(len(item.ticks) for item in recordings) / TICK_HZ / 3600


def base_model(recipe: Recipe) -> Model | None:
    """The model that a recipe starts from."""
    if recipe.base is None:
        return None
    return load_model(None if recipe.base == DEFAULT_BASE else recipe.base)


def wanted_encoders(recipe: Recipe, base: Model | None) -> dict[str, EncoderSpec]:
    """The encoders that a dataset for this recipe is made with."""
    return {**(base.manifest.encoders if base else {}), **recipe.encoders} or dict(DRIVING_ENCODERS)


def model_encoders(
    recipe: Recipe, base: Model | None, recordings: Sequence[Recording], notify: Notify
) -> dict[str, EncoderSpec]:
    """The new model's encoders: those of its base as they are, others as the data was made."""
    encoders = wanted_encoders(recipe, base)
    for name, wanted in encoders.items():
        made = [item.info.features[name].spec for item in recordings if name in item.encoders]
        is_free = not base or name not in base.manifest.encoders or name in recipe.encoders
        if is_free and made and made[0].kind == wanted.kind and made[0] != wanted:
            notify(f"The {name} encoder keeps the dataset's settings: {made[0].settings}.")
            encoders[name] = made[0]
    check_encoders(encoders, recordings)
    return encoders


def plans(
    recipe: Recipe, base: Model | None, recordings: Sequence[Recording], notify: Notify
) -> list[Plan]:
    """The networks that the recipe names and the training recordings have labels for."""
    annotated = _learnable(recordings, recipe.training.mirror)
    old = base.manifest.networks if base else {}
    recipes = recipe.networks or _fine_tuned(old, annotated, notify)
    if not recipes:
        raise StressFusionError("The recipe names no network, and no base model to go on from.")
    owners = {layer: name for name in old if name not in recipes for layer in old[name].layers}
    bases = {}
    for name, network in recipes.items():
        if not network.architecture and name not in old:
            raise StressFusionError(
                f"The recipe's network '{name}' names no architecture, and no base model has it."
            )
        bases[name] = migrated(base, name) if base and not network.architecture else None
        for layer in [*(() if network.architecture else old[name].layers), *network.layers]:
            if owners.setdefault(layer, name) != name:
                raise StressFusionError(
                    f"The networks '{owners[layer]}' and '{name}' would both tell the {layer} "
                    "layer. Use one name for both, or no base model."
                )
    unowned = [layer for layer in annotated if layer not in owners]
    if taker := next((name for name, network in recipes.items() if network.new_layers), None):
        owners |= dict.fromkeys(unowned, taker)
    elif unowned:
        notify(f"The recipe has no network for these layers of the data: {', '.join(unowned)}.")
    result = []
    for name, network in recipes.items():
        layers = {layer: annotated.get(layer, []) for layer in owners if owners[layer] == name}
        if any(layers.values()):
            result.append(Plan(name, network, _spec(network, bases[name], layers), bases[name]))
    return result


def _learnable(recordings: Sequence[Recording], mirror: bool) -> dict[str, list[str]]:
    """The annotated labels, without those that are defined, and with their mirror images."""
    annotated = annotated_labels(recordings)
    for layer, defined in DEFINED_LABELS.items():
        if set(annotated.get(layer, ())) <= set(defined):
            annotated.pop(layer, None)
    for labels in annotated.values() if mirror else ():
        labels += [other for other in map(mirrored, labels) if other not in labels]
    return annotated


def _fine_tuned(
    networks: Mapping[str, NetworkSpec], annotated: Collection[str], notify: Notify
) -> dict[str, NetworkRecipe]:
    """A base's networks that can be fine-tuned. The first takes any new layers."""
    recipes: dict[str, NetworkRecipe] = {}
    for name, network in networks.items():
        if network.architecture not in STRESS_METHODS:
            recipes[name] = NetworkRecipe(new_layers=not recipes)
        elif network.layers.keys() & annotated:
            _, own = STRESS_METHODS[network.architecture]
            notify(f"The {name} network is kept as it is. Train it with --recipe {own}.")
    return recipes


def _spec(
    recipe: NetworkRecipe, base: NetworkSpec | None, annotated: Mapping[str, Sequence[str]]
) -> NetworkSpec:
    layers = {}
    for layer, found in annotated.items():
        old = (base.layers if base else {}).get(layer, LayerSpec(labels={}))
        wanted = recipe.layers.get(layer, LayerRecipe())
        labels = {}
        named = [*wanted.labels, *(found if recipe.new_labels else ())]
        for label in [*old.labels, *in_order(named, LAYERS.get(layer, ()))]:
            spec = old.labels.get(label, LabelSpec(needs=[]))
            early = {k: v for k, v in wanted.fixed(label).items() if k in _BEFORE_TRAINING}
            labels[label] = spec.model_copy(update=early)
        if labels:
            layers[layer] = LayerSpec(
                labels=labels,
                temperature=old.temperature,
                hindsight_ticks=wanted.hindsight_ticks or old.hindsight_ticks,
            )
    return NetworkSpec(
        architecture=recipe.architecture or (base.architecture if base else ""),
        settings={**(base.settings if base else {}), **recipe.settings},
        layers=layers,
    )


def with_learnable_labels(
    plan: Plan, episodes: Sequence[Episode], mirror: bool, notify: Notify, relied_on: Sequence[str]
) -> NetworkSpec:
    """The network with the labels of its base, and those that the episodes have examples of.

    A label that nobody gave any `needs` gets the inputs that its examples were seen with,
    including the single signals that the network `relied_on`.
    """
    layers = {}
    for layer, spec in plan.spec.layers.items():
        inherited, labels = plan.base_labels(layer), {}
        for label, item in spec.labels.items():
            names = [label, mirrored(label)] if mirror else [label]
            examples = [(truth(e.recording, layer, names) == PRESENT).any(1) for e in episodes]
            if not item.needs:
                item = item.model_copy(update={"needs": _seen_with(episodes, examples, relied_on)})
            alone = LayerSpec(labels={label: item})
            pairs = zip(episodes, examples, strict=True)
            is_taught = any(
                ticks.any() and is_observable(e, alone)[ticks].any() for e, ticks in pairs
            )
            if is_taught or label in inherited:
                labels[label] = item
            if not is_taught and any(ticks.any() for ticks in examples):
                needs = " or ".join(map("+".join, item.needs)) or "any of the model's encoders"
                notify(
                    f"{layer}.{label} is not taught: its examples lack the data of {needs}. "
                    "A recipe can give it other `needs`."
                )
            elif not is_taught and label not in inherited:
                notify(f"{layer}.{label} has no training example, so the model does not claim it.")
        if labels:
            layers[layer] = spec.model_copy(update={"labels": labels})
    return plan.spec.model_copy(update={"layers": layers})


def _seen_with(
    episodes: Iterable[Episode], examples: Iterable[Array], relied_on: Sequence[str]
) -> list[list[str]]:
    """The least sets of inputs that were present for a tenth or more of a label's ticks."""
    counts: Counter[frozenset[str]] = Counter()
    for episode, example in zip(episodes, examples, strict=True):
        read = {*episode.inputs, *DRIVING_ENCODERS, *relied_on, "speed", "yaw_rate"}
        for present, ticks in episode.presence():
            counts[present & read] += int((ticks & example).sum())
    enough = max(1, min(counts.total() / 10, max(counts.values(), default=0)))
    common = [present for present, count in counts.items() if present and count >= enough]
    return sorted(sorted(item) for item in common if not any(other < item for other in common))


def hold_out(recordings: Sequence[Recording], share: float) -> list[Recording]:
    """Make validation data of the ends of training recordings, where no label is lost by it."""

    def labelled(spans: Iterable[Span]) -> Counter[tuple[str, str]]:
        return Counter((span.layer, span.label) for span in spans if span.label != UNKNOWN)

    left = labelled(span for item in recordings for span in item.info.spans)
    result = []
    for recording in recordings:
        spans, times_s = recording.info.spans, recording.times_s
        cut_s = float(times_s[int((len(times_s) - 1) * (1 - share))])
        held = labelled(span for span in spans if span.end_s > cut_s)
        if not held or any(left[k] <= held[k] for k in held):
            result.append(recording)
            continue
        left -= held
        hidden = {"train": (cut_s, float(times_s[-1]) + 1), "validation": (-1.0, cut_s)}
        for split, (start_s, end_s) in hidden.items():
            unknown = [Span(start_s, end_s, layer, UNKNOWN) for layer in recording.info.annotated]
            result.append(recording.changed(split=split, spans=[*spans, *unknown]))
    return result
