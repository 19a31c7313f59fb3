import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from bag_formats import FORMATS, drive, speeds, write_mcap, write_ros1, write_ros2

from rosbag_tools.bags import Bag, BagWriter, find_bags, parts, rig_for
from stress_fusion.errors import StressFusionError

DAY = 864_000
"""In the steps of `drive`."""
LATIN_1 = os.fsdecode(b"caf\xe9 ?#%41")


def write_series(folder, firsts, name="log", count=5):
    folder.mkdir(exist_ok=True)
    return [
        write_mcap(folder / f"{name}_{number}.mcap", drive(count, first))
        for number, first in enumerate(firsts)
    ]


@pytest.mark.parametrize("name", ["log", "card"])
@pytest.mark.parametrize("firsts", [(0, DAY, 2 * DAY), (2 * DAY, DAY, 0), (0, 1, 2)])
def test_numbered_drives_are_separate_recordings(name, firsts, tmp_path):
    files = write_series(tmp_path / name, firsts, count=30)
    assert find_bags([tmp_path]) == files
    with pytest.raises(StressFusionError, match=r"several bags \(log_0.mcap, log_1.mcap, log_2"):
        Bag(tmp_path / name)


def test_parts_stay_one_recording_despite_a_lost_and_an_empty_one(tmp_path):
    folder = tmp_path / "card"
    folder.mkdir()
    for number in (0, 2):  # Each part lasts 100 s.
        write_mcap(
            folder / f"log_{number}.mcap", drive(1, 1000 * number) + drive(1, 1000 * number + 999)
        )
    (folder / "log_3.mcap").touch()
    assert find_bags([tmp_path]) == [folder]
    bag = Bag(folder)
    assert speeds(bag) == [0, 999, 2000, 2999]
    assert bag.notes[0] == "A part is missing between log_0.mcap and log_2.mcap."
    assert "log_3.mcap cannot be read: it is empty" in bag.notes[1]


def test_a_stray_log_time_does_not_separate_parts(tmp_path):
    write_series(tmp_path, [0])
    write_mcap(tmp_path / "log_1.mcap", [("/twist", drive(1, 5)[0][1], 0), *drive(5, 6)])
    assert find_bags([tmp_path]) == [tmp_path]
    assert speeds(Bag(tmp_path)) == list(range(11))


def test_a_split_drive_beside_a_whole_one(tmp_path):
    files = write_series(tmp_path, [0, 5, DAY])
    assert find_bags([tmp_path]) == [tmp_path, files[2]]
    assert speeds(Bag(tmp_path)) == list(range(10))


def test_bags_inside_another_bags_folder_are_found(tmp_path):
    outer = write_ros2(tmp_path / "outer", drive(3))
    inner = write_ros2(outer / "inner", drive(3, DAY))
    strays = [
        write_ros1(outer / "other.bag", drive(3, 2 * DAY)),
        write_ros1(outer / "outer.bag", drive(3)),
        write_mcap(outer / "outer_1.mcap", drive(3, 3 * DAY)),
    ]
    write_mcap(outer / "detections.mcap", drive(1))
    assert find_bags([outer]) == [outer, *strays, inner]
    bag = Bag(outer)
    assert (speeds(bag), bag.notes) == ([0, 1, 2], [])


def test_the_work_grows_in_step_with_the_number_of_bags(tmp_path, monkeypatch):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: calls.update([name]) or original(*args))

    count(parts, "open_part")
    count(parts, "bag_name")
    count(Path, "iterdir")
    totals = []
    for size in (20, 80):
        write_series(tmp_path / str(size), range(0, size * DAY, DAY), count=1)
        calls.clear()
        assert len([Bag(path) for path in find_bags([tmp_path / str(size)])]) == size
        totals.append(calls.total())
    assert totals[1] <= 4 * totals[0]


@pytest.mark.parametrize("kind", FORMATS)
def test_names_that_are_not_utf8_are_read(kind, tmp_path):
    path = FORMATS[kind](tmp_path, drive(3))
    file = path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")
    folder = tmp_path / "all" / LATIN_1
    folder.mkdir(parents=True)
    file.rename(folder / file.name.replace("drive", LATIN_1))
    assert find_bags([folder.parent]) == [folder]
    with Bag(folder) as bag:
        assert (bag.name, speeds(bag), bag.notes) == (LATIN_1, [0, 1, 2], [])


def test_a_write_ahead_log_under_a_name_that_is_not_utf8(tmp_path):
    live = write_ros2(tmp_path / "live", drive(3), "sqlite3") / "live.db3"
    with closing(sqlite3.connect(live)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            database.execute("DELETE FROM messages WHERE id = 1")
        for ending in ("", "-wal"):
            shutil.copy(f"{live}{ending}", tmp_path / f"{LATIN_1}.db3{ending}")
    with Bag(tmp_path / f"{LATIN_1}.db3") as bag:
        assert speeds(bag) == [1, 2]


@pytest.mark.parametrize("ending", ["", ".mcap"])
def test_names_that_are_not_utf8_are_written(ending, tmp_path):
    with BagWriter(tmp_path / f"{LATIN_1}{ending}") as writer:
        writer.store_rig("odometry: {topic: /twist}")
        for row in drive(3):
            writer.write(*row)
    bag = Bag(writer.path)
    assert (bag.name, speeds(bag), bag.notes) == (LATIN_1, [0, 1, 2], [])
    assert list(rig_for(bag).channels) == ["odometry"]
    if not ending:
        assert list(parts.read_metadata(writer.path).files.values()) == [bag.files[0].name]
