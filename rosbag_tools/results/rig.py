"""The rig that a run used."""

from typing import TYPE_CHECKING

from rosbag_tools.results.run import RunInfo
from stress_fusion.errors import Notify
from stress_fusion.rig import Rig, parse_rig

if TYPE_CHECKING:
    from rosbag_tools.bags import Bag


def rig_of_run(run: RunInfo, bag: "Bag", notify: Notify) -> Rig:
    """In format 1 a guessed camera looks like a confirmed one, so the bag must show which it is."""
    from rosbag_tools.bags.rigs import confirm_cameras, stored_rig, unconfirmed

    rig = parse_rig(run.rig)
    if run.version == 1 and not stored_rig(bag):
        rig = unconfirmed(rig, lambda _: True)
    return confirm_cameras(bag, rig, notify)
