"""What release 0.1.0 stored opens whole. In its results, ``csv`` and ``elan`` were corrected."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from command_line import run

from rosbag_tools.detection import detect
from rosbag_tools.fleet.clips import cut_clips
from rosbag_tools.fleet.search import Query, find_events
from rosbag_tools.labels.truth import judge
from rosbag_tools.results import read_results
from rosbag_tools.results.ticks import read_ticks
from stress_fusion.model import load_model
from stress_fusion.rig import load_rig
from stress_fusion.training.dataset import load_dataset

CORRECTED = {
    "csv": [(4.5, 10.916, "action", "stop"), (31.916, 34.25, "goal", "right_turn")],
    "elan": [
        (8.6, 13.934, "action", "stop"),
        (20.6, 25.267, "goal", "right_turn"),
        (38.0, 43.267, "goal", "right_turn"),
    ],
}


@pytest.fixture(autouse=True)
def in_released(released, monkeypatch):
    monkeypatch.chdir(released)


def spans_in(name):
    return [event.span for event in read_results(f"results/{name}").events]


def test_its_model_runs_with_its_rig_as_it_did(released):
    assert load_rig("rig.yaml").channels == {"odometry"}
    ticks = detect(
        "bags/csv", "new", model=load_model("model"), rig_file=released / "rig.yaml"
    ).ticks
    for name, expected in read_ticks(released / "model-ticks.csv").items():
        np.testing.assert_allclose(ticks[name], expected, atol=1e-4)


def test_its_results_keep_their_corrections_through_a_rename_and_a_rerun(released):
    assert {name: spans_in(name) for name in CORRECTED} == CORRECTED
    assert len(read_results("results/csv").ticks["time_s"]) == 110
    assert len(find_events(["results"], Query())) == 7
    (released / "bags/csv").rename("bags/renamed")
    run("detect", "bags", "--out=results", "--workers=1")
    assert sorted(x.name for x in released.glob("results/*") if x.is_dir()) == [
        "csv",
        "draft",
        "elan",
    ]
    assert {name: spans_in(name) for name in CORRECTED} == CORRECTED
    assert len(cut_clips(find_events(["results/csv"], Query()), released / "cut")) == 2


def test_the_two_folders_that_it_gave_a_renamed_bag_count_once(released):
    shutil.copytree("results/draft", "results/a-renamed")
    Path("results/draft/events.csv").write_text("start_s,end_s,layer,label\n1,2,goal,merge\n")
    assert [hit.folder.name for hit in find_events(["results"], Query(["merge"]))] == ["draft"]
    assert len(find_events(["results"], Query())) == 6
    assert detect("bags/draft", "results").folder.name == "draft"


def test_its_dataset_opens_and_loses_only_its_draft_when_it_is_made_again():
    before = {item.name: item for item in load_dataset("dataset")}
    assert {name: before[name].info.spans for name in CORRECTED} == CORRECTED
    assert all(len(item.features("can")) > 90 for item in before.values())
    printed = run("dataset", "bags", "--labels=results", "--out=dataset", "--workers=1")
    assert "draft has only a draft" in printed
    assert "cached" not in printed  # Each release encodes anew.
    after = {item.name: item for item in load_dataset("dataset")}
    assert {name: item.info.spans for name, item in after.items()} == CORRECTED
    assert all(item.info.split == before[name].info.split for name, item in after.items())


def test_its_clips_labels_are_drafts_until_they_are_edited(released):
    assert "has only a draft" in run("dataset", "clips", "--out=dataset")
    (labels,) = released.glob("clips/*/labels.csv")
    labels.write_text("start_s,end_s,layer,label\n2,6,goal,right_turn\n")
    run("dataset", "clips", "--out=dataset")
    groups = [
        (x.group, x.info.split) for x in load_dataset("dataset") if x.name.startswith("draft")
    ]
    assert len(groups) == 2 and groups[0] == groups[1]


def test_its_elan_draft_is_compared_with_a_new_one_away_from_its_results(released):
    labels = judge(Path(shutil.copy("results/draft/labels.eaf", "bags/draft")), [])
    assert labels.is_unchecked
