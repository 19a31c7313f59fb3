import random
import shutil
import sqlite3
import struct
from contextlib import closing

import pytest
from bag_formats import FORMATS, START_NS, drive, speeds, write_mcap, write_ros1, write_ros2
from mcap.writer import IndexType, Writer

from rosbag_tools.bags import Bag, compression
from rosbag_tools.bags.compression import zstd
from rosbag_tools.bags.types import TYPES
from stress_fusion.errors import StressFusionError


def file_of(path):
    return path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")


@pytest.mark.parametrize("zeros", [0, 8192])
@pytest.mark.parametrize("kind", ["mcap, plain chunks", "mcap, no chunks", "ROS 1"])
def test_a_truncated_file_yields_every_message_that_is_whole(kind, zeros, tmp_path):
    rows = drive()
    path = FORMATS[kind](tmp_path, rows)
    whole = path.read_bytes()
    ends = [whole.index(item.data.tobytes()) + len(item.data) for _, item, _ in rows[1::2]]
    for cut in [ends[20], ends[20] - 1, *random.Random(0).sample(range(ends[0], ends[-1]), 25)]:
        path.write_bytes(whole[:cut] + bytes(zeros))
        bag = Bag(path)
        intact = sum(end <= cut for end in ends)
        assert len(list(bag.messages(["/blob"]))) == bag.topics["/blob"].count == intact
        assert f"cut off (truncated): it ends at {bag.duration_s:.2f} s" in bag.notes[0]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_cut_in_half_yields_its_start(kind, tmp_path):
    path = FORMATS[kind](tmp_path, drive(300, noise_bytes=3000))
    file = file_of(path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with Bag(path) as bag:
        found = speeds(bag)
        assert found == list(range(len(found)))
        assert 110 < len(found) < 165
        assert "cut off" in bag.notes[0]


def unchecked(compression="none", **options):
    return lambda at, rows: write_mcap(
        at / "drive.mcap", rows, compression, enable_crcs=False, **options
    )


NO_SUMMARY = {
    **dict.fromkeys(["repeat_schemas", "repeat_channels", "use_statistics"], False),
    "index_types": IndexType.NONE,
}
DAMAGEABLE = FORMATS | {
    **{f"mcap, {name}, no CRC": unchecked(name) for name in ("none", "zstd", "lz4")},
    "mcap, no CRC or summary": unchecked(**NO_SUMMARY),
    "mcap, no CRC, summary or chunks": unchecked(use_chunking=False, **NO_SUMMARY),
}


@pytest.mark.parametrize("kind", DAMAGEABLE)
def test_random_damage_loses_no_message_without_a_note(kind, tmp_path):
    path = DAMAGEABLE[kind](tmp_path, drive(40, noise_bytes=20))
    file, rng, losses = file_of(path), random.Random(1), 0
    whole = file.read_bytes()
    for _ in range(30):
        data = bytearray(whole)
        for _ in range(rng.choice([1, 1, 10])):
            at = rng.randrange(len(data))
            flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
            new = rng.choice([flipped, rng.randbytes(4), b"\xff" * 8, bytes(4), bytes(64)])
            data[at : at + len(new)] = new
        file.write_bytes(data)
        for topics, written in (["/twist", "/blob"], 80), (["/twist"], 40):
            try:
                with Bag(path) as bag:
                    times = [log_ns for _, _, log_ns in bag.messages(topics)]
                    assert len(list(bag.records(topics))) >= len(times)
            except StressFusionError as error:
                assert str(path) in str(error) or "--msg" in str(error)
                continue
            assert times == sorted(times) and bag.duration_s < 7200
            assert len(times) == written or bag.notes
            losses += len(times) < written
    assert losses or "file compressed" in kind


@pytest.mark.parametrize(
    ("offset", "new"),
    [(0, b"\0"), (0, b"\x85"), (0, b"\x04"), (1, b"\xff" * 8), (1, b"\x20"), (2, b"\x02")],
    ids=["zero", "unknown", "other opcode", "huge", "short", "long"],
)
@pytest.mark.parametrize(
    "kind",
    ["mcap, plain chunks", "mcap, no chunks", "mcap, no summary", "mcap, no CRC or summary"],
)
def test_a_bad_mcap_record_costs_only_itself(kind, offset, new, tmp_path):
    rows = drive()
    path = DAMAGEABLE[kind](tmp_path, rows)
    data = bytearray(path.read_bytes())
    at = data.index(TYPES.serialize_cdr(rows[50][1], rows[50][1].__msgtype__)) - 31 + offset
    data[at : at + len(new)] = new
    path.write_bytes(data)
    bag = Bag(path)
    assert speeds(bag) == [*range(25), *range(26, 50)]
    assert len(list(bag.messages(["/blob"]))) == 50
    assert "a record is malformed" in bag.notes[0]


def test_a_bad_ros1_record_costs_only_itself(tmp_path):
    rows = drive()
    path = write_ros1(tmp_path / "a.bag", rows)
    data = bytearray(path.read_bytes())
    at = data.rindex(b"op=", 0, data.index(rows[51][1].data.tobytes()))
    data[at : at + 3] = bytes(3)
    path.write_bytes(data)
    bag = Bag(path)
    assert len(list(bag.messages(bag.topics))) == 99
    assert bag.notes[-1] == "/blob: 1 of 50 messages are lost to damage."


@pytest.mark.parametrize("kind", ["mcap, none, no CRC", "ROS 1"])
def test_a_topic_that_damage_renamed_in_the_index_is_noted(kind, tmp_path):
    path = DAMAGEABLE[kind](tmp_path, drive())
    data = path.read_bytes()
    half = len(data) // 2
    path.write_bytes(data[:half] + data[half:].replace(b"/twist", b"/twisp"))
    assert "'/twisp' is also called '/twist'" in Bag(path).notes[0]


def test_messages_that_only_the_metadata_knows_of_are_noted(tmp_path):
    folder = write_ros2(tmp_path / "drive", drive(5), "sqlite3")
    with closing(sqlite3.connect(folder / "drive.db3")) as database, database:
        database.execute("UPDATE messages SET topic_id = 2 WHERE id = 3")
    assert Bag(folder).notes == ["/twist: has 4 messages; the metadata lists 5."]


def test_a_damaged_chunk_costs_only_its_own_messages(tmp_path):
    rows = drive()
    path = write_mcap(tmp_path / "a.mcap", rows)
    path.write_bytes(path.read_bytes().replace(rows[51][1].data.tobytes(), bytes(200)))
    bag = Bag(path)
    found = speeds(bag)
    assert 25 not in found and {0, 10, 40, 49} <= set(found)
    assert "skipped a damaged chunk at" in bag.notes[0]


def test_a_database_is_read_on_past_a_damaged_page(tmp_path):
    rows = drive(300)
    file = file_of(write_ros2(tmp_path / "drive", rows, "sqlite3"))
    data = bytearray(file.read_bytes())
    page = data.index(rows[301][1].data.tobytes()) // 4096 * 4096
    data[page : page + 4096] = bytes(4096)
    file.write_bytes(data)
    bag = Bag(file)
    found = speeds(bag)
    assert found == sorted(set(found))
    assert set(range(300)) - set(found) <= set(range(130, 190)) and 150 not in found
    assert "damaged" in bag.notes[0]


@pytest.mark.parametrize("method", [None, "lz4"])
def test_a_ros1_bag_that_was_never_closed(method, tmp_path):
    """Its header names no index, and its last chunk declares no sizes."""
    data = bytearray(write_ros1(tmp_path / "a.bag", drive(), method).read_bytes())
    at = data.index(b"index_pos=") + 10
    (index_at,) = struct.unpack_from("<Q", data, at)
    data[at : at + 8] = bytes(8)
    at = data.rindex(b"size=", 0, index_at) + 5
    (length,) = struct.unpack_from("<I", data, at + 4)
    data[at : at + 8] = bytes(8)
    (tmp_path / "b.bag.active").write_bytes(data[: at + 8 + length])
    bag = Bag(tmp_path / "b.bag.active")
    assert (bag.name, speeds(bag)) == ("b", list(range(50)))
    assert "cut off" in bag.notes[0]


def test_rows_that_a_crash_left_in_the_write_ahead_log_are_read(tmp_path):
    folder = write_ros2(tmp_path / "live", drive(2), "sqlite3")
    _, item, log_ns = drive(1, first=2)[0]
    with closing(sqlite3.connect(folder / "live.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            data = TYPES.serialize_cdr(item, item.__msgtype__)
            database.execute("INSERT INTO messages VALUES (99, 1, ?, ?)", (log_ns, data))
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    before = {path: path.read_bytes() for path in crashed.iterdir()}
    with Bag(crashed) as bag:
        assert speeds(bag) == [0, 1, 2]
    assert {path: path.read_bytes() for path in crashed.iterdir()} == before


def test_an_empty_last_part_does_not_cost_the_others(tmp_path):
    write_mcap(tmp_path / "run_0.mcap", drive(3))
    (tmp_path / "run_1.mcap").touch()
    (tmp_path / "metadata.yaml").write_bytes(bytes(100))
    bag = Bag(tmp_path)
    assert speeds(bag) == [0, 1, 2]
    assert "run_1.mcap cannot be read: it is empty" in bag.notes[0]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"\x89MCAP0\r\n", "empty"),
        (b"#ROSBAG V2.0\n", "empty"),
        (b"time,speed\n", "not a ROS bag"),
        (b"#ROSRECORD V1.2\n", "rosbag fix"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"SQLite format 3\0" + bytes(200), "cannot be read"),
        (zstd.compress(bytes(50 << 20)), "not a ROS bag"),
    ],
    ids=range(8),
)
def test_what_is_no_recording_is_refused_by_name(content, reason, tmp_path):
    (tmp_path / "odd.mcap").write_bytes(content)
    with pytest.raises(StressFusionError, match=f"odd.mcap.*{reason}"):
        Bag(tmp_path / "odd.mcap")


def test_an_mcap_that_is_not_ros_is_refused_by_name(tmp_path):
    writer = Writer(str(tmp_path / "other.mcap"))
    writer.start()
    schema = writer.register_schema("Pose", "jsonschema", b"{}")
    writer.add_message(writer.register_channel("/pose", "json", schema), START_NS, b"{}", START_NS)
    writer.finish()
    with pytest.raises(StressFusionError, match=r"other\.mcap is not a ROS bag.* json"):
        Bag(tmp_path / "other.mcap")


@pytest.mark.parametrize(("declared", "reason"), [(1 << 60, "limit"), (100, "unpacks to more")])
def test_a_chunk_cannot_unpack_past_its_size_or_the_limit(declared, reason, tmp_path):
    packed = zstd.compress(bytes(50 << 20))
    chunk = struct.pack("<QQQII4sQ", 0, 0, declared, 0, 4, b"zstd", len(packed)) + packed
    (tmp_path / "a.mcap").write_bytes(b"\x89MCAP0\r\n" + struct.pack("<BQ", 6, len(chunk)) + chunk)
    with pytest.raises(StressFusionError, match=reason):
        Bag(tmp_path / "a.mcap")


def test_a_file_cannot_unpack_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MAX_CHUNK_BYTES", 1 << 20)
    (tmp_path / "a.mcap.zstd").write_bytes(zstd.compress(b"\x89MCAP0\r\n" + bytes(50 << 20)))
    with pytest.raises(StressFusionError, match="unpacks to more than"):
        Bag(tmp_path / "a.mcap.zstd")
