"""Several split recordings in one folder, through the commands."""

import pandas as pd
import pytest
from bag_formats import drive, speeds, write_ros1
from command_line import run
from rule_model import write_rule_model
from short_drive import RIG, START_NS, TURN_S, write_drive

from rosbag_tools.bags import Bag, BagWriter
from rosbag_tools.detection import detect
from rosbag_tools.export.content import Content
from rosbag_tools.export.videos import write_videos
from rosbag_tools.fleet.search import Query, find_events
from rosbag_tools.importers.opening import open_recording
from rosbag_tools.importers.search import find_recordings
from rosbag_tools.labels.reader import EventRow
from rosbag_tools.labels.review import TRUE, Mark
from rosbag_tools.results import read_results
from rosbag_tools.results.identity import recording_key
from rosbag_tools.results.review_saving import save_edit
from rosbag_tools.results.store import results_in
from rosbag_tools.sources import Source
from stress_fusion.rig import parse_rig
from stress_fusion.training.dataset import list_recordings

HEADER = "start_s,end_s,layer,label\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_rule_model(tmp_path_factory.mktemp("model"))


def split(bag, folder):
    with Bag(bag) as whole:
        for number in range(round(whole.duration_s / 10)):
            start_ns = START_NS + number * 10**10
            with BagWriter(folder / f"{bag.name}_{number}.mcap") as part:
                for record in whole.records(whole.topics, start_ns, start_ns + 10**10 - 1):
                    part.copy(whole, *record)
    return folder


@pytest.fixture
def card(tmp_path):
    """Two drives of 30 s, each in three parts. The first seam is within a turn."""
    split(write_drive(tmp_path / "a"), tmp_path / "card")
    return split(write_drive(tmp_path / "b", turn=-0.3), tmp_path / "card")


def detect_in(card, model):
    out = card.with_name("out")
    return out, run("detect", card, "--out", out, "--model", model.folder, "--workers", 1)


def true_events(results):
    return [(round(x.start_s), round(x.end_s), x.label) for x in results.review().rows(TRUE)]


@pytest.mark.parametrize("pattern", ["{0}_{1}.bag", "car_2024-01-01-{2}-0{1}-00_{1}.bag"])
@pytest.mark.parametrize("by_file", [False, True])
def test_ros1_parts_are_joined(pattern, by_file, tmp_path, caplog):
    for name, hour in (("a", 10), ("b", 12)):
        for number in (0, 1, 3):
            path = tmp_path / pattern.format(name, number, hour)
            write_ros1(path, drive(5, 36_000 * hour + 5 * number))
    sources = find_recordings(sorted(tmp_path.iterdir()) if by_file else [tmp_path])
    for source, first in zip(sources, (360_000, 432_000), strict=True):
        with open_recording(source) as bag:
            assert [x - first for x in speeds(bag)] == [*range(10), *range(15, 20)]
            assert [note[:17] for note in bag.notes] == ["A part is missing"]
    assert not caplog.text


def test_every_command_takes_them_whole(card, model, tmp_path):
    assert run("inspect", card, "--model", model.folder).count(": 29.90 s from") == 2
    (card / "a_2.segments.csv").write_text("start_s,end_s,name\n1,4,tunnel\n")
    out, _ = detect_in(card, model)
    a, b = results_in(out)
    assert a.events == detect(tmp_path / "a", tmp_path / "whole", model=model).events
    assert a.has_bag() and b.run.name == "b_0"
    assert [(round(x.start_s), x.name) for x in a.run.segments] == [(21, "tunnel")]
    run("find", out, "--label", "left_turn", "--clips", tmp_path / "clips")
    (clip,) = (tmp_path / "clips").glob("a_0*")
    assert Bag(clip).duration_s > TURN_S[1] - TURN_S[0]
    run("export", out, "--out", tmp_path / "tables")
    assert pd.read_parquet(tmp_path / "tables" / "ticks.parquet").time_s.max() > 29


def test_corrections_of_single_parts_are_taken_in(card, model, tmp_path):
    out, data = tmp_path / "out", tmp_path / "data"
    for part in sorted(card.iterdir()):
        detect(part, out, model=model)
    (out / "a_0" / "events.csv").write_text(f"{HEADER}1,3,goal,u_turn\n")
    (out / "a_1" / "events.csv").write_text(f"{HEADER}2,8,goal,merge\n")
    save_edit(out / "a_2", [], [Mark(EventRow(4, 6, "goal", "right_turn"), "corrected")])
    build = "dataset", card, "--labels", out, "--out", data, "--model", model.folder, "--workers", 1
    run(*build)
    assert [item.name for item in list_recordings(data)] == ["a_0", "a_1", "a_2"]

    assert "corrections of a_1, a_2" in detect_in(card, model)[1]
    expected = [(1, 3, "u_turn"), (12, 18, "merge"), (24, 26, "right_turn")]
    a, b = results_in(out)
    assert true_events(a) == expected
    assert not b.has_review
    assert len(find_events([out], Query(["merge", "left_turn"]))) == 1
    assert true_events(read_results(out / "a_0" / "parts" / "a_1")) == [(2, 8, "merge")]
    assert "corrections of" not in detect_in(card, model)[1]
    assert true_events(read_results(a.folder)) == expected

    run(*build)
    (whole,) = list_recordings(data)
    assert {x.label for x in whole.info.spans} == {"u_turn", "merge", "right_turn", "unknown"}


def test_parts_with_label_files_of_their_own_stay_apart(card, model, tmp_path):
    (card / "a_1.labels.csv").write_text(f"{HEADER}2,8,goal,merge\n")
    a, b = (sorted(card.glob(f"{name}_?.mcap")) for name in "ab")
    assert find_recordings([card]) == [*map(Source, a), Source(b[0], tuple(b[1:]))]

    labels = (card / "a_1.labels.csv").rename(tmp_path / "part.csv")
    build = "dataset", *a, "--out", tmp_path / "data", "--model", model.folder, "--workers", 1
    run(*build, *["--labels", labels] * 3)
    run(*build, "--labels", labels)
    whole, *kept = list_recordings(tmp_path / "data")
    assert [(x.name, x.group) for x in kept] == [("a_1", whole.group), ("a_2", whole.group)]


def test_a_video_is_exported_from_a_later_part_that_a_dataset_does_not_name(card, tmp_path):
    split(write_drive(tmp_path / "c", 20, cameras=True), card)
    whole = find_recordings([card])[-1]
    fields = recording_key(whole), START_NS, 20, [], {}, [], [], [], Source(whole.path)
    event = {"start_s": 15, "end_s": 16, "layer": "goal", "label": "stop"}
    write_videos(Content(*fields, lambda _: parse_rig(RIG)), [event], tmp_path, "c", 0, print)
    assert event["video_start_s"] == pytest.approx(15, abs=0.2)
