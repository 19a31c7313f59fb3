import io
import struct

import numpy as np
import pytest
import yaml
from bag_formats import FORMATS, START_NS, drive, speeds, twist
from mcap.data_stream import ReadDataStream
from mcap.reader import make_reader
from mcap.records import Chunk, MessageIndex
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import IndexType, Writer
from rosbags.highlevel import AnyReader
from rosbags.interfaces import QosDurability

from rosbag_tools.bags import Bag, BagWriter, mcap_writer, rig_for, sensor_messages
from rosbag_tools.bags.qos import LATCHED, portable
from rosbag_tools.bags.templates import Rows
from rosbag_tools.bags.types import TYPES, message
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


def speed_message(log_ns, row):
    return sensor_messages.twist(log_ns, *row)


def number_message(_, row):
    return message("std_msgs/Float64", *row)


@pytest.fixture(params=["at once", "one by one"])
def tables(request, tmp_path, monkeypatch):
    """A bag of many chunks with messages of two sizes, some at one time; and what it must hold."""
    monkeypatch.setattr(mcap_writer, "CHUNK_BYTES", 3000)
    rng = np.random.default_rng(0)
    given = [
        (topic, build, START_NS + np.sort(rng.integers(200, size=n)), rng.random((n, width)))
        for topic, build, n, width in (
            ("/twist", speed_message, 300, 2),
            ("/empty", number_message, 0, 1),
            ("/number", number_message, 70, 1),
        )
    ]
    expected = [("/first", number_message(0, [1.0]), START_NS - 1)] + [
        (topic, build(log_ns, row), log_ns)
        for topic, build, times_ns, rows in given
        for log_ns, row in zip(times_ns.tolist(), rows.tolist(), strict=True)
    ]
    expected.sort(key=lambda item: item[2])
    with BagWriter(tmp_path / "out") as writer:
        writer.write(*expected[0])
        if request.param == "at once":
            writer.write_rows([Rows(*item) for item in given])
        else:
            for log_ns, topic, item in sorted(
                (row for x in given for row in Rows(*x)), key=lambda row: row[0]
            ):
                writer.write(topic, item, log_ns)
    data = [(a, bytes(TYPES.serialize_cdr(x, x.__msgtype__)), b) for a, x, b in expected]
    return tmp_path / "out" / "out_0.mcap", data


def test_every_reader_finds_the_same_messages(tables):
    file, expected = tables
    with file.open("rb") as stream:
        found = make_reader(stream, validate_crcs=True).iter_messages()
        assert [(x.topic, y.data, y.log_time) for _, x, y in found] == expected
    with AnyReader([file.parent]) as reader:
        found = [(x.topic, bytes(data), log_ns) for x, log_ns, data in reader.messages()]
        assert sorted(found) == sorted(expected)
        assert {name: x.msgcount for name, x in reader.topics.items()} == {
            "/first": 1,
            "/twist": 300,
            "/number": 70,
        }
    with Bag(file.parent) as bag:
        assert (list(bag.records(bag.topics)), bag.notes) == (expected, [])


def test_the_indexes_lead_to_every_message(tables):
    file, expected = tables
    content, found = file.read_bytes(), []
    summary = make_reader(io.BytesIO(content)).get_summary()
    assert summary.statistics.chunk_count == len(summary.chunk_indexes) > 9
    for index in summary.chunk_indexes:
        chunk = Chunk.read(ReadDataStream(io.BytesIO(content[index.chunk_start_offset + 9 :])))
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        data = stream.read(size)
        for channel, at in index.message_index_offsets.items():
            entries = MessageIndex.read(ReadDataStream(io.BytesIO(content[at + 9 :])))
            for log_ns, offset in entries.records:
                _, length, *head = struct.unpack_from("<BQH4xQQ", data, offset)
                assert head == [channel, log_ns, log_ns]
                assert index.message_start_time <= log_ns <= index.message_end_time
                body = data[offset + 31 : offset + 9 + length]
                found.append((summary.channels[channel].topic, body, log_ns))
    assert sorted(found) == sorted(expected)


def test_the_records_are_those_that_the_mcap_library_writes():
    ours, theirs = io.BytesIO(), io.BytesIO()
    writer = mcap_writer.McapWriter(ours, "ros2")
    channel = writer.add_channel("/a", "cdr", writer.add_schema("b", "c", b"d"), {})
    writer.add_message(channel, 7, b"e")
    writer.add_metadata("f", {"g": "h"})
    writer.finish()
    peer = Writer(theirs, index_types=IndexType.ALL & ~IndexType.ATTACHMENT)
    peer.start("ros2", "stress_fusion")
    channel = peer.register_channel("/a", "cdr", peer.register_schema("b", "c", b"d"))
    peer.add_message(channel, 7, b"e", 7)
    peer.add_metadata("f", {"g": "h"})
    peer.finish()
    assert ours.getvalue() == theirs.getvalue()
