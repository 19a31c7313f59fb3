import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import yaml
from toy_drives import TURNS, toy_recipe, toy_recording

from stress_fusion.encoders.base import Feature
from stress_fusion.errors import StressFusionError
from stress_fusion.inference.fusion import Fusion
from stress_fusion.labels import Span
from stress_fusion.model import load_model
from stress_fusion.model.manifest import EncoderSpec, LabelSpec, LayerSpec
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.training.calibration import calibrate
from stress_fusion.training.dataset import FeatureArrays, write_recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.cross_validation import fold_models
from stress_fusion.training.evaluation.metrics import flat_scores, score
from stress_fusion.training.evaluation.predictions import predict
from stress_fusion.training.export import export
from stress_fusion.training.loop import Loop
from stress_fusion.training.planning import hold_out
from stress_fusion.training.recipe import LayerRecipe, Recipe, View, load_recipe
from stress_fusion.training.targets import truth
from stress_fusion.training.trainer import Source, train
from stress_fusion.training.weights import load_tensors

ALL = TURNS | {"action": ["stop"]}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    for seed, split in enumerate(["train", "train", "validation", "validation", "test"]):
        toy_recording(folder, seed, ALL, split=split)
    return Source.load(folder)


@pytest.fixture(scope="module")
def model(source, tmp_path_factory):
    return train(toy_recipe(("goal", "action")), [source], tmp_path_factory.mktemp("model"))


def weights(model):
    return load_tensors(model.weights_path("toy"))


def test_it_learns_and_the_manifest_says_from_what(model, source):
    assert min(flat_scores(score(predict(model, source.split("test")))).values()) > 95
    network = model.manifest.networks["toy"]
    assert network.training_data == [f"{source.name}: 2 recordings, 0.04 h"]
    assert network.scores[f"validation.{source.name}.goal.mAP"] > 95
    assert network.layers["goal"].labels["left_turn"].needs == [
        ["can", "can.speed", "can.yaw_rate", "speed", "yaw_rate"]
    ]
    files = sorted(path.name for path in model.folder.iterdir())
    assert files == [
        "manifest.yaml",
        "toy.excerpts.npz",
        "toy.onnx",
        "toy.safetensors",
        "toy.seen.txt",
    ]


def test_evaluation_says_what_the_vehicle_would(model, source):
    (recording,) = source.split("test")
    fusion, expected = Fusion(model), []
    for tick, stamp_ns, values in recording.features("can"):
        scene = fusion.step(int(tick), {"can": Feature(int(tick), int(stamp_ns), values)})
        expected.append(list(scene.probabilities["goal"].values()))
    np.testing.assert_allclose(predict(model, [recording])[0].probabilities["goal"], expected)
    blind = predict(model, [recording], View(drop=["can"]))[0]
    assert np.isnan(blind.probabilities["goal"]).all()


def test_a_label_without_an_example_is_not_claimed(tmp_path):
    annotated = {"goal": ["left_turn", "right_turn"], "action": ["stop"]}
    toy_recording(tmp_path / "set", 0, annotated, ["goal.left_turn"])
    toy_recording(tmp_path / "set", 1, annotated, split="test")
    notes, recipe = [], toy_recipe(("goal", "action"), steps=2)
    model = train(recipe, [Source.load(tmp_path / "set")], tmp_path / "m", notify=notes.append)
    assert {name: list(x.labels) for name, x in model.manifest.layers.items()} == {
        "goal": ["left_turn"]
    }
    assert any("goal.right_turn has no training example" in note for note in notes)


def test_mirroring_teaches_right_turns_from_left_ones(tmp_path, source):
    toy_recording(tmp_path / "set", 0, TURNS, ["goal.left_turn"])
    small = "networks.driving.settings={motion_size: 16, scene_size: 4, object_size: 4}"
    short = "training={steps: 100, batch: 8, ticks: 24, mirror: true, learning_rate: 0.02}"
    recipe = load_recipe("driving", [small, short])
    model = train(recipe, [Source.load(tmp_path / "set")], tmp_path / "m")
    assert flat_scores(score(predict(model, source.split("test"))))["goal.right_turn.AP"] > 90


def test_fine_tuning_adds_a_label_and_keeps_what_is_not_annotated(model, source, tmp_path):
    happening = ["goal.sprint", "goal.left_turn", "goal.right_turn", "action.stop"]
    for seed in range(3):
        split = "test" if seed == 2 else "train"
        toy_recording(tmp_path / "set", seed, {"goal": ["sprint"]}, happening, split=split)
    new = Source.load(tmp_path / "set")
    recipe = Recipe(base=str(model.folder), training=toy_recipe(steps=80).training)
    tuned = train(recipe, [new], tmp_path / "tuned")
    assert list(tuned.manifest.layers["goal"].labels) == ["right_turn", "left_turn", "sprint"]
    assert score(predict(tuned, new.split("test")))["goal"].map > 0.95
    for layer in score(predict(tuned, source.split("test"))).values():
        assert all(label.ap > 0.95 and label.events.f1 == 1 for label in layer.labels.values())


@pytest.mark.parametrize("name", ["fine-tune", "fine-tune-pixels"])
def test_the_default_model_starts_out_unchanged_by_new_labels_and_inputs(name, tmp_path):
    annotated = {"goal": ["sprint"], "road": ["fast"]}
    recording = toy_recording(tmp_path / "set", 0, annotated, ["goal.sprint", "goal.left_turn"])
    recording = recording.changed(spans=[*recording.info.spans, Span(3, 9, "road", "fast")])
    recipe = load_recipe(name, ["training={steps: 1, batch: 1, learning_rate: 1.0e-9}"])
    default, tuned = load_model(), train(recipe, [Source("mine", [recording])], tmp_path / "m")
    assert tuned.manifest.networks.keys() == default.manifest.networks.keys()
    assert list(tuned.manifest.layers["road"].labels) == ["fast"]
    before, after = (predict(model, [recording])[0] for model in (default, tuned))
    for label in default.manifest.layers["goal"].labels:
        np.testing.assert_allclose(after.of("goal", label), before.of("goal", label), atol=0.05)


def test_a_base_models_other_networks_are_kept(source, tmp_path):
    first = train(toy_recipe(steps=2), [source], tmp_path)
    graph = first.graph_path("toy").read_bytes()
    recipe = toy_recipe(("action",), steps=2)
    changes = {"base": str(tmp_path), "networks": {"stops": recipe.networks["toy"]}}
    both = train(recipe.model_copy(update=changes), [source], tmp_path, overwrite=True)
    assert list(both.manifest.networks) == ["toy", "stops"]
    assert both.graph_path("toy").read_bytes() == graph
    assert both.manifest.networks["toy"] == first.manifest.networks["toy"]


def test_a_resumed_run_ends_as_an_undisturbed_one(source, tmp_path):
    def interrupt(network, progress):
        if progress.step == 7:
            raise KeyboardInterrupt

    recipe = toy_recipe(steps=12, validate_every=5, carry_state=True, average=0.5, keep="last")
    recipe.networks["toy"].settings["keep_probability"] = 0.9
    whole = train(recipe, [source], tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(recipe, [source], tmp_path / "cut", report=interrupt)
    with pytest.raises(StressFusionError, match="--resume"):
        train(recipe, [source], tmp_path / "cut")
    with pytest.raises(StressFusionError, match="another recipe"):
        train(toy_recipe(), [source], tmp_path / "cut", resume=True)
    steps = []
    resumed = train(
        recipe, [source], tmp_path / "cut", resume=True, report=lambda _, at: steps.append(at.step)
    )
    assert steps == list(range(6, 13))
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)
    assert resumed.manifest == whole.manifest


def test_a_resumed_fine_tuning_ends_as_an_undisturbed_one(model, source, tmp_path):
    def interrupt(network, progress):
        if progress.step == 4:
            raise KeyboardInterrupt

    training = toy_recipe(steps=6, validate_every=3, carry_state=True, anchor=0.1).training
    recipe = Recipe(base=str(model.folder), training=training)
    whole = train(recipe, [source], tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(recipe, [source], tmp_path / "cut", report=interrupt)
    resumed = train(recipe, [source], tmp_path / "cut", resume=True)
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=0)


def test_the_best_checkpoint_is_kept_and_the_seed_matters(source, tmp_path):
    def run(seed):
        scores = []
        recipe = toy_recipe(steps=8, validate_every=1, learning_rate=2, calibrate=False, seed=seed)
        out = tmp_path / str(seed)
        model = train(recipe, [source], out, report=lambda _, at: scores.append(at.score))
        kept = model.manifest.networks["toy"].scores[f"validation.{source.name}.goal.mAP"]
        assert kept == max(scores)
        return scores

    assert run(0) != run(1)


def test_data_that_teaches_nothing_is_refused(source, tmp_path):
    with pytest.raises(StressFusionError, match="nothing to learn"):
        train(toy_recipe(("cause",)), [source], tmp_path / "m")
    with pytest.raises(StressFusionError, match="nothing to learn"):
        train(
            load_recipe("hdd-cnn-conv", ["networks.*.settings.hidden_size=4"]), [source], tmp_path
        )
    assert not any(tmp_path.iterdir())


def test_the_random_recipe_scores_each_labels_share(source, tmp_path):
    model = train(load_recipe("hdd-random", ["training.steps=2"]), [source], tmp_path)
    scores = score(predict(model, source.split("test")))["goal"]
    assert scores.map == pytest.approx(scores.random_map)


def test_held_out_ends_are_never_taught(source):
    learnt, held = hold_out(source.split("train")[:1], 0.25)
    assert (learnt.info.split, held.info.split) == ("train", "validation")
    taught, scored = (truth(item, "goal", ["left_turn"]) >= 0 for item in (learnt, held))
    assert (taught ^ scored).all() and scored.mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize(
    ("copies", "inherited", "bias", "threshold"),
    [(6, (), True, True), (1, (), True, False), (1, TURNS["goal"], False, False)],
)
def test_calibration_mends_a_shy_network_where_it_has_evidence_and_the_recipe_lets_it(
    model, source, copies, inherited, bias, threshold
):
    spec = LayerSpec(labels={name: LabelSpec(needs=[["can"]]) for name in TURNS["goal"]})
    runs = []
    for recording in source.split("validation"):
        true = truth(recording, "goal", TURNS["goal"])
        logits = np.column_stack([np.zeros(len(true)), 6.0 * true - 9])
        runs.append((Episode(recording, model.manifest.encoders, {}), {"goal": logits}))
    recipe = LayerRecipe(temperature=1, labels={"right_turn": {"bias": 1.5}})
    fitted = calibrate("goal", spec, recipe, runs * copies, inherited)
    left, right = fitted.labels.values()
    assert (left.bias > 2.5 if bias else left.bias == 0) and fitted.temperature == 1
    assert right.bias == 1.5 and (right.start < 0.2 if threshold else right.start == 0.5)


def test_folds_keep_groups_apart(source):
    recordings = [x.changed(group=f"driver {i % 2}") for i, x in enumerate(source.recordings)]
    folds = fold_models(toy_recipe(steps=1, hold_out=0), Source("all", recordings), folds=0)
    found = [(m.manifest.networks["toy"].training_data[0][:6], len(unseen)) for m, unseen in folds]
    assert found == [("all: 2", 3), ("all: 3", 2)]


def test_a_network_that_looks_ahead_is_not_exported(tmp_path):
    class Prophet(StreamingNetwork):
        def forward(self, observation, state):
            return {"goal": observation["motion"].flip(1)}, state + 1

    network = Prophet({})
    network.inputs, network.state_size = {"motion": (2,)}, 1
    with pytest.raises(StressFusionError, match="differs from torch"):
        export(network, tmp_path / "a.onnx", {"motion": np.eye(2, dtype=np.float32)})
    assert not any(tmp_path.iterdir())


def test_two_processes_learn_what_one_does(source, tmp_path):
    random, pixels = np.random.default_rng(0), {"shape": [2, 2, 3]}
    spec = EncoderSpec(kind="pixel_grid", settings=pixels)
    for item in source.recordings:
        features = {"pixel_grid": FeatureArrays(spec, random.normal(size=(240, 12)))}
        write_recording(
            tmp_path, item.name, item.ticks, features, item.info.spans, ALL, split=item.info.split
        )
    small = "networks.*.settings={sensors: false, hidden_size: 8, keep_probability: 1}"
    short = "training={steps: 10, batch: 5, ticks: 24, carry_state: true, learning_rate: 0.01}"
    recipe = load_recipe("hdd-cnn-conv", [small, short])
    (tmp_path / "r.yaml").write_text(yaml.safe_dump(recipe.model_dump()))
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["-m", "rosbag_tools", "train", tmp_path]
    command += ["--recipe", tmp_path / "r.yaml", "--out", tmp_path / "m", "--device", "cpu"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    run = subprocess.run(command, capture_output=True, text=True, timeout=600, env=env)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Wrote") == 1
    two = load_tensors(tmp_path / "m" / "goal.safetensors")
    one = load_tensors(
        train(recipe, [Source.load(tmp_path)], tmp_path / "one").weights_path("goal")
    )
    torch.testing.assert_close(two, one, rtol=0, atol=1e-4)


def test_weights_that_nothing_teaches_do_not_decay():
    network = torch.nn.ModuleList([torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)])
    before = [layer.weight.item() for layer in network]
    optimiser = torch.optim.AdamW(network.parameters(), 0.1, weight_decay=0.5)
    Loop(network, optimiser, lambda _: network[0](torch.ones(1)).sum(), steps=3).run()
    assert [layer.weight.item() == x for layer, x in zip(network, before, strict=True)] == [0, 1]
