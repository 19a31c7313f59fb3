"""From the encoders' features to what the networks read, in the vehicle and in training."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stress_fusion.ego_motion.estimator import MotionEstimator
from stress_fusion.ego_motion.kinematics import KinematicsEstimator
from stress_fusion.ego_motion.token import MOTION, MOTION_CONTEXT, ContextTokenizer, MotionTokenizer
from stress_fusion.encoders.base import Feature, fields
from stress_fusion.encoders.can import SIGNALS
from stress_fusion.encoders.layouts import CAMERA, LIDAR
from stress_fusion.encoders.perception import LIGHT_STATE, OBJECTS_3D
from stress_fusion.encoders.registry import DRIVING_ENCODERS, build_encoder
from stress_fusion.encoders.road_ahead import MAP
from stress_fusion.model.manifest import (
    PERCEPTION,
    PERCEPTION_ENCODERS,
    TRAFFIC_LIGHTS,
    EncoderSpec,
)
from stress_fusion.rig.findings import Findings
from stress_fusion.roads.ahead import road_ahead
from stress_fusion.roads.follower import Match, RoadFollower
from stress_fusion.scene import Motion, motion_signals
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import MAX_AGE_TICKS, SECOND_NS, TICK_S, tick_time_ns
from stress_fusion.tracking import detections, perception, tokens
from stress_fusion.tracking.camera_view import CameraView
from stress_fusion.tracking.geometry import PlanarMotion, PredictedPath
from stress_fusion.tracking.tracker import Tracker

FRONT_CAMERA = "camera"
CAN_SIGNALS = {f"can.{name}": column for column, name in enumerate(SIGNALS)}
"""Single signals that a label can need, if its network reads the CAN encoder's own values."""
_CAMERAS = {FRONT_CAMERA: "front", "camera_left": "left", "camera_right": "right"}
_SEEING = (*_CAMERAS, *PERCEPTION_ENCODERS)
_ABSURD = 1e9
"""No length, speed or pressure comes near this. A feature with such a value is passed over."""
_DERIVED_SHAPES: dict[str, tuple[int, ...]] = {
    "motion": (len(MOTION),),
    "motion_context": (len(MOTION_CONTEXT),),
    "objects": (tokens.MAX_OBJECTS, len(tokens.OBJECT)),
    "space": (len(tokens.SPACE),),
}


def feature_sizes(encoders: Mapping[str, EncoderSpec]) -> dict[str, int]:
    """How many numbers each encoder gives."""
    return {name: build_encoder(spec).layout.itemsize // 4 for name, spec in encoders.items()}


def observation_shapes(encoders: Mapping[str, EncoderSpec]) -> dict[str, tuple[int, ...]]:
    """The shape at one tick of everything that a network could read."""
    shapes = dict(_DERIVED_SHAPES)
    for name, size in feature_sizes(encoders).items():
        shapes[name] = shapes[f"{name}_known"] = (size,)
    return shapes


@dataclass(frozen=True)
class Observation:
    """One tick, as the networks see it."""

    arrays: dict[str, Array]
    """Finite float32: the motion, objects and space, and each encoder's own values."""
    present: frozenset[str]
    """The encoders with a fresh feature, and the known `MOTION_SIGNALS` and `CAN_SIGNALS`."""
    motion: Motion
    kinematics: Array
    """The values of `Kinematics`."""
    tracks: Array
    """The track behind each used row of ``objects``."""
    features: Mapping[str, Feature]
    """The features that it was made from."""
    match: Match | None = None
    """The place on the map, if that is known."""


class Observer:
    """Keeps each encoder's newest feature, and works out the `wanted` arrays from them."""

    def __init__(
        self,
        encoders: Mapping[str, EncoderSpec],
        wanted: Collection[str],
        findings: Findings | None = None,
        follower: RoadFollower | None = None,
    ) -> None:
        self._follower = follower
        self._findings = findings
        self._sizes = feature_sizes(encoders)
        self._raw = [name for name in encoders if {name, f"{name}_known"} & set(wanted)]
        self._tracking = bool({"objects", "space"} & set(wanted))
        self._wanted = tuple(wanted)
        self.tracker = Tracker()
        self.reset()

    def reset(self) -> None:
        """Forget the drive. Tracks go on counting, so that no number is used twice."""
        self._held: dict[str, Feature] = {}
        self._motion = MotionEstimator(self._findings)
        self._tokenizer = MotionTokenizer()
        self._context = ContextTokenizer()
        self._kinematics = KinematicsEstimator()
        self._path = PredictedPath()
        if self._follower:
            self._follower.reset()
        self._light = perception.GoverningLight()
        self._signage: set[str] = set()
        self.tracker = Tracker(self.tracker.next_id)

    def step(self, tick: int, features: Mapping[str, Feature]) -> Observation:
        """Observe one tick, given the features that came since the last."""
        new = {name for name, feature in features.items() if self._is_news(name, feature, tick)}
        self._held.update({name: features[name] for name in new})
        held = {n: item for n, item in self._held.items() if tick - item.tick <= MAX_AGE_TICKS}
        motion = self._motion.step(tick, held)
        arrays = {"motion": self._tokenizer.token(motion)}
        _, yaw_rate, _, yaw_rate_known, *rough = arrays["motion"][:6].tolist()
        arrays["motion_context"] = self._context.token(motion, yaw_rate)
        kinematics = self._kinematics.step(
            motion, yaw_rate if yaw_rate_known else np.nan, any(rough)
        )
        match = self._follower.step(tick, motion, yaw_rate) if self._follower else None
        if match:
            ahead = np.array(road_ahead(match), np.float32) if MAP in self._raw else None
            held[MAP] = Feature(tick, tick_time_ns(tick), ahead)
        present = {*held, *motion_signals(motion, bool(yaw_rate_known))}
        tracks = self.tracker.tracks
        if self._tracking:
            speed = _speed_to_track_by(motion)
            arrays["space"] = self._track(tick, PlanarMotion(speed, yaw_rate), held, new)
            tracks, arrays["objects"] = self._tokens(held, speed)
            present |= self._signage if PERCEPTION in held else set()
        for name in self._raw:
            values = held[name].values if name in held else None
            if values is None:
                values = np.full(self._sizes[name], np.nan, np.float32)
            known = np.isfinite(values)
            arrays[name] = np.where(known, values, 0).astype(np.float32)
            arrays[f"{name}_known"] = known.astype(np.float32)
            if name == "can":
                present.update(signal for signal, column in CAN_SIGNALS.items() if known[column])
        wanted = {name: arrays[name] for name in self._wanted}
        return Observation(
            wanted, frozenset(present), motion, np.array(kinematics), tracks, held, match
        )

    def _is_news(self, name: str, feature: Feature, tick: int) -> bool:
        return (
            feature.values is not None
            and feature.values.shape == (self._sizes.get(name),)
            and tick - MAX_AGE_TICKS <= feature.tick <= tick
            and (name not in self._held or feature.tick > self._held[name].tick)
            and not (name in DRIVING_ENCODERS and (abs(feature.values) > _ABSURD).any())
        )

    def _tokens(self, held: Mapping[str, Feature], speed_mps: float) -> tuple[Array, Array]:
        """The tracks that matter most, as they are reported, and their tokens."""
        light = _read(held, TRAFFIC_LIGHTS, LIGHT_STATE)
        tracks, values = tokens.object_tokens(
            self._light.among(self.tracker, light, speed_mps), self._path
        )
        if PERCEPTION in held and FRONT_CAMERA not in held:
            tracks["box"] = np.nan
        return tracks if light is None else self._light.unplaced(tracks), values

    def _track(
        self, tick: int, travel: PlanarMotion, held: Mapping[str, Feature], new: Collection[str]
    ) -> Array:
        """Bring the path and the tracks up to this tick, and tell the free space."""
        lidar = _read(held, "lidar", LIDAR)
        if lidar is None and not len(self.tracker.tracks) and held.keys().isdisjoint(_SEEING):
            return tokens.space_token(self._path, None, camera=False)
        self._path.advance(travel, TICK_S)

        def now(name: str, found: Array) -> Array:
            age_s = min(max((tick_time_ns(tick) - held[name].stamp_ns) / SECOND_NS, 0), 2)
            found["position"][:, :2] = travel.to_current_frame(found["position"][:, :2], age_s)
            return found

        ground_z_m = None if lidar is None else float(np.nan_to_num(lidar["ground"][2]))
        front = None
        seen = [detections.blank_detections()]
        for name, role in _CAMERAS.items():
            camera = _read(held, name, CAMERA)
            if camera is None or not (camera["size"] > 0).all():
                continue
            view = CameraView(camera, ground_z_m, role)
            if name == FRONT_CAMERA:
                front = view
            if name in new:
                seen.append(now(name, detections.from_boxes(camera, view)))
                if view is not front:
                    seen[-1] = detections.outside_front_image(seen[-1], front)
        found = np.concatenate(seen, dtype=detections.DETECTION)
        grid = None if lidar is None else lidar["grid"]
        if PERCEPTION in held:
            objects = perception.relevant_objects(_read(held, PERCEPTION, OBJECTS_3D))
            self._signage |= perception.signage_among(objects)
            grid = perception.occupancy(objects) if grid is None else grid
            objects = objects if PERCEPTION in new else objects[:0]
            view = front or perception.VIRTUAL_VIEW
            given = now(PERCEPTION, perception.from_objects(objects, view))
            found = detections.fuse_with_clusters(found, given) if len(found) else given
            is_fresh = (FRONT_CAMERA if front else PERCEPTION) in new
            self.tracker.step(travel, self._path, found, view, is_fresh)
            perception.seed_velocities(self.tracker, given, objects)
            return tokens.space_token(self._path, grid, camera=True)
        if "lidar" in new:
            clusters = now("lidar", detections.from_clusters(lidar))
            found = detections.fuse_with_clusters(found, clusters)
        self.tracker.step(travel, self._path, found, front, FRONT_CAMERA in new)
        return tokens.space_token(self._path, grid, camera=bool(front) or TRAFFIC_LIGHTS in held)


def _speed_to_track_by(motion: Motion) -> float:
    speed_mps = motion.any_speed_mps
    return max(-100.0, min(speed_mps, 100.0)) if math.isfinite(speed_mps) else 0.0


def _read(features: Mapping[str, Feature], name: str, layout: np.dtype[Any]) -> Any:
    values = features[name].values if name in features else None
    return None if values is None else fields(np.ascontiguousarray(values, np.float32), layout)
