"""Inspecting each of several bags, and writing a rig for one."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rosbag_tools.bags import Bag, find_bags
from rosbag_tools.inspection.findings import inspect_bag
from rosbag_tools.inspection.text import describe, rig_text
from stress_fusion.errors import StressFusionError
from stress_fusion.files import refuse_existing, write_text
from stress_fusion.model import load_model


def inspect_bags(
    bags: Sequence[Path],
    model: Path | None,
    rig: Path | None,
    msg: Sequence[Path] | None,
    write_rig: Path | None,
    echo: Callable[[str], object],
) -> None:
    """Describe each bag. Those that cannot be read are refused together, after the others."""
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
        echo(describe(findings) + "\n")
        if write_rig:
            write_text(write_rig, rig_text(findings))
            todo = "" if findings.rig else " It names no input yet: enter one."
            echo(f"Wrote {write_rig}.{todo}")
    if refusals:
        raise StressFusionError("\n".join(refusals))
