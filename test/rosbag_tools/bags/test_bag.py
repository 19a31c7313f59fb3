import random
import sqlite3
import tempfile
import tracemalloc
from contextlib import closing

import pytest
from bag_formats import (
    FORMATS,
    START_NS,
    STEP_NS,
    drive,
    speeds,
    twist,
    write_mcap,
    write_ros1,
    write_ros2,
)

from rosbag_tools.bags import Bag, find_bags, sqlite_file, storage
from rosbag_tools.bags.types import TYPES, message
from stress_fusion.errors import StressFusionError


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_reads_alike_and_is_left_untouched(kind, tmp_path):
    rows = drive()
    path = FORMATS[kind](tmp_path, rows)
    before = listing(tmp_path)
    with Bag(path) as bag:
        assert (bag.name, bag.start_ns, bag.end_ns) == ("drive", START_NS, rows[-1][2])
        assert {name: (topic.type, topic.count) for name, topic in bag.topics.items()} == {
            "/twist": ("geometry_msgs/msg/TwistStamped", 50),
            "/blob": ("sensor_msgs/msg/CompressedImage", 50),
        }
        assert speeds(bag) == list(range(50))
        assert speeds(bag, START_NS + 10 * STEP_NS, START_NS + 12 * STEP_NS) == [10, 11, 12]
        assert list(bag.records(["/twist", "/blob", "/absent"])) == [
            (topic, bytes(TYPES.serialize_cdr(item, item.__msgtype__)), log_ns)
            for topic, item, log_ns in rows
        ]
        assert [(a, b) for _, a, b in bag.stamps(["/twist"])] == [(r[2], r[2]) for r in rows[::2]]
        assert listing(tmp_path) == before
        assert bag.notes == []


@pytest.mark.parametrize("kind", ["mcap, messages compressed", "db3, file compressed"])
def test_compression_is_recognised_without_metadata(kind, tmp_path):
    folder = FORMATS[kind](tmp_path, drive())
    (folder / "metadata.yaml").unlink()
    for path in (folder, next(folder.iterdir())):
        with Bag(path) as bag:
            assert (bag.name, speeds(bag)) == ("drive", list(range(50)))


@pytest.mark.parametrize("held_bytes", [0, storage.MAX_HELD_BYTES])
@pytest.mark.parametrize("kind", ["mcap, plain chunks", "db3", "ROS 1"])
def test_messages_come_in_log_order_however_they_were_written(
    kind, held_bytes, tmp_path, monkeypatch
):
    monkeypatch.setattr(storage, "MAX_HELD_BYTES", held_bytes)
    rows = drive()
    random.Random(0).shuffle(rows)
    assert speeds(Bag(FORMATS[kind](tmp_path, rows))) == list(range(50))


def test_a_database_is_read_in_several_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BLOCK_BYTES", 1000)
    bag = Bag(write_ros2(tmp_path / "drive", drive(), "sqlite3"))
    assert (speeds(bag), bag.notes) == (list(range(50)), [])


def test_equal_times_keep_the_order_of_the_file(tmp_path):
    rows = [("/twist", twist(START_NS, number), START_NS + number // 90) for number in range(200)]
    assert speeds(Bag(write_mcap(tmp_path / "a.mcap", rows))) == list(range(200))


def test_memory_stays_flat(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", drive(200, noise_bytes=100_000), chunk_size=1 << 19)
    tracemalloc.start()
    count = sum(1 for _ in Bag(path).messages(["/blob"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < path.stat().st_size / 4


def test_parts_are_ordered_by_number_and_a_missing_one_is_named(tmp_path):
    for number in (2, 19, 0):
        write_mcap(tmp_path / f"run_{number}.mcap", drive(5, first=5 * number))
    (tmp_path / "metadata.yaml").write_text(
        "rosbag2_bagfile_information:\n  relative_file_paths: [run/run_0.mcap, run_1.mcap]\n"
    )
    write_mcap(tmp_path / "other.mcap", drive(1))
    bag = Bag(tmp_path)
    assert [file.name for file in bag.files] == ["run_0.mcap", "run_2.mcap", "run_19.mcap"]
    assert speeds(bag) == [*range(5), *range(10, 15), *range(95, 100)]
    assert bag.notes == ["run_1.mcap is listed in the metadata, but missing."]


def test_few_parts_are_unpacked_at_a_time_and_none_is_left(tmp_path, monkeypatch):
    for name in ("bag", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    for number in range(6):
        part = write_ros2(tmp_path / f"run_{number}", drive(5, 5 * number), "sqlite3", "file")
        file = next(part.glob("*.zstd"))
        file.rename(tmp_path / "bag" / file.name)
    with Bag(tmp_path / "bag") as bag:
        assert speeds(bag) == list(range(30))
        assert len(list((tmp_path / "temporary").iterdir())) == 3
    assert not list((tmp_path / "temporary").iterdir())


def test_a_message_that_does_not_deserialise_is_counted_and_skipped(tmp_path):
    folder = write_ros2(tmp_path / "drive", drive(5), "sqlite3")
    with closing(sqlite3.connect(folder / "drive.db3")) as database, database:
        database.execute("UPDATE messages SET data = x'000100000102' WHERE id = 3")
    bag = Bag(folder)
    assert speeds(bag) == speeds(bag) == [0, 2, 3, 4]
    assert "/twist: skipped 1 of 5" in bag.notes[0]


@pytest.fixture
def old_bag(tmp_path):
    """As Humble records: without definitions. Its /speed has a type of its own."""
    rows = [*drive(3), ("/speed", message("std_msgs/Float64", 12.5), START_NS)]
    folder = write_ros2(tmp_path / "old", rows, "sqlite3")
    with closing(sqlite3.connect(folder / "old.db3")) as database, database:
        database.execute("DROP TABLE message_definitions")
        database.execute("UPDATE topics SET type = 'car_msgs/msg/Report' WHERE name = '/speed'")
    return folder


def test_an_undefined_type_matters_only_if_it_is_read(old_bag):
    bag = Bag(old_bag)
    assert speeds(bag) == [0, 1, 2]
    assert len(list(bag.records(["/speed"]))) == 1
    with pytest.raises(StressFusionError, match=r"/speed .* car_msgs/msg/Report.*--msg"):
        bag.messages(["/speed"])


@pytest.mark.parametrize("place", ["car_msgs/msg", "renamed/msg", "loose"])
def test_msg_files_define_what_the_bag_does_not(old_bag, tmp_path, place):
    folder = tmp_path / "src" / place
    folder.mkdir(parents=True)
    (folder / "Report.msg").write_bytes(b"\xef\xbb\xbf# A report\r\nWheel wheel  # rear left")
    (folder / "Wheel.msg").write_text("string unit=m/s or so\nint8 Off = 0\nfloat64 speed .5\n")
    ((_, report, _),) = Bag(old_bag, [tmp_path / "src"]).messages(["/speed"])
    assert report.wheel.speed == 12.5


def test_a_folder_of_bags_is_expanded_but_the_parts_of_one_are_not(tmp_path):
    for name in ("split", "numbered", "mixed", "results"):
        (tmp_path / name).mkdir()
    recorded = write_ros2(tmp_path / "recorded", drive(2))
    for number in range(2):
        write_ros1(
            tmp_path / f"split/x_2024-01-01-10-0{number}-00_{number}.bag", drive(20, 20 * number)
        )
    numbered = [write_mcap(tmp_path / f"numbered/x_{n}.mcap", drive(20, 9000 * n)) for n in (1, 2)]
    mixed = [write_ros1(tmp_path / f"mixed/{name}.bag", drive(2)) for name in "ab"]
    write_mcap(tmp_path / "results/detections.mcap", drive(2))
    assert find_bags([tmp_path, recorded]) == [*mixed, *numbered, recorded, tmp_path / "split"]
    with pytest.raises(StressFusionError, match=r"several bags \(a.bag, b.bag\)"):
        Bag(tmp_path / "mixed")


def test_ros1_camera_info_has_the_field_names_of_ros2(recordings):
    bag = Bag(recordings / "formats/fiducials-camera-ros1")
    topics = [name for name, topic in bag.topics.items() if topic.type.endswith("CameraInfo")]
    info = next(bag.messages(topics))[1]
    converted = TYPES.deserialize_cdr(next(bag.records(topics))[1], "sensor_msgs/msg/CameraInfo")
    assert info.k[0] == converted.k[0] > 0
