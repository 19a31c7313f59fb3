"""Which rig a bag is read with."""

from pathlib import Path

from rosbag_tools.bags.bag import Bag
from rosbag_tools.bags.parts import bag_name, listed_names
from stress_fusion.errors import Notify, StressFusionError, log_warning
from stress_fusion.rig import Rig, check_topics, discover_rig, load_rig, parse_rig

RIG_FILE = "rig.yaml"
RIG_METADATA = "stress_fusion.rig.v1"
"""The record in which a bare MCAP file carries its rig."""
RIG_MARK = "# The default rig of this bag, stored by stress-fusion. Keep this line."


def rig_for(
    bag: Bag,
    rig_file: Path | None = None,
    notify: Notify = log_warning,
) -> Rig:
    """The rig in a file, checked against the bag; else the one stored with it; else discovery."""
    rig = load_rig(rig_file) if rig_file else stored_rig(bag)
    try:
        if rig is None:
            return discover_rig(topic_types(bag), notify)
        for note in check_topics(rig, topic_types(bag)):
            notify(note)
    except StressFusionError as error:
        error.args = (f"{bag.path}: {error}",)
        raise
    return rig


def stored_rig(bag: Bag) -> Rig | None:
    """The rig that we wrote along with a bag. Someone else's rig.yaml is never picked up."""
    folder = bag.files[0].parent
    file = folder / RIG_FILE
    listed = {bag_name(Path(name)) for name in listed_names(folder)}
    belongs = bag.path.is_dir() or bag_name(bag.path) in listed
    if belongs and file.is_file() and RIG_MARK.encode() in file.read_bytes():
        return load_rig(file)
    text = bag.metadata.get(RIG_METADATA, {}).get("yaml")
    return parse_rig(text) if text else None


def topic_types(bag: Bag) -> dict[str, str]:
    """The type of each topic that has messages."""
    return {name: topic.type for name, topic in bag.topics.items() if topic.count}
