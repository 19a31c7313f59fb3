"""Scores as tables for the terminal, and as a page."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rosbag_tools.report.page import render_page
from stress_fusion.errors import StressFusionError
from stress_fusion.files import write_text
from stress_fusion.training.metrics import LayerScore

COLUMNS = ("AP", "Random", "Events", "Precision", "Recall", "F1", "Delay (s)", "Unknown")
LEGEND = (
    "AP ranks ticks by probability; Random is the share of ticks that have the label, which is "
    "what guessing scores. A reported event is right if it overlaps a true one that no other has "
    "matched. Delay is the median time from the true start until the event is announced. Unknown "
    "is the share of ticks at which the model could not tell, which count as probability zero. "
    "A confusion matrix divides each true class's ticks by the likeliest class. Shares are in "
    "percent."
)
_PAGE_MARK = b'<meta name="generator" content="stress_fusion">'


def percent(share: float, decimals: int = 1) -> str:
    """A share for a table, where a dash stands for one that is not defined."""
    return "-" if math.isnan(share) else f"{100 * share:.{decimals}f}"


def plain_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> RenderableType:
    """Names down the side and figures in the rest. No text is read as markup."""
    table = Table(
        title=Text(title, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        padding=0,
        show_edge=False,
    )
    table.add_column(Text(header[0]), no_wrap=True)
    for name in header[1:]:
        width = max(4, *map(len, name.split(" ")))
        table.add_column(Text(name), justify="right", overflow="fold", min_width=width)
    for row in rows:
        table.add_row(*map(Text, row))
    return Padding(table, (0, 0, 1, 0), expand=False)


def _rows(layer: LayerScore) -> list[list[str]]:
    return [
        [
            name,
            percent(label.ap),
            percent(label.share),
            str(label.events.true),
            *(
                percent(x, 0)
                for x in (label.events.precision, label.events.recall, label.events.f1)
            ),
            "-" if math.isnan(label.events.delay_s) else f"{label.events.delay_s:.1f}",
            percent(label.unknown, 0),
        ]
        for name, label in layer.labels.items()
    ]


def _confusion(layer: LayerScore) -> list[tuple[str, list[tuple[int, float]]]]:
    """Each true class, with the count and the share of its ticks in each column."""
    counts = [] if layer.confusion is None else layer.confusion.tolist()
    return [
        (name, [(count, count / sum(row) if any(row) else math.nan) for count in row])
        for name, row in zip(layer.classes, counts, strict=False)
    ]


def score_tables(scores: Mapping[str, LayerScore]) -> Iterator[RenderableType]:
    """Each layer's scores and confusion matrix."""
    for name, layer in scores.items():
        total = ["mAP", percent(layer.map), percent(layer.random_map)]
        yield plain_table(name, ["Label", *COLUMNS], [*_rows(layer), total])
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
    """Refuse to put a page in the place of a file that is not one of ours."""
    if path.exists() and not (path.is_file() and _PAGE_MARK in path.read_bytes()[:1000]):
        raise StressFusionError(f"{path} exists and is not a page of ours. Choose another name.")


def write_page(path: Path, scores: Mapping[str, LayerScore], **about: Any) -> None:
    """Write the scores as a page that needs no other file."""
    check_page(path)
    layers = {
        name: {"score": layer, "rows": _rows(layer), "confusion": _confusion(layer)}
        for name, layer in scores.items()
    }
    context = {"layers": layers, "columns": COLUMNS, "legend": LEGEND, "percent": percent}
    write_text(path, render_page("evaluation.html.j2", **context, **about), overwrite=True)
