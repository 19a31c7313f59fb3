"""Which of a bag's topics may go into a clip: by default, nothing from the cabin."""

import re
from collections.abc import Collection

from rosbag_tools.bags import Bag
from stress_fusion.rig import Rig, names
from stress_fusion.rig.schema import OUTSIDE_CAMERAS

_MEDIA_TYPE = re.compile(r"image|video|audio|sound|speech|voice|ffmpeg|theora|h26\d", re.IGNORECASE)
_BYTES = re.compile(r"^\s*(uint8|byte)\[|sequence<(uint8|octet)", re.MULTILINE)
_NESTED_TYPE = re.compile(r"^(?:MSG|IDL): (\S+)", re.MULTILINE)
_COMMENT = re.compile(r"(#|//).*")


def cabin_topics(bag: Bag, rig: Rig, of_body: Collection[str]) -> set[str]:
    """What might show or sound the cabin: all pictures but those known to face outward.

    A body signal's name alone does not put it among them.
    """
    outward = {
        camera.topic
        for name, camera in rig.cameras.items()
        if name in OUTSIDE_CAMERAS and camera.facing == "outward"
    }
    media = {camera.topic for camera in rig.cameras.values()} | {rig.audio and rig.audio.topic}

    def may_show_cabin(topic: str) -> bool:
        if topic in media or topic in rig.topics:
            return topic in media
        words, definition = names.words(topic), bag.definition(topic)
        types = " ".join([bag.topics[topic].type, *_NESTED_TYPE.findall(definition)])
        # Any type may hold pixels as plain bytes, as a depth camera's cloud does.
        has_pixels = words & names.CAMERA and _BYTES.search(definition)
        is_named = words & names.PRIVATE and topic not in of_body
        return bool(is_named or _MEDIA_TYPE.search(types) or has_pixels)

    return set(filter(may_show_cabin, bag.topics.keys() - outward))


def body_topics(bag: Bag, rig: Rig) -> set[str]:
    """The rig's body signals, and other topics whose name, type or fields say they are such."""

    def is_vital(topic: str) -> bool:
        said = names.words(f"{topic} {bag.topics[topic].type}".replace("stress_fusion", ""))
        fields = names.words(_COMMENT.sub("", bag.definition(topic)))
        return bool(said & names.VITAL_SIGNS or fields & names.VITAL_FIELDS)

    in_rig = {signal.topic for name, signal in rig.signals.items() if name in names.BODY_SIGNALS}
    return in_rig.union(filter(is_vital, bag.topics.keys() - rig.topics))


def rig_without(rig: Rig, topics: Collection[str]) -> Rig:
    """The rig of a bag from which these topics are left out. A camera keeps its boxes."""
    cameras = {
        name: camera.model_copy(update={"topic": ""}) if camera.topic in topics else camera
        for name, camera in rig.cameras.items()
        if camera.topic not in topics or camera.detections
    }
    signals = {name: signal for name, signal in rig.signals.items() if signal.topic not in topics}
    gone = {name: None for name, x in rig.entries.items() if "." not in name and x.topic in topics}
    return rig.model_copy(update={"cameras": cameras, "signals": signals, **gone})
