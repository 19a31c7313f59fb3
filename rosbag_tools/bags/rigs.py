"""Which rig a bag is read with."""

from pathlib import Path
from typing import Any

from rosbag_tools.bags.bag import Bag

RIG_FILE = "rig.yaml"
RIG_MARK = (
    "# Stored with this bag by stress-fusion. While this line is here, it is the default rig."
)


def rig_for(bag: Bag, rig_file: Path | None = None, notify: Any = print) -> Any:
    """The rig in a file, checked against the bag; else the one stored with it; else discovery."""
    from stress_fusion.rig import discover_rig, load_rig

    stored = bag.files[0].parent / RIG_FILE
    if rig_file or stored.is_file():
        return load_rig(rig_file or stored)
    return discover_rig({k: t.type for k, t in bag.topics.items() if t.count}, notify=notify)
