"""Commands leave alone what they did not write, and take names that are not UTF-8."""

import gzip
import io
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
import wfdb
from imported import write_video
from rule_model import write_rule_model

from rosbag_tools.bags import Bag
from rosbag_tools.commands.main import app
from stress_fusion.errors import StressFusionError
from stress_fusion.training.dataset import load_dataset

LATIN_1 = os.fsdecode(b"caf\xe9")
MOTION = ("--sensors", "can", "--duration", 2)


def run(*arguments):
    """A command's output, as text that no terminal had to encode."""
    with redirect_stdout(io.StringIO()) as output:
        app(list(map(str, arguments)), standalone_mode=False)
    return output.getvalue()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def csv(path):
    return "csv", write(Path(f"{path}.csv"), "time (s),speed (m/s)\n0,1\n1,2\n")


def media(path):
    return "media", write_video(path.parents[1] / "v.mp4").rename(f"{path}.mp4")


def kitti(path):
    write(path / "oxts/timestamps.txt", "2011-09-26 13:04:32.0\n")
    write(path / "oxts/data/0000000000.txt", "1 " * 30)
    return "kitti", path


def e4_folder(path):
    write(path / "EDA.csv", "1644227574\n4\n1\n2\n3\n")
    return "e4", path


def e4_zip(path):
    return "e4", shutil.make_archive(str(path), "zip", e4_folder(path)[1])


def wfdb_record(path):
    plain = path.parents[1]
    wfdb.wrsamp("a", 4, ["uS"], ["EDA"], np.arange(8.0)[:, None], fmt=["16"], write_dir=str(plain))
    (plain / "a.dat").rename(path.parent / "a.dat")
    return "wfdb", (plain / "a.hea").rename(f"{path}.hea")


def wfdb_export(path):
    rows = b"'Elapsed time','EDA'\n'seconds','uS'\n0,1\n0.25,2\n0.5,3\n"
    Path(f"{path}.csv.gz").write_bytes(gzip.compress(rows))
    return "wfdb", f"{path}.csv.gz"


SOURCES = [csv, media, kitti, e4_folder, e4_zip, wfdb_record, wfdb_export]


@pytest.mark.parametrize("make", SOURCES)
def test_an_import_takes_any_name_and_overwrites_nothing(tmp_path, make):
    home = tmp_path / LATIN_1
    write(home / "mine/notes.txt", "mine")
    write(home / "mine.mcap", "mine")
    source = make(home / LATIN_1)
    before = files_in(tmp_path)
    for taken in (home / "mine", home / "mine.mcap", home / "mine/notes.txt", source[1], home):
        with pytest.raises(StressFusionError, match="exists already"):
            run("import", *source, "--out", taken)
    assert files_in(tmp_path) == before
    for name in (f"new-{LATIN_1}", f"new-{LATIN_1}.mcap"):
        run("import", *source, "--out", home / name)
        with Bag(home / name) as bag:
            assert sum(topic.count for topic in bag.topics.values())
    assert files_in(tmp_path).items() > before.items()


def test_an_import_of_several_keeps_what_has_a_recording_s_name(tmp_path):
    for name in ("a", LATIN_1):
        e4_folder(tmp_path / "in" / name)
    mine = write(tmp_path / "out/a", "mine")
    assert "is kept" in run("import", "e4", tmp_path / "in", "--out", tmp_path / "out")
    assert mine.read_text() == "mine"
    assert (tmp_path / "out" / LATIN_1 / "metadata.yaml").is_file()


@pytest.mark.parametrize("mode", ["--render", "--no-render"])
def test_simulate_takes_any_name_and_replaces_no_drive(tmp_path, mode):
    command = ("simulate", "--out", tmp_path / LATIN_1, mode, *MOTION)
    run(*command, "--seed", 1)
    before = files_in(tmp_path)
    with pytest.raises(StressFusionError, match="drive-0001 exists already"):
        run(*command, "--drives", 2, "--duration", 3)
    assert files_in(tmp_path) == before
    run(*command, "--seed", 2)
    assert files_in(tmp_path).items() > before.items()


@pytest.mark.parametrize("name", ["notes.txt", "recordings/drive-0000/features-mine.bin"])
def test_simulate_makes_no_dataset_of_somebody_s_folder(tmp_path, name):
    mine = write(tmp_path / name, "mine")
    with pytest.raises(StressFusionError, match="not a dataset"):
        run("simulate", "--out", tmp_path, "--no-render", *MOTION)
    assert files_in(tmp_path) == {mine: b"mine"}


def test_simulate_goes_on_where_it_was_killed(tmp_path):
    run("simulate", "--out", tmp_path, "--no-render", *MOTION)
    (tmp_path / "recordings/drive-0000/recording.json").unlink()
    run("simulate", "--out", tmp_path, "--no-render", *MOTION)
    assert len(load_dataset(tmp_path)) == 1


def test_a_rig_is_not_written_over_a_file_or_through_a_link(tmp_path):
    run("import", *csv(tmp_path / "log"), "--out", tmp_path / "bag")
    (tmp_path / "link.yaml").symlink_to(tmp_path / "absent")
    before = files_in(tmp_path)
    for name in ("log.csv", "link.yaml", "bag", "bag/rig.yaml"):
        with pytest.raises(StressFusionError, match="exists already"):
            run("inspect", tmp_path / "bag", "--write-rig", tmp_path / name)
    assert files_in(tmp_path) == before


def test_bench_writes_nothing_among_the_user_s_files(tmp_path, monkeypatch):
    model = write_rule_model(tmp_path / "model").folder
    write(tmp_path / "results/ticks.csv", "mine")
    monkeypatch.chdir(tmp_path)
    before = files_in(tmp_path)
    run("bench", "long", "--minutes", 0.2, "--model", model)
    assert files_in(tmp_path) == before
