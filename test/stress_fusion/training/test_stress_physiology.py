"""Training and testing the physiology model, and the default one from `import` to `detect`."""

import numpy as np
import pytest
from bodies import only, write_person
from command_line import run

from rosbag_tools.labels.reader import read_labels
from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.training.dataset import load_dataset
from stress_fusion.training.recipe import load_recipe
from stress_fusion.training.stress import physiology
from stress_fusion.training.stress.method import stress_method

RECIPE = "stress-physiology"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two studies of two people, with different sensors."""
    home = tmp_path_factory.mktemp("physiology")
    for seed, start_s in enumerate([200, 120, 240, 160]):
        signals = only("heart_rate", *["skin_conductance"] * (seed % 2))
        write_person(home / "bags" / f"p{seed}", 480, (start_s, start_s + 160), seed, signals)
    options = "--recipe", RECIPE, "--split", "train", "--workers", 1
    run("dataset", home / "bags", "--out", home / "set", *options)
    return home


def detected(bag, out, *options):
    run("detect", bag, "--out", out, *options)
    ticks = np.genfromtxt(out / bag.name / "ticks.csv", delimiter=",", names=True)
    return ticks["time_s"], ticks["stressstressed"]


def test_people_and_studies_are_left_out_in_turn(home):
    method = stress_method(load_recipe(RECIPE), load_dataset(home / "set"), print)
    (people, studies), _ = method.leave_one_out()
    both = "skin_conductance, heart_rate"
    assert [row[1] for row in people.rows] == ["heart_rate", both, *both.split(", ")]
    assert [row[0] for row in studies.rows] == ["heart_rate", both]
    assert all(min(row[3:]) > 70 for row in people.rows + studies.rows), people


def test_one_person_cannot_be_left_out(home):
    with pytest.raises(StressFusionError, match="two people"):
        stress_method(load_recipe(RECIPE), load_dataset(home / "set")[:1], print).leave_one_out()


def test_a_cut_start_has_a_baseline_of_its_own(home):
    options = physiology.Options(random_cuts=8)
    rows = physiology.examples_of(load_dataset(home / "set")[0], "physiology", options, 0).rows
    cuts = [rows[rows["cut"] == cut] for cut in range(10)]
    assert len({len(cut) for cut in cuts}) > 4
    assert len({cut[-1]["cues"].tobytes() for cut in cuts}) > 4


def test_a_trained_model_keeps_its_base_and_does_not_guess_from_new_signals(home, tmp_path):
    run("train", home / "set", "--recipe", RECIPE, "--set", "base=default", "--out", tmp_path / "m")
    assert load_model(tmp_path / "m").manifest.layers.keys() == load_model().manifest.layers.keys()
    assert load_model(tmp_path / "m").manifest.encoders == load_model().manifest.encoders
    strap = write_person(tmp_path / "strap", 200, (120, 200), 9, only("heart_rate"))
    time_s, stressed = detected(strap, tmp_path / "out", "--model", tmp_path / "m")
    assert stressed[(time_s > 30) & (time_s < 120)].max() < 0.5 < stressed[time_s > 160].min()
    belt = write_person(tmp_path / "belt", 60, (30, 60), 9, only("respiration"))
    assert np.isnan(detected(belt, tmp_path / "out", "--model", tmp_path / "m")[1]).all()


def test_the_default_stress_network_is_small():
    model = load_model()
    paths = model.graph_path("stress"), model.weights_path("stress")
    assert sum(path.stat().st_size for path in paths) < 300_000


def test_a_real_drive_from_import_to_detect(recordings, tmp_path):
    """The default was trained on this drive, so this checks the path and not the accuracy."""
    run("import", "wfdb", recordings / "stress/drivedb/drive16.csv.gz", "--out", tmp_path / "bag")
    time_s, stressed = detected(tmp_path / "bag", tmp_path / "out")
    spans = read_labels(tmp_path / "bag/labels.csv", layers={"stress": ["stressed", "unknown"]})
    city = np.any([(time_s >= x[0]) & (time_s < x[1]) for x in spans if x.label == "stressed"], 0)
    assert (stressed[(time_s > 60) & (time_s < 950)] < 0.5).mean() > 0.85
    assert (stressed[city] > 0.5).mean() > 0.85
