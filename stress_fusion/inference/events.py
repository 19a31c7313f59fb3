"""From probabilities to events, with hysteresis.

An online detector learns what it is looking at as the manoeuvre unfolds, so a running event may
change its label: a turn grows into a U-turn, and an action keeps the one cause that has the most
evidence. The event is then announced again, with the same start.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stress_fusion.labels import is_exclusive
from stress_fusion.model.manifest import LabelSpec, LayerSpec
from stress_fusion.scene import Event, SceneObject
from stress_fusion.ticks import TICK_HZ, tick_time_ns

GROWS_INTO = {"left_turn": "u_turn", "right_turn": "u_turn"}
MAX_BACKDATE_TICKS = 3 * TICK_HZ


class Evidence(NamedTuple):
    """What one tick says for one label."""

    tick: int
    probability: float
    object: SceneObject | None = None
    image_stamp_ns: int | None = None

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """An event is shown at its best tick: one with a box, if there is any."""
        return bool(self.object and self.object.box), bool(self.object), self.probability


@dataclass
class _Onset:
    """The newest ticks for which a label has stayed above its lower threshold."""

    ticks: deque[Evidence] = field(default_factory=lambda: deque(maxlen=MAX_BACKDATE_TICKS))
    streak: int = 0
    """How many of them in a row, up to now, were above the upper threshold."""

    def add(self, evidence: Evidence, spec: LabelSpec) -> None:
        self.ticks.append(evidence)
        self.streak = self.streak + 1 if evidence.probability >= spec.start else 0


@dataclass
class _RunningEvent:
    """A running event, with the evidence for every label that it might yet take."""

    label: str
    first_tick: int
    last_tick: int
    mass: dict[str, float] = field(default_factory=dict)
    peak: dict[str, float] = field(default_factory=dict)
    best: dict[str, Evidence] = field(default_factory=dict)

    def add(self, label: str, evidence: Evidence) -> None:
        self.mass[label] = self.mass.get(label, 0.0) + evidence.probability
        self.peak[label] = max(self.peak.get(label, 0.0), evidence.probability)
        if label not in self.best or evidence.rank > self.best[label].rank:
            self.best[label] = evidence

    def event(self, layer: str) -> Event:
        best = self.best[self.label]
        return Event(
            layer,
            self.label,
            tick_time_ns(self.first_tick),
            tick_time_ns(self.last_tick + 1),
            self.peak[self.label],
            tick_time_ns(best.tick),
            best.object,
            best.image_stamp_ns,
        )


@dataclass
class Changes:
    """The events that one tick started and ended."""

    started: list[Event] = field(default_factory=list)
    ended: list[Event] = field(default_factory=list)


class _Hysteresis:
    """Hysteresis over labels that exclude each other: a layer, or one label of ``attention``."""

    def __init__(self, layer: str, labels: Mapping[str, LabelSpec]) -> None:
        self.layer = layer
        self.labels = labels
        self.running: _RunningEvent | None = None
        self._onsets: dict[str, _Onset] = {}
        self._free_from = 0

    def is_active(self, tick: int) -> bool:
        """Whether something runs at this tick, or may be about to."""
        return bool(self._onsets) or (self.running is not None and self.running.last_tick == tick)

    def step(
        self, tick: int, evidence: Mapping[str, Evidence], held: bool, changes: Changes
    ) -> None:
        """Take the labels that are above their lower threshold. A `held` event goes on anyway."""
        self._onsets = {label: self._onsets.get(label) or _Onset() for label in evidence}
        for label, onset in self._onsets.items():
            onset.add(evidence[label], self.labels[label])
        ready = [n for n, onset in self._onsets.items() if onset.streak >= self.labels[n].min_ticks]
        leader = max(ready, key=lambda label: evidence[label].probability, default=None)
        if self.running:
            self._extend(self.running, tick, evidence, leader, held, changes)
        if leader and not self.running:
            self._start(leader, tick, changes)

    def finish(self, changes: Changes) -> None:
        """End what is running."""
        if self.running:
            changes.ended.append(self.running.event(self.layer))
            self._free_from, self.running = self.running.last_tick + 1, None

    def _start(self, label: str, tick: int, changes: Changes) -> None:
        onset = [item for item in self._onsets[label].ticks if item.tick >= self._free_from]
        self.running = _RunningEvent(label, onset[0].tick, tick)
        for item in onset:
            self.running.add(label, item)
        changes.started.append(self.running.event(self.layer))

    def _extend(
        self,
        running: _RunningEvent,
        tick: int,
        evidence: Mapping[str, Evidence],
        leader: str | None,
        held: bool,
        changes: Changes,
    ) -> None:
        for label, item in evidence.items():
            running.add(label, item)
        if leader and leader != running.label:
            outweighs = held and running.mass[leader] > running.mass[running.label]
            if outweighs or GROWS_INTO.get(running.label) == leader:
                running.label, running.last_tick = leader, tick
                changes.started.append(running.event(self.layer))
            elif not held and GROWS_INTO.get(leader) != running.label:
                self.finish(changes)
                return
        if held or running.label in evidence or GROWS_INTO.get(running.label) in evidence:
            running.last_tick = tick
        elif tick - running.last_tick >= self.labels[running.label].gap_ticks:
            self.finish(changes)


class EventTracker:
    """The events of all layers over one drive.

    Where actions are known, a cause runs only within an action, and lasts as long as that does.
    """

    def __init__(self, layers: Mapping[str, LayerSpec]) -> None:
        self._groups: dict[str, list[_Hysteresis]] = {}
        for layer in sorted(layers, key=lambda name: name == "cause"):
            labels = layers[layer].labels
            parts = [labels] if is_exclusive(layer) else [{n: s} for n, s in labels.items()]
            self._groups[layer] = [_Hysteresis(layer, part) for part in parts]

    def step(
        self,
        tick: int,
        probabilities: Mapping[str, Mapping[str, float]],
        objects: Mapping[tuple[str, str], SceneObject] | None = None,
        image_stamp_ns: int | None = None,
    ) -> Changes:
        """Take one tick: what is known by layer and label, and each label's likeliest object."""
        changes = Changes()
        objects = objects or {}
        for layer, groups in self._groups.items():
            known = probabilities.get(layer, {})
            held = False
            if layer == "cause" and known and "action" in probabilities:
                held = self._groups["action"][0].is_active(tick)
                known = known if held else {}
            for group in groups:
                evidence = {
                    label: Evidence(tick, known[label], objects.get((layer, label)), image_stamp_ns)
                    for label, spec in group.labels.items()
                    if known.get(label, -1.0) >= min(spec.end, spec.start)
                }
                if evidence or group.running or group.is_active(tick):
                    group.step(tick, evidence, held, changes)
        return changes

    def active(self, layer: str) -> tuple[str, ...]:
        """The labels of a layer's running events."""
        return tuple(group.running.label for group in self._groups[layer] if group.running)

    def finish(self) -> list[Event]:
        """End the drive, and give the events that were still running."""
        changes = Changes()
        for groups in self._groups.values():
            for group in groups:
                group.finish(changes)
        return changes.ended


def known_only(spec: LayerSpec, row: Sequence[float]) -> dict[str, float]:
    """One tick's probabilities by label, without the unknown ones."""
    return {label: value for label, value in zip(spec.labels, row, strict=True) if value >= 0}
