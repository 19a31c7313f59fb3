"""The stress paper's pipeline on generated recordings with a planted signal."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from bodies import only, write_person
from command_line import run

from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.papers.stress import fitting
from stress_fusion.papers.stress import study as paper
from stress_fusion.papers.stress.module_store import fingerprint
from stress_fusion.papers.stress.modules import Amodal, Autoencoder, vote
from stress_fusion.papers.stress.windows import Window, windows_of
from stress_fusion.training.dataset import load_dataset
from stress_fusion.training.episodes import Episode
from stress_fusion.training.recipe import load_recipe
from stress_fusion.training.stress.method import stress_method

RECIPE = """
extends: stress-paper
encoders:
  thermal: {settings: {frame_hz: 6}}
  cabin_wide: {settings: {frame_hz: 6}}
  cabin_close: {settings: {frame_hz: 6}}
  body: {settings: {frame_hz: 6, max_hz: 8}}
  audio: {settings: {frame_hz: 6, max_hz: 2000}}
networks:
  stress:
    settings: {window_s: 2, step_s: 1, hidden: 8}
options:
  m1: {frames: 64, epochs: 2, batch: 16}
  m2: {steps: 10, batch: 8}
  m3: {steps: 30, batch: 16, learning_rate: 0.01}
"""
CAMERAS = ("thermal", "cabin_wide", "cabin_close")
TWO = "networks.stress.settings.modalities=[thermal, audio]"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Three people of 36 s, stressed in different halves, as bags and as a dataset."""
    torch.set_num_threads(1)
    home = tmp_path_factory.mktemp("paper")
    (home / "small.yaml").write_text(RECIPE)
    for seed, stressed in enumerate([(18, 36), (0, 18), (9, 27)]):
        signals = only("heart_rate", "skin_conductance")
        write_person(home / "bags" / f"p{seed}", 36, stressed, seed, signals, CAMERAS, voice=True)
    options = "--recipe", home / "small.yaml", "--split", "train", "--workers", 1
    run("dataset", home / "bags", "--out", home / "set", *options)
    return home


def accuracies(home, *overrides):
    recipe = load_recipe(home / "small.yaml", overrides)
    tables, _ = stress_method(recipe, load_dataset(home / "set"), lambda text: None).leave_one_out()
    return {row[:2]: row[2] for table in tables for row in table.rows}


def train(home, out, *overrides):
    options = [part for item in overrides for part in ("--set", item)]
    return run("train", home / "set", "--recipe", home / "small.yaml", "--out", out, *options)


def study_of(home, recordings):
    return paper.Study(load_recipe(home / "small.yaml", [TWO]), recordings, lambda text: None)


def test_the_video_paths_and_all_fusions_learn_a_planted_signal(home):
    found = accuracies(home)
    fusions = [(x, y) for y in ("Early", "Late", "A-modal") for x in ("All", "With audio")]
    assert list(found)[5:] == fusions
    for key in [*(("All", camera) for camera in CAMERAS), ("With audio", "audio"), *fusions]:
        assert found[key] > 85, found


def test_with_shuffled_labels_they_score_chance(home):
    only_video = f"networks.stress.settings.modalities=[{', '.join(CAMERAS)}]"
    found = accuracies(home, "options.shuffle_labels=true", only_video)
    assert len(found) == 6 and all(35 < value < 65 for value in found.values()), found


def test_nothing_of_the_held_out_person_reaches_a_module(home):
    recordings = load_dataset(home / "set")
    folds = [paper.Fold(study_of(home, chosen), ["p2"]) for chosen in (recordings, recordings[:2])]
    for fusion in ("early", "late", "amodal"):
        assert len({fingerprint(fold.trained(fusion=fusion)) for fold in folds}) == 1


@pytest.mark.parametrize("fusion", ["early", "late", "amodal"])
def test_the_stream_decides_as_the_windows_of_training_do(home, fusion):
    recording, *_ = recordings = load_dataset(home / "set")
    study = study_of(home, recordings)
    fold = paper.Fold(study)
    network, part = fold.trained(fusion=fusion), slice(42, 72)
    seen = Episode(recording, study.encoders, network.inputs).observation(part)
    with torch.no_grad():
        inputs = {name: torch.tensor(values[None]) for name, values in seen.items()}
        live = network(inputs, torch.zeros(1, network.state_size))[0]["stress"][0, :, 1].numpy()
    windows = [Window(recording, slice(first, first + 6), 0) for first in range(42, 67, 3)]
    assert np.isnan(live[:5]).all()
    np.testing.assert_allclose(live[5:], fold.judge(network, windows)[1].repeat(3)[:25], atol=1e-3)


def test_modules_train_one_by_one_and_the_model_runs_without_torch(home, tmp_path):
    amodal = TWO, "networks.stress.settings.fusion=amodal"
    train(home, tmp_path / "m1", TWO, "options.stop_after=m1")
    assert not load_model(tmp_path / "m1").manifest.networks
    said = train(
        home, tmp_path / "m2", *amodal, "options.stop_after=m2", f"options.reuse=[{tmp_path}/m1]"
    )
    assert re.findall(r"Trained (\S+),", said) == ["m2.thermal+audio"]
    said = train(home, tmp_path / "all", *amodal, f"options.reuse=[{tmp_path}/m2]")
    assert re.findall(r"Trained (\S+),", said) == ["m3.thermal+audio.amodal"]
    with pytest.raises(StressFusionError, match="was trained on p0, who is to be left out"):
        accuracies(home, TWO, f"options.reuse=[{tmp_path}/m1]")

    bag = write_person(tmp_path / "new", 16, (8, 16), 7, {}, ["thermal"], voice=True)
    code = (
        "import sys; sys.modules['torch'] = None; from rosbag_tools.commands.main import app; "
        f"app(['detect', '{bag}', '--model', '{tmp_path}/all', '--out', '{tmp_path}/out'])"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    ticks = np.genfromtxt(tmp_path / "out/new/ticks.csv", delimiter=",", names=True)
    time_s, stressed = ticks["time_s"], ticks["stressstressed"]
    assert np.isnan(stressed[time_s < 1.5]).all()
    assert stressed[(time_s > 3) & (time_s < 8)].max() < 0.5 < stressed[time_s > 11].min()
    assert not re.search("data:image/(png|jpeg)", (tmp_path / "out/new/report.html").read_text())


def test_a_body_signal_that_it_learnt_from_is_not_read_as_zero_when_missing(home, tmp_path):
    train(home, tmp_path / "model", "networks.stress.settings.modalities=[body]")
    for name, signals in {
        "both": ["heart_rate", "skin_conductance"],
        "one": ["heart_rate"],
    }.items():
        bag = write_person(tmp_path / name, 12, (6, 12), 7, only(*signals))
        run("detect", bag, "--model", tmp_path / "model", "--out", tmp_path / "out")
        ticks = np.genfromtxt(tmp_path / "out" / name / "ticks.csv", delimiter=",", names=True)
        assert np.isfinite(ticks["stressstressed"]).any() == (name == "both")


def test_only_its_own_modules_are_replaced(home, tmp_path):
    options = ["--recipe", home / "small.yaml", "--set", "options.stop_after=m1", "--set", TWO]
    command = ["train", home / "set", *options, "--set=base=default", "--out", tmp_path]
    for _ in range(2):
        run(*command, "--overwrite")
    assert "physiology" not in load_model(tmp_path).manifest.encoders
    (tmp_path / "m1.audio.safetensors").write_text("mine")
    with pytest.raises(StressFusionError, match="is in the way"):
        run(*command, "--overwrite")
    assert (tmp_path / "m1.audio.safetensors").read_text() == "mine"


def test_the_page_does_not_replace_a_file_that_appeared_meanwhile(home, tmp_path, monkeypatch):
    def leave_one_out(study):
        (tmp_path / "a.html").write_text("mine")
        return [], {}

    monkeypatch.setattr(paper.Study, "leave_one_out", leave_one_out)
    options = "--cross-validate", home / "small.yaml", "--page", tmp_path / "a.html"
    with pytest.raises(StressFusionError, match="not a page of ours"):
        run("evaluate", home / "set", *options)
    assert (tmp_path / "a.html").read_text() == "mine"


@pytest.mark.parametrize("asked", [False, True])
def test_the_page_shows_cabin_frames_only_when_asked(home, tmp_path, asked):
    options = ["--set", "networks.stress.settings.modalities=[cabin_close]"]
    options += ["--set", "options.reconstructions=true"] * asked + ["--page", tmp_path / "a.html"]
    said = run("evaluate", home / "set", "--cross-validate", home / "small.yaml", *options)
    assert re.search(r"Acc +Pr +Rec +F1", said) and "cabin_close" in said
    assert ("data:image/png" in (tmp_path / "a.html").read_text()) == asked


def test_windows_keep_within_a_label_and_a_clip_is_one(home):
    recording = load_dataset(home / "set")[2]
    assert [x.label for x in windows_of(recording, 30, 15)] == [0, 1, 1, 0]
    assert [x.ticks.stop - x.ticks.start for x in windows_of(recording, 60, 15)][:2] == [27, 54]


@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("options.m1.epoch=3", "options.m1.epoch"),
        ("networks.stress.settings.fusion=middle", "early, late, amodal"),
        ("networks.stress.settings.modalities=[radar]", "radar"),
        ("options.reuse=[nowhere]", "holds no module"),
    ],
)
def test_a_wrong_recipe_is_named(home, override, named):
    with pytest.raises(StressFusionError, match=named):
        accuracies(home, override)


def test_m1_has_the_papers_layers_and_schedule():
    m1 = Autoencoder()
    assert [x.out_channels for x in m1.encoder[:-1:2]] == [2, 4, 8, 16, 32, 64, 128]
    assert [x.out_channels for x in m1.decoder[1::2]] == [64, 32, 16, 8, 4, 2, 1]
    assert m1.decoder(m1.encoder(torch.rand(1, 1, 128, 128))).shape == (1, 1, 128, 128)
    schedule = fitting.M1Schedule()
    scheduler = fitting.halving(torch.optim.SGD(m1.parameters(), schedule.learning_rate), schedule)
    rates = [(scheduler.step(1.0), scheduler.get_last_lr()[0])[1] for _ in range(11)]
    assert rates == [0.01] * 5 + [0.005] * 5 + [0.0025]


def test_m1_learns_to_reconstruct():
    torch.manual_seed(0)
    frames = torch.linspace(0.1, 0.9, 16)[:, None, None].expand(-1, 128, 128)
    error = fitting.fit_m1(Autoencoder(), frames, fitting.M1Schedule(epochs=50, batch=4))
    assert error < 0.5 * (frames - frames.median()).abs().mean()


def test_m2_learns_to_sort_frames_and_to_agree_across_modalities():
    torch.manual_seed(0)
    codes = torch.linspace(-2, 2, 8)[:, None, None] * torch.randn(2, 128)
    drives = [(codes, torch.ones(8, 2))]
    guessing = (5 / 36) ** 0.5
    assert fitting.fit_m2(Amodal(), drives, fitting.Steps(steps=200, batch=8)) < 0.9 * guessing


def test_a_late_vote_is_weighted_by_accuracy():
    decisions = torch.tensor([9.0, 9.0, -0.1])
    assert vote(decisions, torch.tensor([0.4, 0.4, 0.9])) < 0 < vote(decisions, torch.ones(3))
