"""Names that are not UTF-8, as a FAT card or an old archive has them, work in every command."""

import os
import subprocess

import pytest
from rule_model import write_rule_model
from short_drive import COMMAND, write_drive

from rosbag_tools.results import read_results
from stress_fusion.training.dataset import load_dataset

NAME = os.fsdecode(b"f\xe4hrt")


@pytest.fixture
def home(tmp_path):
    return tmp_path / NAME


def command(*arguments):
    environment = os.environ | {"PYTHONIOENCODING": "utf-8:strict"}
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and "rror" not in done.stderr, done.stderr
    return done.stdout


def test_from_a_bag_to_a_scored_dataset(home, tmp_path):
    model = write_rule_model(tmp_path / "model").folder
    write_drive(home / "bags" / NAME, 16, cameras=True)
    write_drive(home / "bags" / f"{NAME}2.mcap", 16, turn=0.4)
    model, results, clips, dataset = model.rename(home / "model"), *(home / x for x in "rcd")
    rig = home / f"{NAME}.yaml"

    assert "/twist" in command("inspect", home / "bags" / NAME, "--write-rig", rig)
    command(
        "detect", home / "bags" / NAME, "--rig", rig, "--out", results, "--model", model, "--video"
    )
    assert "Fleet page" in command("detect", home / "bags", "--out", results, "--model", model)
    assert read_results(results / NAME).run.bag_path == str(home / "bags" / NAME)
    assert "2 hits" in command("find", results, "--label=stop", "--clips", clips)
    assert command("find", results, "--label=stop", "--csv").count("\n") == 3
    options = ["--labels", results, "--confirm-drafts", "--model", model, "--out", dataset]
    command("dataset", home / "bags", clips, *options, "--workers=1")
    assert len(load_dataset(dataset)) == 4
    assert "mAP" in command("evaluate", dataset, "--model", model, "--split=all")
