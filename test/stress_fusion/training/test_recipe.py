import pytest
import torch

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import StressFusionError
from stress_fusion.model.manifest import LabelSpec, LayerSpec, NetworkSpec
from stress_fusion.networks.registry import build_network
from stress_fusion.training.recipe import load_recipe, recipe_names


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_that_ships_is_valid(name):
    assert load_recipe(name).description


@pytest.mark.parametrize(
    ("name", "width"),
    [("sensors", 20), ("cnn-pool", 1536), ("cnn-conv", 1280), ("cnn-sensors", 1300)],
)
def test_the_papers_recipes_have_the_published_sizes(name, width):
    recipe = load_recipe(f"hdd-{name}")
    training = recipe.training
    assert (training.batch, training.ticks, training.carry_state) == (40, 90, True)
    assert training.focal_gamma > 0
    assert {key: list(item.layers) for key, item in recipe.networks.items()} == {
        "goal": ["goal"],
        "cause": ["cause"],
    }
    layers = {"goal": LayerSpec(labels={"merge": LabelSpec(needs=[])})}
    spec = NetworkSpec(architecture="hdd", settings=recipe.networks["goal"].settings, layers=layers)
    with torch.device("meta"):
        network = build_network(spec, recipe.encoders)
    assert (network.lstm.input_size, network.lstm.hidden_size) == (width, 2000)
    assert network.dropout.p == pytest.approx(0.1)
    assert network.inputs.keys() == recipe.encoders.keys()


def test_a_file_extends_a_recipe_and_overrides_come_last(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("extends: hdd-sensors\nnetworks: {cause: null}\ntraining: {steps: 7, batch: 3}")
    recipe = load_recipe(path, ["training.batch=5", "networks.*.settings.hidden_size=8"])
    assert (recipe.training.steps, recipe.training.batch, recipe.training.ticks) == (7, 5, 90)
    assert [item.settings["hidden_size"] for item in recipe.networks.values()] == [8]
    assert load_recipe(path, ["training.learning_rate=1e-4"]).training.learning_rate == 1e-4


def test_the_driving_encoders_can_be_changed_one_by_one(tmp_path):
    assert load_recipe("driving").encoders == DRIVING_ENCODERS
    (tmp_path / "mine.yaml").write_text("extends: driving\nencoders: {lidar: null}")
    recipe = load_recipe(tmp_path / "mine.yaml", ["encoders.camera.settings.camera=left"])
    assert recipe.encoders.keys() == DRIVING_ENCODERS.keys() - {"lidar"}
    assert (
        recipe.encoders["camera"] == DRIVING_ENCODERS["camera_left"] != DRIVING_ENCODERS["camera"]
    )


def test_an_override_of_one_network_leaves_the_other():
    recipe = load_recipe("hdd-cnn-sensors", ["networks.goal.settings.hidden_size=8"])
    assert recipe.networks["cause"].settings["hidden_size"] == 2000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training: {stpes: 3}", "training.stpes: there is no such setting"),
        ("training: {steps: 0}", "training.steps"),
        ("training: {ticks: 9, warm_up: 9}", "leaves none"),
        ("training: {", "not valid YAML"),
        ("", "holds no settings"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: nothing", "no recipe 'nothing'"),
        ("networks: {../up: {}}", "networks"),
    ],
)
def test_a_wrong_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(StressFusionError, match=message):
        load_recipe(tmp_path / "mine.yaml")
