"""Multi-object tracking in ``base_link``, with a constant-velocity Kalman filter per object."""

import math

import numpy as np

from stress_fusion.encoders.boxes import overlaps
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_S
from stress_fusion.tracking.camera_view import CameraView
from stress_fusion.tracking.detections import (
    CYCLIST,
    IS_SIGNAGE,
    OBSTACLE,
    PEDESTRIAN,
    SIGN,
    VEHICLE,
    greedy_match,
    squared_mahalanobis,
)
from stress_fusion.tracking.geometry import PlanarMotion, PredictedPath, in_path_share

TRACK = np.dtype(
    [
        ("id", "i8"),
        ("kind", "i8"),
        ("state", "f8", 4),  # x, y, and velocity over the ground along the same axes
        ("covariance", "f8", (4, 4)),
        ("z", "f8"),
        ("half_width", "f8"),
        ("size", "f8", 3),
        ("aspect", "f8"),
        ("score", "f8"),  # the detector's, smoothed over the frames in which it was found
        ("detection_rate", "f8"),  # in what share of the latest frames with it in view
        ("lidar_rate", "f8"),  # in what share of its latest detections the LiDAR had it
        ("rider_rate", "f8"),  # how often a person was seen with a bicycle
        ("colour", "f8", 3),
        ("was_red", "f8"),
        ("brightest", "f8"),  # the most evidence of any lamp so far; NaN if none could be read
        ("in_path", "f8"),  # from 0 to 1, how near the predicted path it has been, smoothed
        ("hits", "f8"),  # how many detections it has had
        ("unseen_s", "f8"),  # since its last detection; runs slower while out of view
        ("in_view", "f8"),
        ("box", "f8", 4),  # in the newest front image, or NaN
        ("box_offsets_m", "f8", 4),  # its last box, in metres around its position
        ("box_age", "f8"),  # in front images
    ]
)

# By kind: pedestrian, cyclist, vehicle, sign, traffic light, obstacle.
_FAMILY = np.array([0, 0, 1, 2, 3, 4])
COMPATIBLE_KINDS = _FAMILY[:, None] == _FAMILY
COMPATIBLE_KINDS[OBSTACLE, :SIGN] = COMPATIBLE_KINDS[:SIGN, OBSTACLE] = True
_ACCELERATION_MPS2 = np.array([[1.5, 1.2], [1.5, 1.2], [3, 1], [0, 0], [0, 0], [2.5, 1]])
_INITIAL_SPEED_STD_MPS = np.array([[3, 1.5], [4, 1.5], [5, 1.5], [0, 0], [0, 0], [3, 1.2]])
_INITIAL_STD_PER_OWN_SPEED = np.array([0, 0.3, 0.7, 0, 0, 0.5])
_MAX_UNSEEN_S = np.array([1.5, 1.5, 1.5, 4, 4, 0.9])
_CROSSING_MPS = 5.0
_BEHIND_M = np.where(IS_SIGNAGE, 16.0, 8.0)
"""Drivers roll past a stop sign, to where they can see."""
_MAX_SQUARED_MAHALANOBIS = 11.0
_MAX_BOX_AGE = 2
_NEARER, _COVERED = 0.8, 0.6
"""Things at this share of an object's distance hide it, if they cover this share of its box."""
MAX_TRACKS = 96


class Tracker:
    """The objects around the vehicle.

    A sign or light that leaves the image, as they do at the stop line, is carried on by the
    vehicle's own motion for as long as the vehicle stays near it.
    """

    def __init__(self, first_id: int = 0) -> None:
        self.tracks = np.zeros(0, TRACK)
        self.next_id = first_id

    def step(
        self,
        motion: PlanarMotion,
        path: PredictedPath,
        detections: Array,
        front: CameraView | None,
        fresh: bool,
    ) -> None:
        """Advance one tick. `fresh` says that the detections come with a new front image."""
        self._predict(motion)
        old, new = self._associate(detections)
        self._correct(old, detections[new])
        unmatched = np.delete(detections, new)
        seen = np.concatenate([old, len(self.tracks) + np.arange(len(unmatched))])
        new_tracks = self._new_tracks(unmatched, motion)
        self.tracks = np.concatenate([self.tracks, new_tracks], dtype=TRACK)
        detections = np.concatenate([detections[new], unmatched], dtype=detections.dtype)
        self._update_attributes(seen, detections)
        if front is None:
            self.tracks["box"] = np.nan
        elif fresh:
            self._update_boxes(seen, detections, front)
        self._age_and_prune(seen, motion, path, has_camera=front is not None)

    def _predict(self, motion: PlanarMotion) -> None:
        tracks = self.tracks
        turn = motion.rotation(TICK_S)
        move = np.zeros((4, 4))
        move[:2, :2], move[:2, 2:], move[2:, 2:] = turn, turn * TICK_S, turn
        state = tracks["state"] @ move.T
        state[:, :2] += motion.to_current_frame(np.zeros(2), TICK_S)
        tracks["state"] = state
        push = _ACCELERATION_MPS2[tracks["kind"]] * TICK_S
        push[:, 1] *= 1 + 1.5 * (tracks["kind"] == VEHICLE) * _waiting(motion)
        # Errors in a camera's range and in the yaw rate make still things seem to move.
        slip = 0.1 + 0.2 * abs(motion.speed_mps) * TICK_S * np.array([1, 0.4])
        slip = slip + abs(state[:, 1::-1]) * (0.004 + 0.05 * abs(motion.yaw_rate_radps))
        noise = np.concatenate([slip, push], axis=1)[:, None] ** 2 * np.eye(4)
        tracks["covariance"] = move @ tracks["covariance"] @ move.T + noise

    def _associate(self, detections: Array) -> tuple[Array, Array]:
        tracks = self.tracks
        gap = detections["position"][:, :2] - tracks["state"][:, None, :2]
        spread = tracks["covariance"][:, None, :2, :2] + detections["covariance"]
        cost = squared_mahalanobis(gap, spread)
        allowed = COMPATIBLE_KINDS[tracks["kind"][:, None], detections["kind"]]
        allowed &= cost < _MAX_SQUARED_MAHALANOBIS
        cost += np.log(spread[..., 0, 0] * spread[..., 1, 1] - spread[..., 0, 1] ** 2)
        cost += 3 * (_FAMILY[tracks["kind"][:, None]] != _FAMILY[detections["kind"]])
        width_ratio = (detections["half_width"] + 0.4) / (tracks["half_width"][:, None] + 0.4)
        cost += 6 * np.log(width_ratio) ** 2
        return greedy_match(np.where(allowed, cost, np.inf), np.inf)

    def _correct(self, index: Array, detections: Array) -> None:
        state, covariance = self.tracks["state"][index], self.tracks["covariance"][index]
        innovation_covariance = covariance[:, :2, :2] + detections["covariance"]
        gain = covariance[:, :, :2] @ np.linalg.inv(innovation_covariance)
        gap = detections["position"][:, :2] - state[:, :2]
        self.tracks["state"][index] = state + (gain @ gap[:, :, None])[:, :, 0]
        self.tracks["covariance"][index] = covariance - gain @ covariance[:, :2]

    def _new_tracks(self, detections: Array, motion: PlanarMotion) -> Array:
        new = np.zeros(len(detections), TRACK)
        kinds = new["kind"] = detections["kind"]
        new["id"] = self.next_id + np.arange(len(new))
        self.next_id += len(new)
        new["state"][:, :2] = detections["position"][:, :2]
        new["covariance"][:, :2, :2] = detections["covariance"]
        speed = _INITIAL_SPEED_STD_MPS[kinds]
        speed[:, 0] += _INITIAL_STD_PER_OWN_SPEED[kinds] * abs(motion.speed_mps)
        side_on = (kinds != PEDESTRIAN) & ~IS_SIGNAGE[kinds] & (detections["half_width"] > 1.3)
        speed[:, 1] += _CROSSING_MPS * side_on * _waiting(motion)
        new["covariance"][:, 2:, 2:] = speed[:, None] ** 2 * np.eye(2)
        new["box"], new["box_age"], new["brightest"] = np.nan, np.inf, np.nan
        return new

    def _update_attributes(self, index: Array, detections: Array) -> None:
        """Smooth each track's size, score, colour and kind with its new detection."""
        tracks = self.tracks[index]
        tracks["hits"] += 1
        by_lidar = np.isfinite(detections["size"][:, 0])
        named = detections["kind"] != OBSTACLE
        rate = np.maximum(1 / tracks["hits"], 0.4)
        _blend(tracks["half_width"], detections["half_width"], rate)
        _blend(tracks["lidar_rate"], by_lidar, rate)
        _blend(tracks["size"], detections["size"], np.where(tracks["size"][:, :1] > 0, 0.4, 1))
        rate = np.where(tracks["score"] > 0, 0.4, 1) * named
        for name in ("score", "aspect"):
            _blend(tracks[name], detections[name], rate)
        _blend(tracks["z"], detections["position"][:, 2], rate)
        _blend(tracks["colour"], detections["colour"], np.maximum(rate, 0.6)[:, None])
        lamp = np.where(np.isnan(detections["colour"]), np.nan, tracks["colour"]).max(axis=1)
        tracks["brightest"] = np.fmax(tracks["brightest"], lamp)
        cycling = detections["kind"] == CYCLIST
        _blend(tracks["rider_rate"], cycling, named * np.where(cycling, 0.3, 0.04))
        kinds = np.where(named, detections["kind"], tracks["kind"])
        riding = (tracks["rider_rate"] > 0.1) | (
            (tracks["hits"] > 4) & (tracks["lidar_rate"] > 0.7) & (abs(tracks["state"][:, 2]) > 3)
        )
        tracks["kind"] = np.where((kinds == PEDESTRIAN) & riding, CYCLIST, kinds)
        self.tracks[index] = tracks

    def _update_boxes(self, index: Array, detections: Array, front: CameraView) -> None:
        """Give each track its box: the detector's, or for a moment its last one, moved along."""
        tracks = self.tracks
        places = np.column_stack([tracks["state"][:, :2], tracks["z"]])
        (pixels, depth), inside = front.project(places), front.sees(places)
        anchor = np.tile(pixels, 2)
        scale = np.tile(front.focal, 2) / np.maximum(depth, 0.5)[:, None]
        boxed = np.isfinite(detections["box"][:, 0])
        index, boxes = index[boxed], detections["box"][boxed]
        tracks["box_age"] += 1
        tracks["box_age"][index] = 0
        tracks["box_offsets_m"][index] = (boxes - anchor[index]) / scale[index]
        carried = inside & (tracks["box_age"] <= _MAX_BOX_AGE) & (tracks["detection_rate"] > 0.5)
        moved = np.clip(anchor + tracks["box_offsets_m"] * scale, 0, np.tile(front.size, 2))
        tracks["box"] = np.where(carried[:, None], moved, np.nan)
        tracks["box"][index] = boxes
        inside &= ~_is_covered(moved, depth, index, boxes)
        inside[index] = True
        tracks["in_view"] = inside
        _blend(tracks["detection_rate"], tracks["box_age"] == 0, 0.25 * inside)

    def _age_and_prune(
        self, seen: Array, motion: PlanarMotion, path: PredictedPath, has_camera: bool
    ) -> None:
        tracks = self.tracks
        x_m, y_m = tracks["state"][:, 0], tracks["state"][:, 1]
        driven_m = abs(motion.speed_mps) * TICK_S
        fixed = IS_SIGNAGE[tracks["kind"]]
        hidden = (tracks["in_view"] == 0) & (tracks["detection_rate"] > 0.4) & has_camera
        tracks["unseen_s"] += np.where(hidden, np.where(fixed, driven_m / 8, TICK_S / 2.5), TICK_S)
        tracks["unseen_s"][seen] = 0
        red_or_amber = tracks["colour"][:, :2].max(axis=1)
        tracks["was_red"] = np.maximum(0.93 * tracks["was_red"], red_or_amber)
        in_path = in_path_share(x_m, path.offset_m(x_m, y_m)) * (x_m < 40)
        _blend(tracks["in_path"], in_path, np.where(in_path > tracks["in_path"], 0.35, 0.06))
        limit_s = np.minimum(_MAX_UNSEEN_S[tracks["kind"]], 0.7 * tracks["hits"])
        self.tracks = tracks[(tracks["unseen_s"] < limit_s) & (x_m > -_BEHIND_M[tracks["kind"]])]
        if len(self.tracks) > MAX_TRACKS:
            self.tracks = self.tracks[np.sort(by_relevance(self.tracks, path)[:MAX_TRACKS])]


def by_relevance(tracks: Array, path: PredictedPath) -> Array:
    """Row numbers: first what is near the path, and signs and lit lights, which stand beside it."""
    x_m, y_m = tracks["state"][:, :2].T
    offset_m = abs(path.offset_m(x_m, y_m))
    lit = tracks["was_red"] + tracks["colour"][:, 2] + (tracks["kind"] == SIGN)
    beside = 0.25 * offset_m + 3 - 2 * np.minimum(lit, 1)
    cost = np.where(IS_SIGNAGE[tracks["kind"]], beside, offset_m) + 0.1 * abs(x_m)
    return np.argsort(cost - 3 * tracks["detection_rate"] - 2 * tracks["in_path"], kind="stable")


def _is_covered(expected: Array, depth_m: Array, seen: Array, boxes: Array) -> Array:
    """Which tracks' expected boxes lie behind the `boxes` of nearer tracks that were `seen`."""
    with np.errstate(invalid="ignore"):  # A track that never had a box has no area.
        shares = overlaps(expected, boxes)[1]
    return (shares * (depth_m[seen] < _NEARER * depth_m[:, None])).sum(axis=1) > _COVERED


def _waiting(motion: PlanarMotion) -> float:
    """From 1 at a standstill, when vehicles cross and turn in front of us, to 0 at speed."""
    return math.exp(-abs(motion.speed_mps) / 3)


def _blend(average: Array, seen: Array, rate: Array | float) -> None:
    """One step of an exponential moving average, in place. NaN leaves it unchanged."""
    change = (seen - average) * rate
    average += np.where(np.isfinite(change), change, 0)
