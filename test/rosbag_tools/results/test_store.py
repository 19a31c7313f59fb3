import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command_line import run
from rule_model import write_rule_model
from short_drive import files_in, write_drive

from rosbag_tools.detection import Job, detect, run_job
from rosbag_tools.fleet.search import Query, find_events
from rosbag_tools.results import read_results, store
from rosbag_tools.results.identity import recording_key
from rosbag_tools.results.store import Store, results_in
from stress_fusion.errors import StressFusionError

CORRECTED = "start_s,end_s,layer,label\n1,3,goal,u_turn\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_rule_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    return write_rule_model(tmp_path_factory.mktemp("model"), turn_radps=0.5)


@pytest.fixture
def bag(tmp_path):
    return write_drive(tmp_path / "a" / "drive", 16)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def labels_of(results):
    return [event.label for event in results.events]


def test_a_rerun_touches_nothing(bag, out, model):
    first = detect(bag, out, model=model)
    times = [path.stat().st_mtime_ns for path in sorted(first.folder.iterdir())]
    assert not first.reused and detect(bag, out, model=model).reused
    assert times == [path.stat().st_mtime_ns for path in sorted(first.folder.iterdir())]


def test_a_changed_bag_rig_or_model_and_a_lost_file_are_redone(bag, out, model, other_model):
    detect(bag, out, model=model)
    os.utime(next(bag.glob("*.mcap")), (0, 0))
    assert not detect(bag, out, model=model).reused
    assert labels_of(detect(bag, out, model=other_model)) == ["stop"]
    rig = out.with_name("rig.yaml")
    rig.write_text("signals: {yaw_rate: {topic: /twist, field: twist.angular.z, scale: 3}}")
    assert labels_of(detect(bag, out, model=other_model, rig_file=rig)) == ["left_turn"]
    (out / "drive" / "report.html").unlink()
    assert not detect(bag, out, model=other_model, rig_file=rig).reused
    assert [path.name for path in out.iterdir()] == ["drive"]


def test_two_bags_of_one_name_keep_their_own_folders(bag, out, model, tmp_path):
    second = write_drive(tmp_path / "b" / "drive.mcap", 16, turn=-0.3)
    third = write_drive(tmp_path / "c" / "b" / "drive", 16, turn=0.0)
    names = [detect(item, out, model=model).folder.name for item in (bag, second, third)]
    assert names[:2] == ["drive", "drive-b"] and names[2] not in names[:2]
    shutil.rmtree(out / "drive")
    again = detect(second, out, model=model)
    assert (again.folder.name, again.reused, labels_of(again)[0]) == ("drive-b", True, "right_turn")


def test_a_moved_bag_keeps_its_results_and_another_does_not_take_them(bag, out, model, tmp_path):
    detect(bag, out, model=model)
    (tmp_path / "a").rename(tmp_path / "archive")
    stranger = write_drive(tmp_path / "b" / "drive", 16, turn=-0.3)
    assert detect(stranger, out, model=model).folder.name == "drive-b"
    moved = detect(tmp_path / "archive" / "drive", out, model=model)
    assert (moved.folder.name, moved.reused) == ("drive", True)
    assert moved.run.bag_path == str(tmp_path / "archive" / "drive")


def test_another_drive_at_the_same_path_gets_results_of_its_own(bag, out, model, tmp_path):
    (detect(bag, out, model=model).folder / "events.csv").write_text(CORRECTED)
    before = files_in(out / "drive")
    bag.rename(tmp_path / "archived")
    second = detect(write_drive(bag, 16, turn=-0.3), out, model=model)
    assert labels_of(second) == ["right_turn", "stop"] and files_in(out / "drive") == before
    assert labels_of(detect(tmp_path / "archived", out, model=model)) == ["u_turn"]


def test_a_renamed_or_copied_bag_keeps_its_corrections_and_counts_once(bag, out, model):
    (detect(bag, out, model=model).folder / "events.csv").write_text(CORRECTED)
    write_drive(bag.with_name("other"), 16, turn=-0.3)
    shutil.copytree(bag.rename(bag.with_name("monday")), bag.with_name("monday-backup"))
    printed = run("detect", bag.parent, "--out", out, "--model", model.folder, "--workers=1")
    assert "monday-backup is a copy of" in printed
    assert sorted(path.name for path in out.iterdir()) == ["drive", "fleet.html", "other"]
    assert [hit.label for hit in find_events([out], Query(["goal"]))] == ["u_turn", "right_turn"]
    assert (out / "fleet.html").read_text().count("/report.html") == 2


def test_bags_that_differ_only_in_the_middle_are_two_recordings(tmp_path):
    for name, middle in (("a.mcap", b"a"), ("b.mcap", b"b")):
        (tmp_path / name).write_bytes(bytes(1 << 20) + middle + bytes(1 << 20))
    assert recording_key(tmp_path / "a.mcap") != recording_key(tmp_path / "b.mcap")


def test_runs_that_planned_one_name_end_in_two_folders(bag, out, model, tmp_path):
    bags = bag, write_drive(tmp_path / "b" / "drive", 16, turn=-0.3)
    slots = [Store(out).slot_for(item, recording_key(item)) for item in bags]
    assert slots[0].folder == slots[1].folder
    with ThreadPoolExecutor(2) as pool:
        left, right = pool.map(run_job, [Job(slot, model) for slot in slots])
    assert labels_of(read_results(left.folder))[0] == "left_turn"
    assert labels_of(read_results(right.folder))[0] == "right_turn"


def test_what_a_person_wrote_outlasts_any_rerun(bag, out, model, other_model):
    folder = detect(bag, out, model=model).folder
    theirs = {
        "events.csv": b"start_s;end_s;layer;label\n1,5;3;Goal;U-turn\n",
        "labels.eaf": (folder / "labels.eaf").read_bytes() + b"\n",
        "notes/todo.txt": b"check the turn",
    }
    (folder / "notes").mkdir()
    for name, content in theirs.items():
        (folder / name).write_bytes(content)
    assert detect(bag, out, model=model).reused

    results = detect(bag, out, model=other_model)
    assert results.run.renamed == {"events.csv": "events.new.csv", "labels.eaf": "labels.new.eaf"}
    assert results.events[0][:5] == (1.5, 3, "goal", "u_turn", 1)
    assert "left_turn" not in (folder / "events.new.csv").read_text()

    (folder / "events.new.csv").write_bytes(
        theirs.setdefault("events.new.csv", theirs["events.csv"])
    )
    detect(bag, out, model=model)
    assert "left_turn" in (folder / "events.new2.csv").read_text()
    assert files_in(folder).items() >= theirs.items()

    (folder / "events.csv").unlink()
    assert labels_of(detect(bag, out, model=model)) == ["u_turn"]
    (folder / "events.new.csv").unlink()
    assert labels_of(detect(bag, out, model=model)) == ["left_turn", "stop"]
    assert not (folder / "events.new2.csv").exists()


def test_a_folder_that_was_there_before_keeps_its_files(bag, out, model):
    (out / "drive").mkdir(parents=True)
    (out / "drive" / "report.html").write_text("my own")
    assert detect(bag, out, model=model).run.renamed == {"report.html": "report.new.html"}
    assert (out / "drive" / "report.html").read_text() == "my own"


def test_results_never_go_into_a_bags_folder(bag, model):
    before = files_in(bag.parent)
    with pytest.raises(StressFusionError, match="holds a bag"):
        detect(bag, bag.parent, model=model)
    assert files_in(bag.parent) == before


def test_two_runs_at_once_do_the_work_once(bag, out, model):
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda _: detect(bag, out, model=model), range(2)))
    assert sorted(results.reused for results in both) == [False, True]
    assert [path.name for path in out.iterdir()] == ["drive"]


@pytest.mark.parametrize("failing_move", range(11))
def test_a_redo_that_fails_at_any_move_is_mended_by_a_rerun(
    bag, out, model, other_model, monkeypatch, failing_move
):
    for folder in (out, out.with_name("calm")):
        detect(bag, folder, model=model)
        (folder / "drive" / "events.csv").write_text(CORRECTED)
    detect(bag, out.with_name("calm"), model=other_model)
    moves, replace = iter(range(100)), Path.replace

    def move(source, target):
        if next(moves) >= failing_move:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(StressFusionError, match="No space"):
        patch.setattr(Path, "replace", move)
        patch.setattr(Path, "rename", move)
        detect(bag, out, model=other_model)
    assert labels_of(read_results(out / "drive")) == ["u_turn"]
    detect(bag, out, model=other_model)
    assert files_in(out) == files_in(out.with_name("calm"))


def test_a_loop_over_bags_does_not_read_all_results_for_each(out, model, tmp_path, monkeypatch):
    bags = [write_drive(tmp_path / f"drive{n}.mcap", n) for n in (1, 2, 3)]
    readings = []
    monkeypatch.setattr(store, "results_in", lambda x: readings.append(x) or results_in(x))
    for item in bags:
        detect(item, out, model=model)
    renamed = bags[0].rename(tmp_path / "renamed.mcap")
    assert detect(renamed, out, model=model).folder == out / "drive1"
    assert readings == [out]
    (out / "drive1").rename(out / "monday")
    assert detect(renamed, out, model=model).folder == out / "monday"


def test_labels_beside_a_link_to_a_bag_count(out, model, tmp_path):
    (link := tmp_path / "mine.mcap").symlink_to(write_drive(tmp_path / "store/x.mcap", 16))
    (tmp_path / "mine.labels.csv").write_text(CORRECTED)
    detect(link, out, model=model)
    assert [hit.label for hit in find_events([out], Query(["goal"]))] == ["u_turn"]
    link.unlink()
    assert read_results(out / "mine").has_bag()


def test_results_that_links_lead_to_count_once(bag, out, model, tmp_path):
    detect(bag, out, model=model)
    (tmp_path / "latest").symlink_to(out)
    (out / "up").symlink_to(tmp_path)
    assert len(find_events([out, tmp_path / "latest", tmp_path], Query(["stop"]))) == 1
