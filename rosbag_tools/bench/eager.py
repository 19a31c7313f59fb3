"""The baseline: the same pipeline, one frame after another, with every network in eager PyTorch."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rosbag_tools.bags import Bag, rig_for
from rosbag_tools.results.events import row_of
from stress_fusion.encoders.keyframes import Keyframes
from stress_fusion.labels import LAYERS, Span
from stress_fusion.model import Model
from stress_fusion.model.backbones import Export
from stress_fusion.model.manifest import LabelSpec, LayerSpec, Manifest, NetworkSpec
from stress_fusion.networks.backbone_export import fetch
from stress_fusion.networks.backbones import load_backbone
from stress_fusion.networks.base import StreamingNetwork
from stress_fusion.networks.registry import build_network
from stress_fusion.pipeline import Pipeline
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.scene import Scene
from stress_fusion.sensors.samples import Array
from stress_fusion.training.export import export
from stress_fusion.training.recipe import load_recipe
from stress_fusion.training.weights import load_network, save_tensors

PAPER_RECIPE = "hdd-cnn-sensors"


class _Backbone:
    def __init__(self, exported: Export, device: str) -> None:
        self.inputs: dict[str, tuple[int, ...]] = {}
        self._module = load_backbone(exported.task, fetch(exported.source)).to(device)
        self._device = device

    @torch.inference_mode()
    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        outputs = self._module(torch.tensor(inputs["rgb"], device=self._device))
        return {
            name: x.cpu().numpy() for name, x in zip(self._module.outputs, outputs, strict=True)
        }


class _Network:
    def __init__(self, network: StreamingNetwork) -> None:
        self.inputs = {name: (1, 1, *shape) for name, shape in network.inputs.items()}
        self.inputs["state"] = (1, network.state_size)
        self._network = network

    @torch.inference_mode()
    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        tensors = {name: torch.tensor(array) for name, array in inputs.items()}
        state = tensors.pop("state")
        outputs, state = self._network(tensors, state)
        return {name: x.numpy() for name, x in {**outputs, "next_state": state}.items()}


def use_torch(model: Model, exports: list[Export], runtime: Runtime) -> None:
    """From now on, this process runs the model's networks and these backbones in torch.

    The detector then sees the whole of every tick's frame.
    """
    torch.set_num_threads(runtime.threads)
    device = "cpu" if runtime.device == "cpu" else "cuda"
    modules: dict[Path, Any] = {item.graph_path: _Backbone(item, device) for item in exports}
    for name in model.manifest.networks:
        modules[model.graph_path(name)] = _Network(load_network(model, name))

    def open_in_torch(graph: Any, path: Path, _runtime: Runtime, **_: bool) -> None:
        graph.inputs, graph.run = modules[path].inputs, modules[path].run

    def detect_in_each(_keyframes: Any, _tick: int, _shot: Any, detect: Any) -> Any:
        return detect((0.0, 1.0))

    Graph.__init__ = open_in_torch  # type: ignore[assignment]
    Keyframes.step = detect_in_each  # type: ignore[assignment]


def frame_by_frame(path: Path, model: Model, runtime: Runtime) -> tuple[list[Span], Array]:
    """A bag's events, and its probabilities by tick and label."""
    with Bag(path) as bag:
        pipeline = Pipeline(rig_for(bag, None), model, runtime, start_ns=bag.start_ns)
        scenes = [*chain(*pipeline.play(bag.messages(pipeline.topics), bag.end_ns))]
        _, running = pipeline.finish()
        events = [*(event for scene in scenes for event in scene.ended), *running]
        spans = [row_of(event, bag.start_ns, bag.end_ns).span for event in events]
    return spans, np.array([_probabilities(scene, model) for scene in scenes])


def _probabilities(scene: Scene, model: Model) -> list[float]:
    return [
        scene.probabilities.get(layer, {}).get(label, np.nan)
        for layer, spec in model.manifest.layers.items()
        for label in spec.labels
    ]


def write_paper_model(folder: Path) -> Model:
    """The HDD paper's CNN+Sensors at full size. It is untrained, which takes just as long."""
    recipe = load_recipe(PAPER_RECIPE)
    label = LabelSpec(needs=[["pixel_grid"]])
    networks = {
        name: NetworkSpec(
            architecture=item.architecture or "",
            settings=item.settings,
            layers={
                layer: LayerSpec(labels=dict.fromkeys(LAYERS[layer], label))
                for layer in item.layers
            },
        )
        for name, item in recipe.networks.items()
    }
    model = Model(folder, Manifest(encoders=recipe.encoders, networks=networks))
    folder.mkdir()
    model.write_manifest()
    torch.manual_seed(0)
    for name, spec in networks.items():
        network = build_network(spec, recipe.encoders)
        save_tensors(network.state_dict(), model.weights_path(name))
        ticks = {key: np.ones((2, *shape), np.float32) for key, shape in network.inputs.items()}
        export(network, model.graph_path(name), ticks)
    return model
