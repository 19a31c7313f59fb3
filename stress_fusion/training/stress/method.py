"""From a recipe to a model folder, or to leave-one-out results."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import Model
from stress_fusion.model.manifest import EncoderSpec, LabelSpec, LayerSpec, Manifest, NetworkSpec
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.networks.physiology import PhysiologyNetwork
from stress_fusion.networks.registry import build_network
from stress_fusion.papers.stress import study as paper
from stress_fusion.ticks import TICK_HZ
from stress_fusion.training import planning
from stress_fusion.training.dataset import Recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.export import export
from stress_fusion.training.recipe import LayerRecipe, Recipe
from stress_fusion.training.stress import physiology, scores
from stress_fusion.training.stress.scores import LABEL, LAYER
from stress_fusion.training.weights import save_tensors
from stress_fusion.validation import first_problem

Options = TypeVar("Options", bound=BaseModel)
_KINDS = {
    "physiology": ("physiology",),
    "stress_paper": ("cabin_video", "audio_spectrum", "physiology_spectrum"),
}
"""The kinds of encoder that each architecture reads."""
_CHECKED_TICKS = 90


class _Plan(NamedTuple):
    name: str
    spec: NetworkSpec
    encoders: dict[str, EncoderSpec]
    """Those that the network reads."""
    recordings: list[Recording]


def _options(kind: type[Options], recipe: Recipe) -> Options:
    try:
        return kind.model_validate(recipe.options)
    except ValidationError as error:
        raise StressFusionError(f"The recipe's options.{first_problem(error)}") from error


def _plan(recipe: Recipe, recordings: Sequence[Recording], notify: Notify) -> _Plan:
    if [item.architecture in _KINDS for item in recipe.networks.values()] != [True]:
        raise StressFusionError(
            f"A stress recipe names one network, of the architecture {' or '.join(_KINDS)}."
        )
    ((name, network),) = recipe.networks.items()
    architecture, settings = str(network.architecture), dict(network.settings)
    made = planning.model_encoders(recipe, None, recordings, notify)
    fitting = [key for key, spec in made.items() if spec.kind in _KINDS[architecture]]
    had = [key for key in fitting if any(key in item.encoders for item in recordings)]
    if architecture == "physiology":
        wanted = [settings.setdefault("encoder", (had or fitting or ["physiology"])[0])]
    else:
        wanted = settings.setdefault("modalities", had or fitting)
    if not isinstance(wanted, list) or not wanted or not set(wanted) <= set(had):
        raise StressFusionError(
            f"The recipe reads {wanted}, but the dataset has features of {had or 'none of them'}. "
            "Give `stress-fusion dataset` the same --recipe, and a rig with those sensors."
        )
    needs = [wanted] if settings.get("fusion") == "early" else [[key] for key in wanted]
    fixed = network.layers.get(LAYER, LayerRecipe()).fixed(LABEL)
    layers = {LAYER: LayerSpec(labels={LABEL: LabelSpec(**{"needs": needs, **fixed})})}
    spec = NetworkSpec(architecture=architecture, settings=settings, layers=layers)
    useful = [item for item in recordings if set(wanted) & set(item.encoders)]
    return _Plan(name, spec, {key: made[key] for key in wanted}, useful)


def _examples(plan: _Plan, recipe: Recipe) -> list[physiology.Examples]:
    options, (encoder,) = _options(physiology.Options, recipe), plan.encoders
    found = [
        physiology.examples_of(item, encoder, options, recipe.training.seed)
        for item in plan.recordings
    ]
    found = [item for item in found if len(item.rows)]
    scores.require(bool(found), "the physiological signals")
    return found


def _study(plan: _Plan, recipe: Recipe) -> paper.Study:
    options = _options(paper.Options, recipe)
    return paper.Study(plan.spec, plan.encoders, plan.recordings, options, recipe.training.seed)


def _train_physiology(plan: _Plan, recipe: Recipe) -> StreamingNetwork:
    heads = physiology.Heads(_examples(plan, recipe), _options(physiology.Options, recipe))
    network = build_network(plan.spec, plan.encoders)
    assert isinstance(network, PhysiologyNetwork)
    heads.copy_to(network)
    return network


def _train_paper(
    plan: _Plan, recipe: Recipe, folder: Path, notify: Notify
) -> StreamingNetwork | None:
    study = _study(plan, recipe)
    if study.options.shuffle_labels:
        raise StressFusionError("options.shuffle_labels is a control for `evaluate` alone.")
    fold, last = paper.Fold(study, notify), study.options.stop_after
    for modality in study.plan.modalities:
        fold.m1(modality)
    if last == "m2":
        fold.m2(study.plan.modalities)
    network = fold.trained() if last == "m3" else None
    fold.shelf.save(folder)
    return network


def _kept(base: Model | None, folder: Path) -> Manifest:
    """A base model without its stress network and encoders, copied into the folder."""
    if base is None:
        return Manifest(encoders={}, networks={})
    networks = {k: spec for k, spec in base.manifest.networks.items() if LAYER not in spec.layers}
    for name in networks:
        for path in filter(Path.is_file, (base.graph_path(name), base.weights_path(name))):
            shutil.copyfile(path, folder / path.name)
    ours = {kind for kinds in _KINDS.values() for kind in kinds}
    encoders = {k: spec for k, spec in base.manifest.encoders.items() if spec.kind not in ours}
    return Manifest(encoders=encoders, networks=networks)


def train(recipe: Recipe, recordings: Sequence[Recording], folder: Path, notify: Notify) -> Model:
    """Write a recipe's stress network into a folder, with the base model's other networks."""
    plan, kept = _plan(recipe, recordings, notify), _kept(planning.base_model(recipe), folder)
    if plan.spec.architecture == "physiology":
        network: StreamingNetwork | None = _train_physiology(plan, recipe)
    else:
        network = _train_paper(plan, recipe, folder, notify)
    if network is None:
        notify("The folder holds modules to reuse, and no stress network yet.")
        return Model(folder, kept)

    hours = sum(len(item.ticks) for item in plan.recordings) / TICK_HZ / 3600
    data = f"{len(plan.recordings)} recordings, {hours:.2f} h"
    spec = plan.spec.model_copy(update={"training_data": [data]})
    manifest = Manifest(
        encoders=kept.encoders | plan.encoders, networks=kept.networks | {plan.name: spec}
    )
    model = Model(folder, manifest)
    save_tensors(network.state_dict(), model.weights_path(plan.name))
    richest = max(plan.recordings, key=lambda item: (len(item.encoders), len(item.ticks)))
    sample = Episode(richest, plan.encoders, network.inputs).observation(slice(_CHECKED_TICKS))
    difference = export(network, model.graph_path(plan.name), sample)
    notify(f"Exported {plan.name}. Tick by tick, it is within {difference:.0e} of torch.")
    return model


def leave_one_out(
    recipe: Recipe, recordings: Sequence[Recording], notify: Notify
) -> scores.Results:
    """Train the recipe once for each person, without them, and score it on them."""
    plan = _plan(recipe, recordings, notify)
    if plan.spec.architecture != "physiology":
        return paper.results(_study(plan, recipe), notify)
    examples, options = _examples(plan, recipe), _options(physiology.Options, recipe)
    return scores.Results(physiology.tables(examples, options, notify), {})
