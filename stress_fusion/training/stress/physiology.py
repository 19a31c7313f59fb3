"""Fitting and testing the physiology heads, on recordings whose starts are cut at random."""

import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import Field
from scipy.optimize import minimize

from stress_fusion.encoders.physiology.baseline import (
    CUES,
    HEAD_COUNT,
    HEAD_MEASURES,
    MEASURES,
    RELATIVE_VIEWS,
    SYSTEMS,
    Baseline,
)
from stress_fusion.inference.heads import sigmoid
from stress_fusion.networks.base import StreamingNetwork, Tensors
from stress_fusion.networks.registry import build_network
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_HZ
from stress_fusion.training.dataset import Recording
from stress_fusion.training.evaluation.leave_one_out import (
    SCORE_COLUMNS,
    Row,
    Table,
    each_person,
    mean_scores,
)
from stress_fusion.training.recipe import RecipePart
from stress_fusion.training.stress.method import StressMethod, require_examples, stress_labels

_BITS = {system: 1 << bit for bit, system in enumerate(HEAD_MEASURES)}
_ANY_HEART = _BITS["heart"] | _BITS["pulse"]
_CUE_BITS = np.array([_BITS.get(MEASURES[name][0], 0) for name, _, _ in CUES])
_IS_RELATIVE = np.array([view in RELATIVE_VIEWS for _, view, _ in CUES])
_WHOLE, _OPENING_CUT = 0, 1
_SETTLING_S = 20
_CUT_COLUMNS = ("Rec, opening cut", "Rec, random cut")
_COLUMNS = ("Recordings with", "Using", "People", *SCORE_COLUMNS, *_CUT_COLUMNS)
_EXAMPLE = np.dtype([("cues", "f4", len(CUES)), ("head", "i1"), ("label", "i1"), ("cut", "i1")])


class Options(RecipePart):
    """A physiology recipe's ``options``."""

    random_cuts: int = Field(default=3, ge=1, le=100)
    """Besides the whole recording, and one that starts 1 to 3 minutes before the first stress."""
    every_s: int = Field(default=10, ge=1)
    """The time between examples."""
    ridge: float = Field(default=0.03, gt=0)
    steady_logit: float = Field(default=-1.0, le=0)
    """The highest logit that a head may give a typical calm body at its own baseline."""
    own_weight: float = Field(default=3.0, gt=0)
    """The weight, against 1, of a study that has the head's own kind of heart sensor."""


@dataclass(frozen=True)
class Examples:
    """The labelled cues of one recording, from each of its cut starts."""

    person: str
    study: int
    """The signals that it has, as the number of a head. Studies are told apart by this."""
    rows: Array


def _signal_names(head: int) -> str:
    return ", ".join(SYSTEMS[system] for system, bit in _BITS.items() if head & bit)


def _systems(head: Array | int) -> Array:
    """A head's bits with a pulse wave counted as a heart rate."""
    return np.where(head & _ANY_HEART, head & ~_ANY_HEART | _BITS["heart"], head)


def examples_of(recording: Recording, encoder: str, options: Options, seed: int) -> Examples:
    """Run the personal baseline afresh from each start, as if the recording began there."""
    random = np.random.default_rng([seed, zlib.crc32(os.fsencode(recording.name))])
    stored, labels = recording.features(encoder), stress_labels(recording)
    parts = [np.zeros(0, _EXAMPLE)]
    for drive in recording.drives:
        ticks = np.arange(recording.ticks[drive][0], recording.ticks[drive][-1] + 1, TICK_HZ)
        row = np.minimum(np.searchsorted(stored["tick"], ticks), len(stored) - 1)
        measures = stored["values"][row, : len(MEASURES)].astype(float)
        measures[stored["tick"][row] != ticks] = np.nan
        own = labels[np.searchsorted(recording.ticks, ticks)]
        opening = max(int(np.argmax(own == 1) - random.uniform(60, 180)), 0)
        starts = [0, opening, *random.uniform(0, 0.6 * len(ticks), options.random_cuts)]
        parts += _from_starts(measures, own, np.array(starts), options.every_s)
    rows = np.concatenate(parts)
    return Examples(recording.group, int(np.bitwise_or.reduce(rows["head"])), rows)


def _from_starts(measures: Array, labels: Array, starts: Array, every_s: int) -> list[Array]:
    baseline = Baseline(len(starts))
    heads = np.isfinite(measures[:, list(HEAD_MEASURES.values())]) @ list(_BITS.values())
    parts = []
    for second, values in enumerate(measures):
        cues = baseline.step(np.where((second >= starts)[:, None], values, np.nan))
        if second % every_s == 0 and labels[second] >= 0 and heads[second]:
            cuts = np.flatnonzero(second >= starts + _SETTLING_S)
            rows = np.empty(len(cuts), _EXAMPLE)
            rows["cues"], rows["cut"] = cues[cuts], cuts
            rows["head"], rows["label"] = heads[second], labels[second]
            parts.append(rows)
    return parts


class Heads:
    """A logistic regression for each set of signals. No cue's weight can be negative.

    A head learns from every study that has its systems, each study and class weighing the same.
    """

    def __init__(self, examples: Sequence[Examples], options: Options) -> None:
        self._options = options
        self._rows = np.concatenate([item.rows for item in examples])
        require_examples(len(np.unique(self._rows["label"])) == 2, "the physiological signals")
        self._study = np.concatenate([np.full(len(item.rows), item.study) for item in examples])
        cues = np.ma.masked_invalid(self._rows["cues"].astype(float))
        calm = np.ma.median(cues[self._rows["label"] == 0], axis=0).filled(0)
        self.centre = np.where(_IS_RELATIVE, 0, calm)
        self.scale = np.maximum(cues.std(axis=0).filled(1), 0.02)
        self._cues = self._standard(self._rows)
        self._fitted: dict[int, Array] = {}

    def _standard(self, rows: Array) -> Array:
        return np.nan_to_num((rows["cues"] - self.centre) / self.scale)

    def _training_rows(self, head: int) -> tuple[int, Array] | None:
        """The largest set of a head's systems with examples of both classes, and their mask."""
        wanted, had = int(_systems(head)), _systems(self._rows["head"])
        parts = [part for part in range(1, HEAD_COUNT) if part & wanted == part]
        for part in sorted(parts, key=int.bit_count, reverse=True):
            chosen = had & part == part
            if len(np.unique(self._rows["label"][chosen])) == 2:
                return part, chosen
        return None

    def weights(self, head: int) -> Array:
        """A head's bias, then the weight of each cue."""
        if head not in self._fitted:
            self._fitted[head] = np.zeros(1 + len(CUES))
            if found := self._training_rows(head):
                systems, chosen = found
                columns = np.flatnonzero(_CUE_BITS & systems == _CUE_BITS)
                labels, study = self._rows["label"][chosen], self._study[chosen]
                kind = 2 * study + labels
                study_weights = np.where(study & head == head, self._options.own_weight, 1)
                shares = study_weights / np.bincount(kind)[kind]
                shares /= 2 * np.bincount(labels, shares)[labels]
                cues = self._cues[np.ix_(chosen, columns)]
                fitted = _fit(cues, labels, shares, self._options)
                self._fitted[head][np.append(0, columns + 1)] = fitted
        return self._fitted[head]

    def logits(self, rows: Array, using: int = HEAD_COUNT - 1) -> Array:
        """What the network would say with only the signals of `using`; NaN if unknown."""
        result, heads = np.full(len(rows), np.nan), rows["head"] & using
        for head in filter(None, np.unique(heads).tolist()):
            if (weights := self.weights(head)).any():
                result[heads == head] = (
                    self._standard(rows[heads == head]) @ weights[1:] + weights[0]
                )
        return result

    def state_dict(self) -> Tensors:
        """The weights of a `PhysiologyNetwork`."""
        table = np.array([self.weights(head) for head in range(HEAD_COUNT)])
        taught = [self._training_rows(head) is not None for head in range(HEAD_COUNT)]
        arrays = {"centre": self.centre, "scale": self.scale, "taught": taught}
        arrays |= {"bias": table[:, 0], "weight": table[:, 1:]}
        return {name: torch.tensor(values) for name, values in arrays.items()}


def _fit(cues: Array, labels: Array, shares: Array, options: Options) -> Array:
    ridge = options.ridge

    def loss(parameters: Array) -> tuple[float, Array]:
        weights = parameters[1:]
        logits = cues @ weights + parameters[0]
        errors = shares * (sigmoid(logits) - labels)
        value = shares @ (np.logaddexp(0, logits) - labels * logits) + ridge / 2 * weights @ weights
        return value, np.append(errors.sum(), errors @ cues + ridge * weights)

    bounds = [(None, options.steady_logit)] + [(0, None)] * cues.shape[1]
    found = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-7)
    return np.asarray(found.x)


def _subsets(study: int) -> list[int]:
    """A study's signals, and each smaller set of them that keeps its heart sensors together."""
    parts = [study & bits for bits in (_BITS["skin"], _ANY_HEART, _BITS["breath"]) if study & bits]
    return [sum(c) for size in range(len(parts), 0, -1) for c in combinations(parts, size)]


def _row(study: int, using: int, tested: Sequence[tuple[Examples, Array]]) -> Row:
    """`_COLUMNS`: the whole recordings' scores, then balanced accuracy with each kind of cut."""

    def scored(is_chosen: Callable[[Array], Array]) -> tuple[float, ...]:
        people: dict[str, list[Array]] = {}
        for item, logits in tested:
            chosen = is_chosen(item.rows["cut"]) & np.isfinite(logits)
            people.setdefault(item.person, []).append(
                np.array([item.rows["label"], logits])[:, chosen]
            )
        return mean_scores([tuple(np.hstack(parts)) for parts in people.values()])

    balanced = SCORE_COLUMNS.index("Rec")
    opening, random = scored(lambda c: c == _OPENING_CUT), scored(lambda c: c > _OPENING_CUT)
    names = _signal_names(study), _signal_names(using), len({item.person for item, _ in tested})
    return (*names, *scored(lambda cut: cut == _WHOLE), opening[balanced], random[balanced])


class PhysiologyMethod(StressMethod):
    """Fits the heads of a `PhysiologyNetwork`."""

    encoder_kinds = ("physiology",)
    options_type = Options

    def choose_encoders(self, settings: dict[str, Any], available: list[str]) -> object:
        return [settings.setdefault("encoder", (available or ["physiology"])[0])]

    def _examples(self) -> list[Examples]:
        (encoder,) = self.encoders
        found = [examples_of(item, encoder, self.options, self.seed) for item in self.recordings]
        found = [item for item in found if len(item.rows)]
        require_examples(bool(found), "the physiological signals")
        return found

    def fit(self, folder: Path) -> StreamingNetwork:
        network = build_network(self.spec, self.encoders)
        network.load_state_dict(Heads(self._examples(), self.options).state_dict())
        return network

    def leave_one_out(self) -> tuple[list[Table], dict[str, Array]]:
        """Leave out each person in turn, and then each study."""
        examples = self._examples()
        tested: dict[tuple[int, int], list[tuple[Examples, Array]]] = defaultdict(list)
        for person in each_person((item.person for item in examples), self.notify):
            heads = Heads([item for item in examples if item.person != person], self.options)
            for item in examples:
                for using in _subsets(item.study) if item.person == person else ():
                    tested[item.study, using].append((item, heads.logits(item.rows, using)))
        rows = [_row(*key, found) for key, found in tested.items()]
        tables, rows = [Table("Leaving out one person", _COLUMNS, rows)], []
        for study in dict.fromkeys(study for study, _ in tested):
            own = [item for item in examples if item.study == study]
            absent = {item.person for item in own}
            others = [item for item in examples if item.person not in absent]
            if {0, 1} <= {label for item in others for label in np.unique(item.rows["label"])}:
                heads = Heads(others, self.options)
                rows.append(_row(study, study, [(x, heads.logits(x.rows)) for x in own]))
        return tables + [Table("Leaving out one study", _COLUMNS, rows)] * bool(rows), {}
