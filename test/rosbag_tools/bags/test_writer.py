import pytest
import yaml
from bag_formats import FORMATS, START_NS, drive, speeds, twist
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from rosbag_tools.bags import Bag, BagWriter, rig_for
from rosbag_tools.bags.qos import LATCHED, portable
from rosbag_tools.bags.types import message
from stress_fusion.errors import StressFusionError

RIG = "signals:\n  speed: {topic: /twist, field: twist.linear.x}\n"


def write(path, rows, rig=None):
    with BagWriter(path) as writer:
        for row in rows:
            writer.write(*row)
        if rig:
            writer.store_rig(rig)
    return path


def test_rosbags_reads_our_bag_and_finds_tf_static_latched(tmp_path):
    rows = [("/tf_static", message("tf2_msgs/TFMessage", []), START_NS), *drive(3)]
    with AnyReader([write(tmp_path / "out", rows)]) as reader:
        read = [reader.deserialize(data, item.msgtype) for item, _, data in reader.messages()]
        qos = {item.topic: item.ext.offered_qos_profiles for item in reader.connections}
    assert [item.__msgtype__ for item in read] == [row[1].__msgtype__ for row in rows]
    assert qos["/tf_static"][0].durability == QosDurability.TRANSIENT_LOCAL
    assert qos["/twist"] == []


def test_metadata_has_what_humble_and_jazzy_require_of_version_5(tmp_path):
    text = (write(tmp_path / "out", drive(3)) / "metadata.yaml").read_text()
    metadata = yaml.safe_load(text)["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["message_count"]) == (5, 6)
    assert metadata["relative_file_paths"] == [metadata["files"][0]["path"]] == ["out_0.mcap"]
    assert metadata["compression_mode"] == metadata["compression_format"] == ""
    assert metadata["topics_with_message_count"][0]["topic_metadata"]["offered_qos_profiles"] == ""


def test_qos_in_words_becomes_numbers():
    (profile,) = yaml.safe_load(LATCHED)
    words = {**profile, "durability": "transient_local", "reliability": "best_effort"}
    assert yaml.safe_load(portable(yaml.safe_dump([words]))) == [{**profile, "reliability": 2}]


@pytest.mark.parametrize("kind", ["db3, messages compressed", "ROS 1", "mcap, ROS 1"])
def test_a_clip_of_any_bag_is_a_ros2_bag(kind, tmp_path):
    with Bag(FORMATS[kind](tmp_path, drive(9))) as bag, BagWriter(tmp_path / "clip") as writer:
        for record in bag.records(bag.topics, end_ns=START_NS + 2 * 10**8):
            writer.copy(bag, *record)
    with AnyReader([tmp_path / "clip"]) as reader:
        *_, (connection, _, data) = reader.messages()
        last = reader.deserialize(data, connection.msgtype)
    assert (last.twist.linear.x, last.header.frame_id) == (2, "base_link")


@pytest.mark.parametrize("name", ["out", "out.mcap"])
def test_a_failed_write_leaves_nothing_and_an_existing_bag_is_kept(name, tmp_path):
    with pytest.raises(ValueError, match="holds"):
        write(tmp_path / name, [*drive(1), ("/blob", twist(0, 0), 0)])
    assert not list(tmp_path.iterdir())
    write(tmp_path / name, drive(2))
    with pytest.raises(StressFusionError, match="exists already"):
        write(tmp_path / name, drive(1))
    assert speeds(Bag(tmp_path / name)) == [0, 1]


def test_the_same_messages_give_the_same_bytes(tmp_path):
    first, second = (write(tmp_path / name / "out.mcap", drive(3)) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("name", "opened"), [("a", "a"), ("a", "a/a_0.mcap"), ("a.mcap", "a.mcap")]
)
def test_a_stored_rig_is_the_default(name, opened, tmp_path):
    write(tmp_path / name, drive(1), RIG)
    assert rig_for(Bag(tmp_path / opened)).channels == {"signals.speed"}


def test_another_rig_beside_a_bag_is_used_only_if_named(tmp_path):
    bag = Bag(write(tmp_path / "a", drive(1)))
    rig_file, notes = tmp_path / "a/rig.yaml", []
    rig_file.write_text(RIG + "imu: {topic: /imu}\n")
    assert "signals.speed" not in rig_for(bag).channels
    assert "signals.speed" in rig_for(bag, rig_file, notes.append).channels
    assert "no topic /imu" in notes[0]
