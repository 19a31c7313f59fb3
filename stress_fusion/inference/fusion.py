"""The streaming fusion: features in, one scene per tick out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.road_ahead import MAP
from stress_fusion.errors import Notify, StressFusionError, log_warning
from stress_fusion.inference import pointing
from stress_fusion.inference.definitions import (
    AROUSAL,
    STYLE,
    STYLE_LAYER,
    all_layers,
    style_probabilities,
    surge_encoder,
    with_standstills,
)
from stress_fusion.inference.events import EventTracker, known_only
from stress_fusion.inference.heads import calibrated, known_labels
from stress_fusion.inference.map_causes import map_cause, with_map_cause
from stress_fusion.inference.map_hindsight import MapHindsight
from stress_fusion.inference.observer import (
    CAN_SIGNALS,
    FRONT_CAMERA,
    Observation,
    Observer,
    observation_shapes,
)
from stress_fusion.inference.surges import SurgeDetector
from stress_fusion.model import Model
from stress_fusion.rig.entries import Style
from stress_fusion.rig.findings import Findings
from stress_fusion.roads.follower import Odometry, RoadFollower
from stress_fusion.roads.graph import RoadMap
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.scene import Event, Scene
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import MAX_GAP_TICKS, SECOND_NS, tick_time_ns

_Said = tuple[dict[str, dict[str, float]], dict[str, Array]]
"""A network's known probabilities by output and label, and its graph's outputs."""


class _Observed(NamedTuple):
    tick: int
    observation: Observation
    odometry: Odometry | None
    """With a map."""


class _Network:
    """One exported network, and its recurrent state."""

    def __init__(self, model: Model, name: str, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.layers = model.manifest.networks[name].layers
        self._graph = Graph(model.graph_path(name), Runtime(precision="fp32"))
        self.inputs = [name for name in self._graph.inputs if name != "state"]
        for item in self.inputs:
            if self._graph.inputs[item][2:] != shapes.get(item):
                raise StressFusionError(
                    f"{model.graph_path(name)} reads '{item}' in a shape that the manifest's "
                    "encoders do not give. Restore the folder as `stress-fusion train` wrote it."
                )
        self._known: dict[frozenset[str], dict[str, Array]] = {}
        self.reset()

    def reset(self) -> None:
        self._state = np.zeros(self._graph.inputs["state"], np.float32)

    def step(self, observation: Observation) -> _Said:
        known = self._known_with(observation.present)
        if not known:
            self.reset()
            return {}, {}
        inputs = {name: observation.arrays[name][None, None] for name in self.inputs}
        outputs = self._graph.run({**inputs, "state": self._state})
        self._state = outputs.pop("next_state")
        if not math.isfinite(self._state.sum()):
            self.reset()
            return {}, {}
        outputs = {name: value[0, 0] for name, value in outputs.items()}
        told = {}
        for layer, labels in known.items():
            spec = self.layers[layer]
            for name in spec.outputs(layer):
                values = calibrated(outputs[name], layer, spec, labels)
                values = with_standstills(values, spec, observation.kinematics)
                told[name] = known_only(spec, values.tolist())
        return {layer: values for layer, values in told.items() if values}, outputs

    def _known_with(self, present: frozenset[str]) -> dict[str, Array]:
        if present not in self._known:
            known = {layer: known_labels(spec, present) for layer, spec in self.layers.items()}
            self._known[present] = {layer: mask for layer, mask in known.items() if mask.any()}
        return self._known[present]


class Fusion:
    """Runs a model's networks over whichever features arrive, and finds the events."""

    def __init__(
        self,
        model: Model,
        findings: Findings | None = None,
        style: Style | None = None,
        map_file: Path | None = None,
        notify: Notify = log_warning,
    ) -> None:
        self.style = style or Style()
        self._layers = all_layers(model.manifest, with_map=bool(map_file))
        self._own_layers = model.manifest.layers
        self._reads_map = MAP in model.manifest.encoders
        self._follower = RoadFollower(RoadMap(map_file), notify) if map_file else None
        shapes = observation_shapes(model.manifest.encoders)
        self._networks = [_Network(model, name, shapes) for name in model.manifest.networks]
        wanted = {name for network in self._networks for name in network.inputs}
        self._observer = Observer(model.manifest.encoders, wanted, findings, self._follower)
        self._start_events()
        self._surge_encoder, self._surges = surge_encoder(model.manifest), SurgeDetector()
        self._tick: int | None = None

    def step(self, tick: int, features: Mapping[str, Feature]) -> Scene:
        """Fuse one tick. A jump back or a long gap ends the drive, and starts a new one."""
        return self.steps([(tick, features)])[0]

    def steps(self, ticks: Iterable[tuple[int, Mapping[str, Feature]]]) -> list[Scene]:
        """The same for many. A stage at a time keeps each in the processor's caches."""
        scenes: list[Scene] = []
        observed: list[_Observed] = []
        cut_off: tuple[Event, ...] = ()
        for tick, features in ticks:
            if self._tick is not None and not 0 < tick - self._tick <= MAX_GAP_TICKS:
                scenes += self._scenes(observed, cut_off)
                observed, cut_off = [], self.finish()
            self._tick, observation = tick, self._observer.step(tick, features)
            odometry = self._follower.odometry if self._follower else None
            observed.append(_Observed(tick, observation, odometry))
        return scenes + self._scenes(observed, cut_off)

    def _scenes(self, observed: Sequence[_Observed], cut_off: tuple[Event, ...]) -> list[Scene]:
        """The first also ends the events that a jump `cut_off`."""
        said = [[network.step(x.observation) for network in self._networks] for x in observed]
        return list(map(self._scene, observed, said, chain([cut_off], repeat(()))))

    def _scene(self, seen: _Observed, said: Sequence[_Said], cut_off: tuple[Event, ...]) -> Scene:
        (tick, observation, odometry), time_ns = seen, tick_time_ns(seen.tick)
        probabilities: dict[str, dict[str, float]] = {}
        outputs: dict[str, Array] = {}
        for told, raw in said:
            probabilities |= told
            outputs |= raw
        if self._layers[STYLE] is STYLE_LAYER and "speed" in observation.present:
            values = style_probabilities(observation.kinematics, self.style)
            probabilities[STYLE] = known_only(STYLE_LAYER, values.tolist())
        body = observation.features.get(self._surge_encoder or "")
        if (intensity := self._surges.step(tick, body.values if body else None)) >= 0:
            probabilities[AROUSAL] = {"surge": intensity}

        causes = (
            pointing.causes(observation, outputs, self._own_layers) if "cause" in outputs else {}
        )
        if odometry and (unseen := self._add_map(probabilities, observation, odometry)):
            causes.pop(unseen, None)
        attention = pointing.attention(observation, outputs) if "attention" in probabilities else ()
        objects = {("cause", label): item for label, item in causes.items()}
        objects |= {("attention", item.kind): item for item in reversed(attention)}
        image = observation.features.get(FRONT_CAMERA)
        image_stamp_ns = image.stamp_ns if image else None
        datings = self._surges.datings(tick)
        changes = self._events.step(tick, probabilities, objects, image_stamp_ns, datings)
        probabilities = {name: x for name, x in probabilities.items() if name in self._layers}
        active = {layer: self._events.active(layer) for layer in probabilities}
        return Scene(
            tick=tick,
            time_ns=time_ns,
            motion=observation.motion,
            probabilities=probabilities,
            active=active,
            started=tuple(changes.started),
            ended=(*cut_off, *changes.ended),
            cause_object=causes.get(active["cause"][0]) if active.get("cause") else None,
            attention=attention,
            ages_s={
                name: (time_ns - feature.stamp_ns) / SECOND_NS
                for name, feature in observation.features.items()
            },
            image_stamp_ns=image_stamp_ns,
            image_frame_id=image.frame_id if image else "",
            can_signals=observation.present.intersection(CAN_SIGNALS),
        )

    def finish(self) -> tuple[Event, ...]:
        """End the drive and forget it. Gives the events that were still running."""
        running = tuple(self._events.finish())
        self._start_events()
        self._surges = SurgeDetector()
        self._observer.reset()
        self._tick = None
        for network in self._networks:
            network.reset()
        return running

    def _start_events(self) -> None:
        self._map_hindsight = MapHindsight(self._reads_map)
        self._events = EventTracker(self._layers, self._map_hindsight if self._follower else None)

    def _add_map(
        self, told: dict[str, dict[str, float]], observation: Observation, odometry: Odometry
    ) -> str | None:
        """Add what the map tells to the probabilities, and give the cause that is the map's."""
        match, speed_mps = observation.match, observation.motion.speed_mps
        if goals := self._map_hindsight.now(told.get("goal", {}), match, odometry):
            told["goal"] = dict(goals)
        if not match or "stop" not in told.get("action", {}):
            return None
        seen = told.get("cause", {})
        cause = map_cause(seen, match, speed_mps)
        if causes := with_map_cause(seen, cause, match, told["action"]["stop"]):
            told["cause"] = causes
        return cause
