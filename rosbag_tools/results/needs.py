"""What a label lacks, in a user's words."""

from collections.abc import Sequence

from stress_fusion.encoders.road_ahead import MAP
from stress_fusion.inference.observer import CAN_SIGNALS
from stress_fusion.model.manifest import PERCEPTION, STOP_SIGNS, TRAFFIC_LIGHTS

_WORDS = {
    "imu_gps": "IMU or GPS",
    "can": "CAN signals",
    "lidar": "LiDAR",
    "physiology": "heart, skin or breathing signals",
    MAP: "a match to a map",
    PERCEPTION: "a stack's 3D objects",
    STOP_SIGNS: "a stack's stop signs",
    TRAFFIC_LIGHTS: "a stack's light states",
    "yaw_rate": "yaw rate",
    "measured_yaw_rate": "a yaw rate that is not from GPS or video",
    "video_motion": "video that shows the motion",
    **{name: f"the {name.removeprefix('can.')} signal" for name in CAN_SIGNALS},
}


def in_words(ways: Sequence[Sequence[str]]) -> str:
    """From `LabelSpec.lacking`. Where a camera would do, its video goes without saying."""
    if ("camera",) in ways:
        ways = [way for way in ways if way != ("video_motion",)]
    return ", or ".join(" and ".join(_WORDS.get(name, name) for name in way) for way in ways)
