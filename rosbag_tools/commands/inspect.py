"""``stress-fusion inspect``."""

from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.commands.options import ModelFolder, MsgFiles, RigFile
from stress_fusion.errors import StressFusionError


def inspect(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", show_default=False)],
    write_rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a commented rig to edit; a new file.")
    ] = None,
    rig: RigFile = None,
    model: ModelFolder = None,
    msg: MsgFiles = None,
) -> None:
    """Show a bag's topics, rates and clocks, what each would feed, and what looks wrong."""
    from rosbag_tools.bags import Bag, find_bags
    from rosbag_tools.inspection.findings import inspect_bag
    from rosbag_tools.inspection.text import describe, rig_text
    from stress_fusion.files import refuse_existing, write_text
    from stress_fusion.model import load_model

    paths, manifest = find_bags(bags), load_model(model).manifest
    if write_rig:
        refuse_existing(write_rig)
        if len(paths) > 1:
            names = ", ".join(path.name for path in paths[:8])
            raise StressFusionError(f"--write-rig takes one bag. Name one of: {names}.")
    refusals = []
    for path in paths:
        try:
            with Bag(path, msg) as bag:
                findings = inspect_bag(bag, manifest, rig)
        except StressFusionError as error:
            refusals.append(str(error))
            continue
        typer.echo(describe(findings) + "\n")
        if write_rig:
            write_text(write_rig, rig_text(findings))
            todo = "" if findings.rig else " It names no input yet: enter one."
            typer.echo(f"Wrote {write_rig}.{todo}")
    if refusals:
        raise StressFusionError("\n".join(refusals))
