"""The Honda dataset's tiers and values, in our layers and labels."""

import re

from rosbag_tools.tables.reader import key_of

_TIERS = {
    "operation_goal_oriented": "goal",
    "operation_stimuli_driven": "action",
    "cause": "cause",
    "attention": "attention",
}
_SHARED = {
    "red_light": "traffic_light",
    "yellow_light": "traffic_light",
    "crossing_pedestrian": "pedestrian",
    "pedestrian_near_ego_lane": "pedestrian",
}
_VEHICLES = (
    "congestion",
    "crossing_vehicle",
    "merging_vehicle",
    "on_road_motorcyclist",
    "parked_vehicle",
    "turning_vehicle",
    "vehicle_cut_in",
    "vehicle_passing_with_lane_departure",
)
_VALUES = {
    "cause": {**_SHARED, "parked_vehicle": "parked_car"},
    "attention": {**_SHARED, "on_road_bicyclist": "cyclist", **dict.fromkeys(_VEHICLES, "vehicle")},
}
_UP_TO_CHINESE = re.compile(r".*[\u3000-\u9fff]", re.DOTALL)


def english(text: str) -> str:
    """The key of what follows the Chinese in a bilingual name or value."""
    return key_of(_UP_TO_CHINESE.sub("", text)) or key_of(text)


def layer_of(tier: str) -> str | None:
    """The layer of one of HDD's tiers, of which there may be several, numbered."""
    name = re.sub(r"_?\d+$", "", english(tier))
    return next((layer for end, layer in _TIERS.items() if f"_{name}".endswith(f"_{end}")), None)


def is_hdd(tiers: list[str]) -> bool:
    """Whether these are HDD's tiers, which also hold classes that its benchmark leaves out."""
    return any("operation_goal" in key or "operation_stimuli" in key for key in map(key_of, tiers))


def translate(layer: str, key: str) -> str:
    """Our label for one of HDD's values; any other value as it is."""
    if layer == "action" and key.startswith(("stop_4_", "stop_for_", "avoid_")):
        return "stop" if key.startswith("stop") else "deviate"
    return _VALUES.get(layer, {}).get(key, key)
