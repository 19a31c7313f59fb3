"""Showing an evaluation: as tables in the terminal, and as a page."""

import base64
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import RenderableType

from rosbag_tools.report import comparison
from rosbag_tools.report.page import render_page
from rosbag_tools.report.score_tables import percent, plain_table, total_duration
from stress_fusion.errors import StressFusionError
from stress_fusion.files import write_text
from stress_fusion.progress import plain_console
from stress_fusion.sensors.samples import Array
from stress_fusion.training.evaluation.evaluate import Evaluation
from stress_fusion.training.evaluation.metrics import LayerScore

_COLUMNS = ("AP", "Random", "Events", "Precision", "Recall", "F1", "Delay (s)", "Unknown")
_LEGEND = (
    "AP ranks ticks by probability; Random is the share of ticks that have the label, which is "
    "what guessing scores. A reported event is right if it overlaps a true one that no other has "
    "matched. Delay is the median time from the true start until the event is announced. Unknown "
    "is the share of ticks at which the model could not tell, which count as probability zero. "
    "A confusion matrix divides each true class's ticks by the likeliest class. Shares are in "
    "percent."
)
_STRESS_LEGEND = (
    "Percentages, as means over the people left out. Precision (Pr), recall (Rec) and F1 are "
    "means over the two classes, so Rec is the balanced accuracy. The threshold is 0.5."
)
_SEEN = "Seen in training, so these scores flatter the model that learnt from them:"
_MOST_EVENTS = 40
_PAGE_MARKS = re.compile(b'"generator" content="stress_fusion">.*"kicker">Evaluation on ', re.S)


def _cell(value: str | float) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.1f}"
    return str(value)


def _rows(layer: LayerScore) -> list[list[str]]:
    rows = []
    for name, label in layer.labels.items():
        events = label.events
        found = [percent(share, 0) for share in (events.precision, events.recall, events.f1)]
        rest = [str(events.true), *found, _cell(events.delay_s), percent(label.unknown, 0)]
        rows.append([name, percent(label.ap), percent(label.share), *rest])
    return rows


def _confusion(layer: LayerScore) -> list[tuple[str, list[tuple[int, float]]]]:
    """Each true class, with the count and the share of its ticks in each column."""
    counts = [] if layer.confusion is None else layer.confusion.tolist()
    return [
        (name, [(count, count / sum(row) if any(row) else math.nan) for count in row])
        for name, row in zip(layer.classes, counts, strict=False)
    ]


def _layer_tables(scores: Mapping[str, LayerScore]) -> Iterator[RenderableType]:
    """Each layer's scores and confusion matrix."""
    for name, layer in scores.items():
        total = ["mAP", percent(layer.map), percent(layer.random_map)]
        yield plain_table(name, ["Label", *_COLUMNS], [*_rows(layer), total])
        if rows := _confusion(layer):
            yield plain_table(
                f"{name} confusion (%)",
                ["True class", *map(str, range(len(rows)))],
                [
                    [f"{index} {true}", *(percent(share, 0) for _, share in cells)]
                    for index, (true, cells) in enumerate(rows)
                ],
            )


def check_page(path: Path) -> None:
    """Refuse to put a page in the place of anything but an earlier evaluation's."""
    if path.is_file():
        with path.open("rb") as file:
            if _PAGE_MARKS.search(file.read(1 << 16)):
                return
    if os.path.lexists(path):
        raise StressFusionError(f"{path} exists and is not a page of ours. Choose another name.")


class _Part(NamedTuple):
    """An evaluation, as the terminal and the page both show it."""

    evaluation: Evaluation
    heading: str
    layers: list[tuple[str, LayerScore, list[list[str]], list[tuple[str, list[tuple[int, float]]]]]]
    tables: list[tuple[str, Sequence[str], list[list[str]]]]
    changes: dict[str, list[list[str]]]
    changed_events: list[list[str]]
    verdict: str


def _part(evaluation: Evaluation, against: str) -> _Part:
    recordings, compared = evaluation.recordings, evaluation.comparison
    kind = f"{'seen ' * evaluation.is_seen}recording{'s' * (len(recordings) > 1)}"
    return _Part(
        evaluation,
        f"{len(recordings)} {kind}, {total_duration(recordings)}",
        [(name, x, _rows(x), _confusion(x)) for name, x in evaluation.layers.items()],
        [(x.title, x.columns, [[*map(_cell, row)] for row in x.rows]) for x in evaluation.tables],
        comparison.label_rows(compared) if compared else {},
        comparison.event_rows(compared) if compared else [],
        comparison.verdict(compared, against, f"the {kind}") if compared else "",
    )


def _printed(part: _Part, against: str) -> Iterator[RenderableType]:
    evaluation = part.evaluation
    if evaluation.is_seen:
        yield f"{_SEEN} {', '.join(item.name for item in evaluation.recordings)}.\n"
    yield from _layer_tables(evaluation.layers)
    yield from (plain_table(*table, names=2) for table in part.tables)
    if evaluation.comparison:
        yield f"Against {against}\n"
        yield from comparison.label_tables(evaluation.comparison)
        title = f"Events that changed: {len(part.changed_events) or 'none'}"
        if len(part.changed_events) > _MOST_EVENTS:
            title += f", of which the page lists all and this the first {_MOST_EVENTS}"
        rows = part.changed_events[:_MOST_EVENTS]
        yield plain_table(title, comparison.EVENT_COLUMNS, rows, names=3) if rows else f"{title}\n"


def show_evaluation(
    evaluations: Sequence[Evaluation],
    title: str,
    subject: str,
    without: Sequence[str],
    page: Path,
    against: str = "",
) -> None:
    """Print the parts of an evaluation, and write them as a page that needs no other file."""
    parts = [_part(evaluation, against) for evaluation in evaluations]
    subject += f", without {', '.join(without)}" if without else ""
    legends = [_STRESS_LEGEND if parts[0].tables else _LEGEND, *[comparison.LEGEND] * bool(against)]
    notes = list(dict.fromkeys(note for item in evaluations for note in item.notes))
    console = plain_console(wrap=True)
    for part in parts:
        console.print(f"{title} on {subject}: {part.heading}\n", *_printed(part, against), sep="\n")
    console.print(*legends, *notes, *(f"\n{x.verdict}" for x in parts if x.verdict), sep="\n")
    frames = evaluations[0].reconstructions
    text = render_page(
        "evaluation.html.j2",
        title=title,
        subject=f"{subject}: {parts[0].heading}",
        parts=parts,
        notes=notes,
        against=against,
        seen=_SEEN,
        columns=_COLUMNS,
        change_columns=comparison.COLUMNS,
        event_columns=comparison.EVENT_COLUMNS,
        pictures={name: _picture(pairs) for name, pairs in frames.items()},
        legends=legends,
        percent=percent,
    )
    check_page(page)
    write_text(page, text, overwrite=True)
    console.print(f"Wrote {page}", soft_wrap=True)


def _picture(pairs: Array) -> str:
    """Frames above their reconstructions, as a PNG in base 64."""
    import cv2

    sheet = np.vstack([np.hstack(list(row)) for row in pairs]) / max(float(pairs[0].max()), 1e-6)
    _, data = cv2.imencode(".png", (255 * np.clip(sheet, 0, 1)).astype(np.uint8))
    return base64.b64encode(data.tobytes()).decode()
