"""Simulate, build a dataset, train, evaluate and detect, at a tiny size."""

import numpy as np
import pytest
import yaml

from rosbag_tools.labels.reader import read_labels
from rosbag_tools.results import read_results
from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.training.dataset import load_dataset
from stress_fusion.training.evaluation.metrics import score
from stress_fusion.training.evaluation.predictions import predict


@pytest.fixture(scope="module")
def home(cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("loop")
    scenes = ["--scenarios=left_turn,right_turn,stop_sign", "--sensors=can", "--duration=150"]
    cli("simulate", "--out", home / "bags", "--drives=4", *scenes)
    cli("dataset", home / "bags", "--out", home / "set", "--recipe=hdd-sensors", "--workers=1")
    small = [
        "networks.*.settings.hidden_size=24",
        "training.batch=8",
        "training.learning_rate=0.02",
    ]
    options = ["--recipe=hdd-sensors", "--steps=120", *(f"--set={item}" for item in small)]
    cli("train", home / "set", "--out", home / "<b>model", *options)
    return home


def unseen(home):
    return [item for item in load_dataset(home / "set") if item.info.split == "test"]


def test_the_model_beats_random_on_an_unseen_drive(cli, home):
    goal = score(predict(load_model(home / "<b>model"), unseen(home)))["goal"]
    assert goal.map > 3 * goal.random_map
    printed = cli("evaluate", home / "set", "--model", home / "<b>model")
    assert f"mAP {100 * goal.map:.1f} {100 * goal.random_map:.1f}" in printed
    assert "no layer for action" in printed
    page = (home / "set" / "evaluations" / "<b>model-test.html").read_text()
    assert f"<dd>{100 * goal.map:.1f}</dd>" in page and "&lt;b&gt;model" in page
    assert "<b>" not in page and "://" not in page


def test_detect_finds_the_turns_with_it(cli, home):
    (recording,) = unseen(home)
    bag = home / "bags" / recording.name
    cli("detect", bag, "--model", home / "<b>model", "--out", home / "results")
    found = read_labels(home / "results" / recording.name / "events.csv")
    turns = [span for span in recording.info.spans if span.label.endswith("_turn")]
    hits = [
        any(
            x.label == turn.label and x.start_s < turn.end_s and turn.start_s < x.end_s
            for x in found
        )
        for turn in turns
    ]
    assert len(hits) >= 3 and sum(hits) > len(hits) / 2


def test_a_signal_that_it_learnt_from_is_not_read_as_zero_when_missing(cli, home, tmp_path):
    bag, model = home / "bags" / unseen(home)[0].name, home / "<b>model"
    rig = yaml.safe_load((bag / "rig.yaml").read_text())
    del rig["signals"]["brake"], rig["signals"]["turn_signal"]
    (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
    options = ["--model", model, "--rig", tmp_path / "rig.yaml"]
    for printed in cli("detect", bag, *options, "--out", tmp_path), cli("inspect", bag, *options):
        assert "the brake signal" in printed
    assert np.isnan(read_results(tmp_path / bag.name).ticks["goal.left_turn"]).all()


def test_without_its_sensor_it_is_no_better_than_random(cli, home, tmp_path):
    command = ["evaluate", home / "set", "--model", home / "<b>model"]
    _, ours, random = cli(*command, "--without=can").partition("mAP")[2].split(" ")[:3]
    assert ours == random
    with pytest.raises(StressFusionError, match="features of can only"):
        cli(*command, "--without=radar")
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(StressFusionError, match="not a page of ours"):
        cli(*command, "--page", tmp_path / "mine.html")


def test_cross_validation_scores_every_recording(cli, home):
    options = ["--cross-validate=hdd-random", "--folds=2", "--set=training.steps=1"]
    assert "(cross-validated): 4 recordings" in cli("evaluate", home / "set", *options)
