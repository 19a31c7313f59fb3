"""Pictures of the events that were missed or false."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.scoreboard.drives import LANE_CHANGES, TURNS
from benchmarks.scoreboard.outcomes import Outcome
from benchmarks.scoreboard.scores import judge_lane_changes, judge_stops, judge_turns, overlap
from stress_fusion.files import atomic_write
from stress_fusion.labels import Span

MARGIN_S = 10.0
COLUMNS = ("action.stop", *(f"goal.{label}" for label in (*TURNS, "u_turn", *LANE_CHANGES)))


def plot_misses(outcome: Outcome, goals: Sequence[str], folder: Path) -> None:
    """Write a PNG for each mistake in a drive in which these goals are labelled."""
    verdicts = [judge_stops(outcome)]
    verdicts += [judge_lane_changes(outcome)] if LANE_CHANGES[0] in goals else []
    verdicts += [judge_turns(outcome)] if TURNS[0] in goals else []
    for _, missed, false in verdicts:
        for kind, span in [("missed", x) for x in missed] + [("false", x) for x in false]:
            name = f"{kind}-{span.label}-{outcome.name}-{span.start_s:.1f}"
            with atomic_write(folder / f"{name}.png") as draft:
                _figure(outcome, span, name).savefig(draft, dpi=80)


def _figure(outcome: Outcome, span: Span, title: str) -> Figure:
    shown = span._replace(start_s=span.start_s - MARGIN_S, end_s=span.end_s + MARGIN_S)
    times_s, near = outcome.ticks["time_s"], outcome.during(shown)
    figure = Figure(figsize=(8, 6))
    speed, yaw_rate, told = axes = figure.subplots(3, sharex=True)
    speed.plot(times_s[near], outcome.ticks["speed_mps"][near])
    speed.set(title=title, ylabel="speed (m/s)")
    yaw_rate.plot(times_s[near], np.degrees(outcome.ticks["yaw_rate_radps"][near]))
    yaw_rate.set(ylabel="yaw rate (°/s)")
    for row, column in enumerate(COLUMNS):
        (line,) = told.plot(times_s[near], outcome.probabilities(column)[near], label=column)
        for event in outcome.reported(column.partition(".")[2]):
            if overlap(event, shown):
                told.hlines(1.1 + row / 20, *event[:2], line.get_color(), linewidth=4)
    told.set(xlim=shown[:2], ylim=(0, 1.4), xlabel="time (s)", ylabel="probability, and events")
    told.legend(fontsize="x-small", loc="center left")
    for axis in axes:
        axis.axvspan(span.start_s, span.end_s, color="0.9", zorder=0)
    return figure
