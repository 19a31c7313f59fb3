"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.sources import LogOptions

Recordings = Annotated[
    list[Path],
    typer.Argument(
        metavar="BAG...",
        help="Bags or folders of them; or videos, CSV files and GPX tracks.",
        show_default=False,
    ),
]
Wearables = Annotated[
    list[Path] | None,
    typer.Option(
        "--wearable",
        metavar="FILE",
        help="Body signals recorded during the drive, aligned by clock time: a Polar, Shimmer or "
        "Empatica E4 export, or a CSV file. May be repeated.",
    ),
]
WearableOffset = Annotated[
    float | None,
    typer.Option(
        metavar="S",
        help="Seconds to add to the wearable's clock. Where either has no clock time: how long "
        "after the drive's start the wearable's file starts.",
    ),
]
RigFile = Annotated[
    Path | None,
    typer.Option("--rig", metavar="FILE", help="A rig file. Without it, inputs are found by type."),
]
MapFile = Annotated[
    Path | None,
    typer.Option(
        "--map",
        metavar="FILE",
        help="An OpenStreetMap extract: .osm, .osm.gz, .osm.bz2 or .osm.pbf.",
    ),
]
ModelFolder = Annotated[
    Path | None,
    typer.Option("--model", metavar="DIR", help="A model folder. Without it, the default model."),
]
MsgFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--msg", metavar="PATH", help="A .msg file, or a folder of them, for types the bag lacks."
    ),
]
Device = Annotated[str, typer.Option(help="Where the backbones run: cpu, cuda or tensorrt.")]
Precision = Annotated[
    str,
    typer.Option(help="Of the backbones: fp32, bf16, int8, or auto for the fastest."),
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, help="Recordings to work on at once. Without it, one for each core."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers instead."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting of the recipe: training.steps=200."
    ),
]
TrainingDevice = Annotated[
    str, typer.Option("--device", help="Where to train: cpu, cuda, or auto for CUDA if present.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=COLUMN:UNIT",
        help="What a CSV column holds, as in speed=VSS:km/h or time=t:ms. Either part may be left "
        "out (speed=:mph); COLUMN may be a number from 1; a minus before the unit flips the sign; "
        "NAME= leaves a signal out.",
    ),
]
Rate = Annotated[
    float | None,
    typer.Option(metavar="HZ", min=0.01, max=1e5, help="Rows a second, for a CSV without times."),
]
Join = Annotated[
    bool,
    typer.Option(
        "--join", help="Read the files as one drive, even if their times do not follow on."
    ),
]
FieldOfView = Annotated[
    float | None,
    typer.Option(metavar="DEG", min=5, max=179, help="Horizontal, of a video's outside cameras."),
]
Offset = Annotated[
    float | None,
    typer.Option(metavar="S", help="How long after the table's first row a video starts."),
]


def log_options(
    columns: list[str] | None,
    rate: float | None,
    join: bool,
    offset: float | None = None,
    field_of_view: float | None = None,
) -> LogOptions:
    """The options with which videos and tables are read."""
    return LogOptions(
        columns=tuple(columns or ()),
        rate_hz=rate,
        join=join,
        offset_s=offset,
        field_of_view_deg=field_of_view,
    )
