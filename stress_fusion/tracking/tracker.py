"""Following objects from tick to tick, with one Kalman filter each, in ``base_link``."""

import numpy as np

from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_S
from stress_fusion.tracking.camera_view import CameraView
from stress_fusion.tracking.detections import (
    CYCLIST,
    OBSTACLE,
    PEDESTRIAN,
    SIGN,
    best_pairs,
    mahalanobis,
)
from stress_fusion.tracking.geometry import Path, Travel

TRACK = np.dtype(
    [
        ("id", "i8"),
        ("kind", "i8"),
        ("state", "f8", 4),  # x, y, and velocity over the ground along the same axes
        ("covariance", "f8", (4, 4)),
        ("z", "f8"),
        ("half_width", "f8"),
        ("shape", "f8", 3),
        ("aspect", "f8"),
        ("score", "f8"),  # the detector's, smoothed over the frames in which it was found
        ("found", "f8"),  # in what share of the latest frames with it in view
        ("ranged", "f8"),  # in what share of its latest sightings the LiDAR had it
        ("ridden", "f8"),  # how often a person was seen with a bicycle
        ("colour", "f8", 3),
        ("was_red", "f8"),
        ("in_path", "f8"),  # how squarely it lately stood in the way
        ("sightings", "f8"),
        ("doubt", "f8"),  # grows while it goes unseen, in seconds
        ("in_view", "f8"),
        ("box", "f8", 4),  # in the newest front image, or NaN
        ("outline", "f8", 4),  # its last box, in metres around its place
        ("box_age", "f8"),  # in front images
    ]
)

# By kind: pedestrian, cyclist, vehicle, sign, traffic light, obstacle.
_FAMILY = np.array([0, 0, 1, 2, 3, 4])
MAY_BE = _FAMILY[:, None] == _FAMILY
MAY_BE[OBSTACLE, :SIGN] = MAY_BE[:SIGN, OBSTACLE] = True
_ACCELERATION_MPS2 = np.array([[1.5, 1.2], [1.5, 1.2], [3, 1], [0, 0], [0, 0], [2.5, 1]])
_FIRST_SPEED_MPS = np.array([[3, 1.5], [4, 1.5], [5, 1.5], [0, 0], [0, 0], [3, 1.2]])
_KEEPS_PACE = np.array([0, 0.3, 0.7, 0, 0, 0.5])
_MAX_DOUBT_S = np.array([1.5, 1.5, 1.5, 4, 4, 0.9])
_GATE = 11.0
_MAX_BOX_AGE = 2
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
        self, travel: Travel, path: Path, sightings: Array, front: CameraView | None, fresh: bool
    ) -> None:
        """Advance one tick. `fresh` says that the sightings come with a new front image."""
        self._predict(travel)
        old, new = self._associate(sightings)
        self._correct(old, sightings[new])
        unmatched = np.delete(sightings, new)
        seen = np.concatenate([old, len(self.tracks) + np.arange(len(unmatched))])
        self.tracks = np.concatenate([self.tracks, self._born(unmatched, travel)], dtype=TRACK)
        sightings = np.concatenate([sightings[new], unmatched], dtype=sightings.dtype)
        self._describe(seen, sightings)
        if front is None:
            self.tracks["box"] = np.nan
        elif fresh:
            self._frame(seen, sightings, front)
        self._age(seen, travel, path, watched=front is not None)

    def _predict(self, travel: Travel) -> None:
        tracks = self.tracks
        turn = travel.rotation(TICK_S)
        move = np.zeros((4, 4))
        move[:2, :2], move[:2, 2:], move[2:, 2:] = turn, turn * TICK_S, turn
        state = tracks["state"] @ move.T
        state[:, :2] += travel.carry(np.zeros(2), TICK_S)
        tracks["state"] = state
        push = _ACCELERATION_MPS2[tracks["kind"]] * TICK_S
        # Errors in a camera's range and in the yaw rate make still things seem to move.
        slip = 0.1 + 0.2 * abs(travel.speed_mps) * TICK_S * np.array([1, 0.4])
        slip = slip + abs(state[:, 1::-1]) * (0.004 + 0.05 * abs(travel.yaw_rate_radps))
        noise = np.concatenate([slip, push], axis=1)[:, None] ** 2 * np.eye(4)
        tracks["covariance"] = move @ tracks["covariance"] @ move.T + noise

    def _associate(self, sightings: Array) -> tuple[Array, Array]:
        tracks = self.tracks
        gap = sightings["place"][:, :2] - tracks["state"][:, None, :2]
        spread = tracks["covariance"][:, None, :2, :2] + sightings["noise"]
        cost = mahalanobis(gap, spread)
        allowed = (cost < _GATE) & MAY_BE[tracks["kind"][:, None], sightings["kind"]]
        cost += np.log(spread[..., 0, 0] * spread[..., 1, 1] - spread[..., 0, 1] ** 2)
        cost += 3 * (_FAMILY[tracks["kind"][:, None]] != _FAMILY[sightings["kind"]])
        cost += (
            np.log((sightings["half_width"] + 0.4) / (tracks["half_width"][:, None] + 0.4)) ** 2 * 6
        )
        return best_pairs(np.where(allowed, cost, np.inf), np.inf)

    def _correct(self, index: Array, sightings: Array) -> None:
        state, covariance = self.tracks["state"][index], self.tracks["covariance"][index]
        gain = covariance[:, :, :2] @ np.linalg.inv(covariance[:, :2, :2] + sightings["noise"])
        gap = sightings["place"][:, :2] - state[:, :2]
        self.tracks["state"][index] = state + (gain @ gap[:, :, None])[:, :, 0]
        self.tracks["covariance"][index] = covariance - gain @ covariance[:, :2]

    def _born(self, sightings: Array, travel: Travel) -> Array:
        born = np.zeros(len(sightings), TRACK)
        kinds = born["kind"] = sightings["kind"]
        born["id"] = self.next_id + np.arange(len(born))
        self.next_id += len(born)
        born["state"][:, :2] = sightings["place"][:, :2]
        born["covariance"][:, :2, :2] = sightings["noise"]
        speed = _FIRST_SPEED_MPS[kinds]
        speed[:, 0] += _KEEPS_PACE[kinds] * abs(travel.speed_mps)
        born["covariance"][:, 2:, 2:] = speed[:, None] ** 2 * np.eye(2)
        born["box"], born["box_age"] = np.nan, np.inf
        return born

    def _describe(self, index: Array, sightings: Array) -> None:
        """Blend what was seen of each object into what is remembered."""
        tracks = self.tracks[index]
        tracks["sightings"] += 1
        ranged = np.isfinite(sightings["shape"][:, 0])
        named = sightings["kind"] != OBSTACLE
        rate = np.maximum(1 / tracks["sightings"], 0.4)
        _blend(tracks["half_width"], sightings["half_width"], rate)
        _blend(tracks["ranged"], ranged, rate)
        _blend(tracks["shape"], sightings["shape"], np.where(tracks["shape"][:, :1] > 0, 0.4, 1))
        rate = np.where(tracks["score"] > 0, 0.4, 1) * named
        for name in ("score", "aspect"):
            _blend(tracks[name], sightings[name], rate)
        _blend(tracks["z"], sightings["place"][:, 2], rate)
        _blend(tracks["colour"], sightings["colour"], np.maximum(rate, 0.6)[:, None])
        cycling = sightings["kind"] == CYCLIST
        _blend(tracks["ridden"], cycling, named * np.where(cycling, 0.3, 0.04))
        kinds = np.where(named, sightings["kind"], tracks["kind"])
        riding = (tracks["ridden"] > 0.1) | (
            (tracks["sightings"] > 4) & (tracks["ranged"] > 0.7) & (abs(tracks["state"][:, 2]) > 3)
        )
        tracks["kind"] = np.where((kinds == PEDESTRIAN) & riding, CYCLIST, kinds)
        self.tracks[index] = tracks

    def _frame(self, index: Array, sightings: Array, front: CameraView) -> None:
        """Give each track its box: the detector's, or for a moment its last one, moved along."""
        tracks = self.tracks
        places = np.column_stack([tracks["state"][:, :2], tracks["z"]])
        (pixels, depth), inside = front.project(places), front.sees(places)
        anchor = np.tile(pixels, 2)
        scale = np.tile(front.focal, 2) / np.maximum(depth, 0.5)[:, None]
        boxed = np.isfinite(sightings["box"][:, 0])
        index, boxes = index[boxed], sightings["box"][boxed]
        tracks["box_age"] += 1
        tracks["box_age"][index] = 0
        tracks["outline"][index] = (boxes - anchor[index]) / scale[index]
        carried = inside & (tracks["box_age"] <= _MAX_BOX_AGE) & (tracks["found"] > 0.5)
        moved = np.clip(anchor + tracks["outline"] * scale, 0, np.tile(front.size, 2))
        tracks["box"] = np.where(carried[:, None], moved, np.nan)
        tracks["box"][index] = boxes
        inside[index] = True
        tracks["in_view"] = inside
        _blend(tracks["found"], tracks["box_age"] == 0, 0.25 * inside)

    def _age(self, seen: Array, travel: Travel, path: Path, watched: bool) -> None:
        tracks = self.tracks
        x_m, y_m = tracks["state"][:, 0], tracks["state"][:, 1]
        driven_m = abs(travel.speed_mps) * TICK_S
        fixed = (tracks["kind"] >= SIGN) & (tracks["kind"] != OBSTACLE)
        hidden = (tracks["in_view"] == 0) & (tracks["found"] > 0.4) & watched
        tracks["doubt"] += np.where(hidden, np.where(fixed, driven_m / 8, TICK_S / 2.5), TICK_S)
        tracks["doubt"][seen] = 0
        tracks["was_red"] = np.maximum(
            0.93 * tracks["was_red"], tracks["colour"][:, :2].max(axis=1)
        )
        in_path = np.exp(-((path.offset_m(x_m, y_m) / 1.6) ** 2)) * (x_m > 0) * (x_m < 40)
        _blend(tracks["in_path"], in_path, np.where(in_path > tracks["in_path"], 0.35, 0.06))
        limit_s = np.minimum(_MAX_DOUBT_S[tracks["kind"]], 0.7 * tracks["sightings"])
        self.tracks = tracks[(tracks["doubt"] < limit_s) & (x_m > -8)][:MAX_TRACKS]


def _blend(memory: Array, seen: Array, rate: Array | float) -> None:
    """Move a memory towards what was seen, in place, except where that is NaN."""
    change = (seen - memory) * rate
    memory += np.where(np.isfinite(change), change, 0)
