"""The stress paper's pipeline: training its modules in turn, and its two tables of results."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, cast, get_args

import numpy as np
import torch
from torch import Tensor

from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.networks.registry import build_network
from stress_fusion.papers.stress import fitting
from stress_fusion.papers.stress.module_store import ModuleStore, fingerprint
from stress_fusion.papers.stress.modules import Amodal, Autoencoder, Classifier, as_images
from stress_fusion.papers.stress.network import FusionKind, StressPaperNetwork
from stress_fusion.papers.stress.windows import Window, draw_frames, encode, usual_rows, windows_of
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording
from stress_fusion.training.evaluation.leave_one_out import (
    SCORE_COLUMNS,
    Row,
    Table,
    each_person,
    mean_scores,
)
from stress_fusion.training.recipe import Recipe, RecipePart
from stress_fusion.training.stress.method import StressMethod, require_examples

_FUSION_NAMES = {"early": "Early", "late": "Late", "amodal": "A-modal"}
_VALIDATION_SHARE = 0.2
_PICTURES = 6


class Options(RecipePart):
    """A paper recipe's ``options``."""

    m1: fitting.M1Schedule = fitting.M1Schedule()
    m2: fitting.Steps = fitting.Steps()
    m3: fitting.Steps = fitting.Steps()
    stop_after: Literal["m1", "m2", "m3"] = "m3"
    reuse: tuple[Path, ...] = ()
    """Folders that `train` wrote, whose modules are taken as they are."""
    reconstructions: bool = False
    """Whether the evaluation's page shows frames, which may be of faces."""
    shuffle_labels: bool = False
    """The control for an evaluation: with the windows' labels shuffled, it must score chance."""


class Study(StressMethod):
    """The paper's method, with what all folds share: the network's plan and the windows."""

    encoder_kinds = ("cabin_video", "audio_spectrum", "physiology_spectrum")
    options_type = Options

    def __init__(self, recipe: Recipe, recordings: Sequence[Recording], notify: Notify) -> None:
        super().__init__(recipe, recordings, notify)
        self.plan = self.network()
        ticks = self.plan.window_ticks, self.plan.step_ticks
        self.windows = [window for item in self.recordings for window in windows_of(item, *ticks)]
        if self.options.shuffle_labels:
            labels = np.random.default_rng(self.seed).permutation([x.label for x in self.windows])
            self.windows = [
                x._replace(label=int(y)) for x, y in zip(self.windows, labels, strict=True)
            ]

    def choose_encoders(self, settings: dict[str, Any], available: list[str]) -> object:
        return settings.setdefault("modalities", available)

    def needs(self, settings: dict[str, Any]) -> list[list[str]]:
        return [[*self.encoders]] if settings.get("fusion") == "early" else super().needs(settings)

    def fit(self, folder: Path) -> StressPaperNetwork | None:
        if self.options.shuffle_labels:
            raise StressFusionError("options.shuffle_labels is a control for `evaluate` alone.")
        fold, last = Fold(self), self.options.stop_after
        for modality in self.plan.modalities:
            fold.m1(modality)
        self.spec.settings["needed_rows"] = {
            name: usual_rows(self.recordings, name, shape)
            for name, shape in self.plan.frame_shapes.items()
            if self.encoders[name].kind == "physiology_spectrum"
        }
        if last == "m2":
            fold.m2(self.plan.modalities)
        network = fold.trained() if last == "m3" else None
        fold.modules.save(folder)
        return network

    def leave_one_out(self) -> tuple[list[Table], dict[str, Array]]:
        return _paper_tables(self)

    def network(self, **settings: object) -> StressPaperNetwork:
        """An untrained network, perhaps with other modalities or another fusion."""
        spec = self.spec.model_copy(update={"settings": {**self.spec.settings, **settings}})
        network = build_network(spec, self.encoders)
        assert isinstance(network, StressPaperNetwork)
        return network.eval()


class Fold:
    """Trains on everybody but the `held_out`, who are only ever passed through finished modules."""

    def __init__(self, study: Study, held_out: Sequence[str] = ()) -> None:
        self._study, self._options = study, study.options
        self._recordings = [item for item in study.recordings if item.group not in held_out]
        self._windows = [item for item in study.windows if item.recording.group not in held_out]
        people = {item.group for item in self._recordings}
        self.modules = ModuleStore(study.options.reuse, people, held_out, study.seed, study.notify)
        self._codes: dict[tuple[Recording, str], tuple[Tensor, Tensor]] = {}

    def m1(self, modality: str) -> Autoencoder:
        """A modality's autoencoder."""
        shape, schedule = self._study.plan.frame_shapes[modality], self._options.m1

        def fit(m1: Autoencoder) -> float:
            frames = draw_frames(self._recordings, modality, shape, schedule.frames)
            require_examples(len(frames) > 0, modality)
            return fitting.fit_m1(m1, frames, schedule)

        return self.modules.get(f"m1.{modality}", shape[1:], Autoencoder, fit)

    def m2(self, modalities: Sequence[str]) -> Amodal:
        """The a-modal projection of some modalities."""
        reads = [fingerprint(self.m1(name)) for name in modalities]

        def fit(m2: Amodal) -> float:
            drives = []
            for recording in self._recordings:
                codes, present = self._coded(recording, modalities)
                codes, present = codes[present.any(-1)], present[present.any(-1)]
                drives.append((codes.flatten(0, 1), present.repeat_interleave(codes.shape[1], 0)))
            return fitting.fit_m2(m2, drives, self._options.m2)

        return self.modules.get(f"m2.{'+'.join(modalities)}", reads, Amodal, fit)

    def trained(self, **settings: object) -> StressPaperNetwork:
        """A network with all its modules."""
        network = self._study.network(**settings)
        names = network.modalities
        network.m1 = torch.nn.ModuleList(map(self.m1, names))
        if network.fusion == "late":
            network.m3 = torch.nn.ModuleList(self.trained(modalities=[x]).m3[0] for x in names)
            return network
        if network.m2 is not None:
            network.m2 = self.m2(names)
        gru = network.m3[0].get_submodule("gru")
        below = [fingerprint(item) for item in (*network.m1, network.m2) if item is not None]
        reads = below, network.window_ticks, list(network.frame_shapes.values()), gru.hidden_size
        name = "+".join(names) + f".{network.fusion}" * (len(names) > 1)
        build = partial(Classifier, gru.input_size, gru.hidden_size)  # type: ignore[arg-type]
        network.m3[0] = self.modules.get(f"m3.{name}", reads, build, partial(self._fit_m3, network))
        return network

    def _fit_m3(self, network: StressPaperNetwork, m3: Classifier) -> float:
        """Fit an M3 without some training people, on whom its weight in a late vote is measured."""
        (vectors,), able = self._inputs(network, self._windows)
        usable = able[:, 0].numpy() > 0
        labels = np.array([item.label for item in self._windows], int)
        groups = np.array([item.recording.group for item in self._windows])
        require_examples(len(set(labels[usable])) == 2, " with ".join(network.modalities))
        people = np.random.default_rng(self._study.seed).permutation(np.unique(groups[usable]))
        skipped = np.isin(groups, people[: max(round(_VALIDATION_SHARE * len(people)), 1)])
        if len(set(labels[usable & ~skipped])) < 2:
            skipped[:] = False
        taught, judged = usable & ~skipped, usable & (skipped if skipped.any() else usable)
        chosen = [[vectors[i] for i in np.flatnonzero(mask)] for mask in (taught, judged)]
        loss = fitting.fit_m3(m3, chosen[0], torch.tensor(labels[taught]), self._options.m3)
        right = (fitting.m3_logits(m3, chosen[1]).numpy() > 0) == labels[judged]
        m3.accuracy.fill_(float(right.mean()))
        return loss

    def _coded(self, recording: Recording, modalities: Sequence[str]) -> tuple[Tensor, Tensor]:
        for name in modalities:
            if (recording, name) not in self._codes:
                shape = self._study.plan.frame_shapes[name]
                self._codes[recording, name] = encode(self.m1(name), recording, name, shape)
        codes, present = zip(*(self._codes[recording, name] for name in modalities), strict=True)
        return torch.stack(codes, -2), torch.stack(present, -1)

    @torch.no_grad()
    def _inputs(
        self, network: StressPaperNetwork, windows: Sequence[Window]
    ) -> tuple[list[list[Tensor]], Tensor]:
        """For each M3, each window's vectors; and which M3s have their inputs at its last tick."""
        streams = {
            recording: network.streams(*self._coded(recording, network.modalities))
            for recording in {item.recording for item in windows}
        }
        vectors = [
            [streams[x.recording][0][voter][x.ticks].flatten(0, 1) for x in windows]
            for voter in range(len(network.m3))
        ]
        able = [streams[x.recording][1][x.ticks.stop - 1 : x.ticks.stop] for x in windows]
        return vectors, torch.cat([torch.zeros(0, len(network.m3)), *able])

    def judge(self, network: StressPaperNetwork, windows: Sequence[Window]) -> tuple[Array, Array]:
        """The labels and logits of those windows that a network can judge."""
        vectors, able = self._inputs(network, windows)
        pairs = zip(cast("list[Classifier]", network.m3), vectors, strict=True)
        logits = network.decide(torch.stack([fitting.m3_logits(*x) for x in pairs], -1), able)
        known = able.any(-1).numpy()
        return np.array([item.label for item in windows])[known], logits.numpy()[known]

    @torch.no_grad()
    def reconstructions(self, modality: str, recordings: Sequence[Recording]) -> Array:
        """Some frames of these recordings, and what comes of them through M1."""
        m1, shape = self.m1(modality), self._study.plan.frame_shapes[modality]
        images = as_images(draw_frames(recordings, modality, shape, 1).float())
        return torch.stack([images, m1.decoder(m1.encoder(images))])[:, :, 0].numpy()


def _experiments(study: Study) -> dict[str, tuple[list[str], list[str]]]:
    """The paper's two sets of recordings: the modalities fused, and those that must be there."""
    names = study.plan.modalities
    audio = [name for name in names if study.encoders[name].kind == "audio_spectrum"]
    silent = [name for name in names if name not in audio]
    found = {"All": (silent, []), "With audio": (names if audio else [], audio)}
    return {key: item for key, item in found.items() if len(item[0]) > 1}


def _paper_tables(study: Study) -> tuple[list[Table], dict[str, Array]]:
    """Leave out each person in turn: each modality alone, and each fusion."""
    names, experiments = study.plan.modalities, _experiments(study)
    alone: dict[str, list[tuple[Array, Array]]] = {name: [] for name in names}
    fused: dict[tuple[str, str], list[tuple[Array, Array]]] = {
        (key, fusion): [] for fusion in get_args(FusionKind) for key in experiments
    }
    pictures: dict[str, list[Array]] = {name: [] for name in names}
    for person in each_person((item.recording.group for item in study.windows), study.notify):
        fold = Fold(study, [person])
        own = [item for item in study.windows if item.recording.group == person]
        for name in names:
            having = [item for item in own if name in item.recording.encoders]
            alone[name].append(fold.judge(fold.trained(modalities=[name]), having))
            if study.options.reconstructions and having and len(pictures[name]) < _PICTURES:
                pictures[name].append(fold.reconstructions(name, [having[-1].recording]))
        for (key, fusion), found in fused.items():
            modalities, needed = experiments[key]
            having = [item for item in own if set(needed) <= set(item.recording.encoders)]
            found.append(fold.judge(fold.trained(modalities=modalities, fusion=fusion), having))

    def recordings(name: str) -> str:
        return "With audio" if study.encoders[name].kind == "audio_spectrum" else "All"

    rows: list[Row] = [(recordings(x), x, *mean_scores(alone[x])) for x in names]
    columns: tuple[str, ...] = ("Recordings", "Modality", *SCORE_COLUMNS)
    tables = [Table("Each modality alone", columns, rows)]
    if fused:
        means = {key: mean_scores(found) for key, found in fused.items()}
        rows = [
            (key, _FUSION_NAMES[fusion], *row, fmean(means[k, fusion][0] for k in experiments))
            for (key, fusion), row in means.items()
        ]
        columns = ("Recordings", "Fusion", *SCORE_COLUMNS, "Avg Acc")
        tables.append(Table("Fusion", columns, rows))
    return tables, {k: np.concatenate(v, 1) for k, v in pictures.items() if v}
