"""``stress-fusion dataset``."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rosbag_tools.commands import options
from stress_fusion.errors import StressFusionError

_LABELS, _SPLITS = "Labels", "Splits"


def dataset(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The dataset to make, or to add to.")],
    bags: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="BAG...",
            help="Bags, folders of bags, or HDD's benchmark arrays. None only shows the dataset.",
            show_default=False,
        ),
    ] = None,
    labels: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            help="The folder that `detect` wrote, or a CSV or ELAN file for each bag in turn. "
            "Without it, the one in each bag's folder.",
            rich_help_panel=_LABELS,
        ),
    ] = None,
    confirm_drafts: Annotated[
        bool,
        typer.Option(
            "--confirm-drafts",
            help="You have read these bags' untouched drafts, and they are right.",
            rich_help_panel=_LABELS,
        ),
    ] = False,
    annotated: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LAYER[.LABEL]",
            help="What was looked for, and so is absent where it is not marked. "
            "Without it, what was drafted, and what occurs in these bags' files.",
            rich_help_panel=_LABELS,
        ),
    ] = None,
    new_label: Annotated[
        list[str] | None,
        typer.Option(metavar="LAYER.LABEL", help="A label of your own.", rich_help_panel=_LABELS),
    ] = None,
    split: Annotated[
        Literal["train", "validation", "test"] | None,
        typer.Option(help="Put these bags in this split.", rich_help_panel=_SPLITS),
    ] = None,
    split_by: Annotated[
        Literal["recording", "geography"] | None,
        typer.Option(help="Split the whole dataset anew.", rich_help_panel=_SPLITS),
    ] = None,
    test: Annotated[
        float | None,
        typer.Option(min=0, help="Split anew, with this share (0.2).", rich_help_panel=_SPLITS),
    ] = None,
    validation: Annotated[
        float | None,
        typer.Option(min=0, help="Split anew, with this share (0.15).", rich_help_panel=_SPLITS),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Split anew, with this seed (0).", rich_help_panel=_SPLITS)
    ] = None,
    split_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="HDD's split, as JSON.", rich_help_panel=_SPLITS),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX",
            help="The part of a bag's name that tells the person or drive. A group is never split.",
            rich_help_panel=_SPLITS,
        ),
    ] = None,
    wearables: options.Wearables = None,
    wearable_offset: options.WearableOffset = None,
    rig: options.RigFile = None,
    map_file: options.MapFile = None,
    model: options.ModelFolder = None,
    recipe: Annotated[
        str, typer.Option(metavar="NAME|FILE", help="Encode what this recipe reads.")
    ] = "fine-tune",
    overrides: options.Overrides = None,
    msg: options.MsgFiles = None,
    device: options.Device = "cpu",
    precision: options.Precision = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Turn labelled bags into a training set, with the encoders of a model or a recipe."""
    from rosbag_tools.datasets.building import build
    from rosbag_tools.datasets.labelling import joined
    from rosbag_tools.datasets.request import Request
    from rosbag_tools.datasets.splits import Splitting
    from rosbag_tools.datasets.summary import summary
    from rosbag_tools.labels.reader import with_new_labels
    from stress_fusion.labels import LAYERS
    from stress_fusion.progress import plain_console
    from stress_fusion.runtime import Runtime
    from stress_fusion.training.dataset import list_recordings
    from stress_fusion.training.planning import base_model, wanted_encoders
    from stress_fusion.training.recipe import load_recipe

    chosen = load_recipe(recipe, overrides or ())
    base = base_model(chosen.model_copy(update={"base": str(model)}) if model else chosen)
    told = {name: spec.labels for name, spec in base.manifest.layers.items()} if base else {}
    given: dict[str, Any] = {"test": test, "validation": validation, "seed": seed}
    given = {key: value for key, value in given.items() if value is not None}
    if split and (given or split_by or split_file):
        raise StressFusionError("--split places these bags itself. Leave out other split options.")
    request = Request(
        out,
        wanted_encoders(chosen, base),
        base,
        rig_file=rig,
        map_file=map_file,
        wearables=wearables or (),
        wearable_offset_s=wearable_offset,
        msg_files=msg or (),
        label_files=labels or (),
        confirm_drafts=confirm_drafts,
        layers=with_new_labels(new_label or (), joined(LAYERS, told)),
        annotated=annotated or (),
        group_pattern=group,
        split=split,
        split_file=split_file,
        splitting=Splitting(by_geography=split_by == "geography", **given)
        if given or split_by
        else None,
        runtime=Runtime(device, precision),
        workers=workers,
        scheduler=scheduler,
    )
    console = plain_console(wrap=True)
    failures = build(bags or [], request, typer.echo)
    if recordings := list_recordings(out):
        console.print(*summary(recordings), sep="\n")
    if failures:
        raise StressFusionError("These were not added or updated:\n" + "\n".join(failures))
    if not recordings:
        raise StressFusionError(f"{out} is not a dataset yet. Name some bags with labels.")
