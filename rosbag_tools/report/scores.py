"""Showing an evaluation: as tables in the terminal, and as a page."""

import base64
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from rich import box
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rosbag_tools.report.console import plain_console
from rosbag_tools.report.page import duration, render_page
from stress_fusion.errors import StressFusionError
from stress_fusion.files import write_text
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_S
from stress_fusion.training.dataset import Recording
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
_PAGE_MARKS = re.compile(b'"generator" content="stress_fusion">.*"kicker">Evaluation on ', re.S)


def percent(share: float, decimals: int = 1) -> str:
    """A share for a table, where a dash stands for one that is not defined."""
    return "-" if math.isnan(share) else f"{100 * share:.{decimals}f}"


def total_duration(recordings: Sequence[Recording]) -> str:
    """The length of some recordings together."""
    return duration(sum(len(item.ticks) for item in recordings) * TICK_S)


def plain_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1
) -> RenderableType:
    """Names in the first columns and figures in the rest. No text is read as markup."""
    table = Table(
        title=Text(title, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        padding=0,
        show_edge=False,
    )
    for name in header[:names]:
        table.add_column(Text(name), no_wrap=names == 1, overflow="fold")
    for name in header[names:]:
        width = max(4, *map(len, name.split(" ")))
        table.add_column(Text(name), justify="right", overflow="fold", min_width=width)
    for row in rows:
        table.add_row(*map(Text, row))
    return Padding(table, (0, 0, 1, 0), expand=False)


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


def show_evaluation(
    evaluation: Evaluation, title: str, subject: str, without: Sequence[str], page: Path
) -> None:
    """Print an evaluation, and write it as a page that needs no other file."""
    recordings, layers = evaluation.recordings, evaluation.layers
    subject += (
        f": {len(recordings)} recording{'s' * (len(recordings) > 1)}, {total_duration(recordings)}"
    )
    if without:
        subject += f", without {', '.join(without)}"
    tables = [
        (x.title, x.columns, [[*map(_cell, row)] for row in x.rows]) for x in evaluation.tables
    ]
    legend = _STRESS_LEGEND if tables else _LEGEND
    console = plain_console(wrap=True)
    console.print(f"{title} on {subject}\n")
    shown = [*_layer_tables(layers), *(plain_table(*table, names=2) for table in tables)]
    console.print(*shown, legend, *evaluation.notes, sep="\n")
    text = render_page(
        "evaluation.html.j2",
        title=title,
        subject=subject,
        evaluation=evaluation,
        layers=[(name, x, _rows(x), _confusion(x)) for name, x in layers.items()],
        columns=_COLUMNS,
        tables=tables,
        pictures={name: _picture(pairs) for name, pairs in evaluation.reconstructions.items()},
        legend=legend,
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
