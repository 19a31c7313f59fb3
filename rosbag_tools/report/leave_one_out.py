"""Showing a stress recipe's leave-one-out results, in the terminal and as a page."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from rich import box
from rich.table import Column, Table

from rosbag_tools.report.console import plain_console
from rosbag_tools.report.page import render_page
from stress_fusion.files import write_text
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording
from stress_fusion.training.recipe import Recipe
from stress_fusion.training.stress.method import leave_one_out

LEGEND = (
    "Percentages, as means over the people left out. Precision (Pr), recall (Rec) and F1 are "
    "means over the two classes, so Rec is the balanced accuracy. The threshold is 0.5."
)


def _cell(value: str | float) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.1f}"
    return str(value)


def _picture(pairs: Array) -> str:
    """Frames above their reconstructions, as a PNG in base 64."""
    sheet = np.vstack([np.hstack(list(row)) for row in pairs]) / max(float(pairs[0].max()), 1e-6)
    _, data = cv2.imencode(".png", (255 * np.clip(sheet, 0, 1)).astype(np.uint8))
    return base64.b64encode(data.tobytes()).decode()


def evaluate_stress(
    recipe: Recipe, recordings: Sequence[Recording], title: str, subject: str, page: Path
) -> None:
    """Leave out each person in turn, and show the tables."""
    console = plain_console(wrap=True)
    results = leave_one_out(recipe, recordings, console.print)
    tables = [x._replace(rows=[tuple(map(_cell, row)) for row in x.rows]) for x in results.tables]
    for item in tables:
        words = [Column(name, overflow="fold") for name in item.columns[:2]]
        numbers = [Column(name, justify="right", min_width=5) for name in item.columns[2:]]
        table = Table(*words, *numbers, title=item.title, box=box.SIMPLE_HEAD, padding=0)
        for row in item.rows:
            table.add_row(*map(str, row))
        console.print(table)
    console.print(LEGEND)
    text = render_page(
        "stress_evaluation.html.j2",
        title=title,
        subject=subject,
        tables=tables,
        pictures={name: _picture(pairs) for name, pairs in results.reconstructions.items()},
        legend=LEGEND,
    )
    write_text(page, text, overwrite=True)
    console.print(f"Wrote {page}", soft_wrap=True)
