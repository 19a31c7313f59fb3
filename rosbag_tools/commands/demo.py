"""``stress-fusion demo``."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the bag and its results.")] = Path(
        "stress-fusion-demo"
    ),
) -> None:
    """Simulate a short drive, detect in its pixels and points, and compare with the truth."""
    from rosbag_tools.simulator.demo import run_demo

    run_demo(out)
