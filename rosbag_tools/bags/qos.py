"""Offered QoS profiles, in the numeric form that every rosbag2 since Foxy reads."""

from functools import lru_cache

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

from stress_fusion.errors import StressFusionError
from stress_fusion.validation import load_yaml

_UNSET = QosTime(0, 0)
LATCHED = dump_qos_v8(
    [
        Qos(
            history=QosHistory.KEEP_LAST,
            depth=1,
            reliability=QosReliability.RELIABLE,
            durability=QosDurability.TRANSIENT_LOCAL,
            deadline=_UNSET,
            lifespan=_UNSET,
            liveliness=QosLiveliness.AUTOMATIC,
            liveliness_lease_duration=_UNSET,
            avoid_ros_namespace_conventions=False,
        )
    ]
)
"""What a late subscriber still receives, as on ``/tf_static``."""


def is_static_tf(topic: str) -> bool:
    """Whether a topic is ``tf_static``, whose subscribers accept only a latched publisher."""
    return topic.rpartition("/")[2] == "tf_static"


@lru_cache
def is_latched(qos: str) -> bool:
    """Whether every publisher kept its messages for late subscribers."""
    profiles = _parse(qos)
    return bool(profiles) and all(p.durability == QosDurability.TRANSIENT_LOCAL for p in profiles)


def portable(qos: str) -> str:
    """The same profiles in numbers, since Humble cannot read the words that Jazzy writes."""
    return dump_qos_v8(_parse(qos))


def _parse(qos: str) -> list[Qos]:
    try:
        profiles = load_yaml(qos)
        return parse_qos(profiles) if isinstance(profiles, list) else []
    except (StressFusionError, TypeError, KeyError, AttributeError):
        return []
