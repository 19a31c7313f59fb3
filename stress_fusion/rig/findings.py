"""What the checks find wrong with a source of motion, and the rig line that puts it right."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stress_fusion.errors import Notify
from stress_fusion.rig.entries import Entry, Imu, Signal
from stress_fusion.rig.files import dump_entries
from stress_fusion.rig.schema import Rig
from stress_fusion.rig.units import SIGNALS, factor


@dataclass(frozen=True)
class Finding:
    """One fault of one channel."""

    channel: str
    evidence: str
    """What was seen, in words that follow the topic's name."""
    quantity: str = ""
    """``speed`` or ``yaw_rate``, if the fault is a matter of `factor`."""
    factor: float = 1.0
    """What the quantity must be multiplied by. NaN if it is of no use."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Other keys that the channel's entry needs."""
    rivals: Sequence["Finding"] = ()
    """If there is no telling which source is wrong: the fault that each of them might have."""
    lasting: bool = True
    """Whether it holds for the whole recording, so that a first look corrects the rig."""


class Findings:
    """The faults that stand, each of which is told once."""

    def __init__(self, rig: Rig | None = None, notify: Notify | None = None) -> None:
        self.rig = rig or Rig.model_validate({})
        """It may change: a live graph gains topics."""
        self.standing: dict[tuple[str, str], Finding] = {}
        self._notify = notify
        self._told: set[str] = set()

    def topic(self, channel: str) -> str:
        """A channel's topic; its own name if the rig does not have it."""
        entry = self.rig.entries.get(channel)
        return entry.topic if entry else channel

    def states_unit(self, channel: str, quantity: str) -> bool:
        """Whether the rig says in which unit a channel gives a quantity."""
        entry = self.rig.entries.get(channel)
        if isinstance(entry, Signal):
            return bool(entry.unit or abs(entry.scale or 1) != 1)
        return bool(entry and getattr(entry, _unit_key(entry, quantity), None))

    def states_sign(self, channel: str) -> bool:
        """Whether the rig says which way a channel's yaw rate is positive."""
        entry = self.rig.entries.get(channel)
        return any(getattr(entry, key, None) for key in ("scale", "yaw_sign", "mount"))

    def report(self, subject: str, finding: Finding) -> None:
        """Keep a finding in place of the channel's last one on that subject, and tell of it."""
        self.standing[finding.channel, subject] = finding
        if not (
            self._notify and {x.channel for x in (finding, *finding.rivals)} <= self.rig.channels
        ):
            return
        together = [item for item in self.standing.values() if item.channel == finding.channel]
        settled = corrected(self.rig, [finding])
        # A topic whose speed has died is not told of again for its yaw rate.
        news = {dump_entries(settled, [finding.channel])}
        news |= {f"{self.topic(finding.channel)} is stuck"} if "stuck" in subject else set()
        if settled != self.rig and self._told.isdisjoint(news):
            self._told |= news
            self._notify(describe(self.rig, together))

    def withdraw(self, subject: str, channel: str) -> None:
        """Forget a finding that no longer holds."""
        self.standing.pop((channel, subject), None)


def corrected(rig: Rig, findings: Iterable[Finding]) -> Rig:
    """The rig with the keys that put these faults right."""
    for finding in findings:
        for item in finding.rivals or [finding]:
            entry = rig.entries[item.channel]
            changes = _changes(entry, item, math.nan if finding.rivals else item.factor)
            entry = type(entry).model_validate({**dict(entry), **changes})
            if isinstance(entry, Signal):
                name = item.channel.removeprefix("signals.")
                rig = rig.model_copy(update={"signals": {**rig.signals, name: entry}})
            else:
                rig = rig.model_copy(update={item.channel: entry})
    return rig


def describe(rig: Rig, findings: Sequence[Finding]) -> str:
    """One message for a topic's faults: the evidence, and the rig line to paste."""
    evidence = " Also, ".join(f"{item.evidence}." for item in findings)
    text = f"{rig.entries[findings[0].channel].topic}: {evidence}"
    certain = [item for item in findings if not item.rivals]
    rivals = [rival for item in findings for rival in item.rivals]
    if not rivals:
        lines = dump_entries(corrected(rig, certain), [item.channel for item in certain])
        return f"{text} In a rig file, this settles it:\n{lines}"
    lines = "\nor\n".join(
        dump_entries(corrected(rig, [*certain, item]), [item.channel]) for item in rivals
    )
    return f"{text} In a rig file, the line for the one that is wrong settles it:\n{lines}"


def _unit_key(entry: Entry, quantity: str) -> str:
    return "gyro_unit" if isinstance(entry, Imu) else f"{quantity}_unit"


def _unit_named(signal: str, scale: float) -> str | None:
    units = SIGNALS[signal].items()
    return next((name for name, (size, _) in units if math.isclose(size, scale)), None)


def _changes(entry: Any, finding: Finding, times: float) -> dict[str, Any]:
    changes = dict(finding.settings)
    if "ignore" in changes:
        changes["ignore"] = tuple(dict.fromkeys([*entry.ignore, *changes["ignore"]]))
    if times == 1:
        return changes
    if isinstance(entry, Signal):
        if math.isnan(times):
            return {"ignore": True}
        name = finding.channel.removeprefix("signals.")
        unit = _unit_named(name, factor(name, entry.unit or "")[0] * abs(times))
        if unit and abs(times) != 1 and (entry.unit or not entry.dbc) and not entry.offset:
            changes["unit"], times = unit, math.copysign(1, times)
        if times != 1:
            changes["scale"] = float(f"{(entry.scale or 1) * times:.6g}")
            changes["offset"] = entry.offset * times or 0.0
        return changes
    if abs(times) != 1:
        key = _unit_key(entry, finding.quantity)
        scale = factor(finding.quantity, getattr(entry, key) or "")[0] * abs(times)
        changes[key] = _unit_named(finding.quantity, scale)
        if changes[key] is None:
            return {"ignore": tuple(dict.fromkeys([*entry.ignore, finding.quantity]))}
    if times < 0:
        changes["yaw_sign"] = -(entry.yaw_sign or 1)
    return changes
