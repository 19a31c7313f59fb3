"""A simulated drive written straight into a dataset, with no pixels, messages or bag.

Each drive gets a vehicle of its own: other sensors, other errors. Motion goes through the real
encoders, and a sweep's obstacles through the LiDAR encoder's clustering.
"""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from rosbag_tools.simulator.actors import ATTENTION, KINDS, Actors
from rosbag_tools.simulator.detector_errors import NoisyDetector
from rosbag_tools.simulator.drive import Drive
from rosbag_tools.simulator.lidar import Lidar
from rosbag_tools.simulator.motion_errors import Channel, measured
from rosbag_tools.simulator.record import check_sensors
from stress_fusion.encoders.base import blank
from stress_fusion.encoders.lidar import summarise
from stress_fusion.encoders.registry import DRIVING_ENCODERS, build_encoder
from stress_fusion.labels import LAYERS, UNKNOWN, Span
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS, TICK_HZ, tick_time_ns
from stress_fusion.tracking import detections
from stress_fusion.training.dataset import FeatureArrays, Recording, write_recording
from stress_fusion.training.objects import ATTENDED, CAUSE

MAX_MARKS = 10
_ODD_ONE_IN = 6
_MOTION_SHARES = {
    ("can",): 0.52,
    ("can", "imu"): 0.12,
    ("imu",): 0.2,
    ("gps",): 0.05,
    ("imu", "gps"): 0.11,
}
_MARKED_KIND = np.array([detections.KINDS.index(ATTENTION.get(kind, "obstacle")) for kind in KINDS])
_WALL = KINDS.index("wall")


def write_unrendered(drive: Drive, dataset: Path, name: str, sensors: Collection[str]) -> Recording:
    """Add a drive to a dataset, as measured by some of these sensors."""
    check_sensors(sensors)
    rng = np.random.default_rng([drive.seed, *b"unrendered"])
    ticks = np.arange(1, int(drive.duration_s * TICK_HZ) + 1)
    camera, lidar = bool({"camera", "detections"} & set(sensors)), "lidar" in sensors
    channels = _motion_channels(drive, sensors, rng, with_speed=camera or lidar)
    features = _motion(channels, ticks)
    spans, annotated, marks = list(drive.labels), ["goal", "action"], None
    if any(channel.is_coarse for channel in channels):
        # With such a yaw rate, real drives teach goals far better alone than together with ours.
        spans.append(Span(0, drive.duration_s + 1, "goal", UNKNOWN))
    if camera and lidar:
        which = rng.choice(3, p=(0.48, 0.4, 0.12))
        camera, lidar = ((True, True), (True, False), (False, True))[which]
    if camera or lidar:
        annotated += ["cause", "attention"]
        spans += drive.attention_labels()
        seen, marks = _scene(drive, ticks, camera, lidar, rng)
        features |= seen
    if camera and drive.seed % _ODD_ONE_IN < 2:
        features["camera"] = _slowed(features["camera"], 2 + drive.seed % _ODD_ONE_IN)
    return write_recording(
        dataset,
        name,
        ticks,
        features,
        [span for span in spans if span.layer in annotated],
        {layer: LAYERS[layer] for layer in annotated},
        start_ns=0,
        marks=marks,
        source="simulated, unrendered",
    )


def _motion_channels(
    drive: Drive, sensors: Collection[str], rng: np.random.Generator, with_speed: bool
) -> list[Channel]:
    if with_speed and "can" in sensors and drive.seed % 5 == 0:
        return measured(drive, ["speed"], rng)
    shares = {
        sources: share * (0.15 if with_speed and sources == ("imu",) else 1)
        for sources, share in _MOTION_SHARES.items()
        if set(sources) <= set(sensors)
    }
    if not shares:
        return []
    chances = np.divide(list(shares.values()), sum(shares.values()))
    return measured(drive, list(shares)[rng.choice(len(shares), p=chances)], rng)


def _motion(measurements: list[Channel], ticks: Array) -> dict[str, FeatureArrays]:
    channels = {item.name: item.by_tick(ticks) for item in measurements}
    by_tick = [
        dict(zip(channels, row, strict=True)) for row in zip(*channels.values(), strict=True)
    ]
    features = {}
    for name in ("can", "imu_gps"):
        encoder = build_encoder(DRIVING_ENCODERS[name])
        if channels.keys() & set(encoder.channels):
            encoded = (item.values for item in map(encoder.encode, ticks.tolist(), by_tick))
            rows = [blank(encoder.layout) if values is None else values for values in encoded]
            features[name] = FeatureArrays(DRIVING_ENCODERS[name], np.array(rows))
    return features


def _scene(
    drive: Drive, ticks: Array, camera: bool, lidar: bool, rng: np.random.Generator
) -> tuple[dict[str, FeatureArrays], Array]:
    detector, scanner = NoisyDetector(rng), Lidar(rng)
    lag_s, bushes = rng.uniform(0, 0.15), rng.uniform(0, 1)
    # A video and a logger's table have clocks of their own.
    skew_s = rng.uniform(-1, 1) if not lidar and rng.random() < 0.3 else 0.0
    rows: dict[str, list[Array]] = {"camera": [], "lidar": []}
    marks = np.full((len(ticks), MAX_MARKS, 4), np.nan, np.float32)
    for index, time_s in enumerate(
        np.clip(ticks / TICK_HZ - lag_s + skew_s, 0, drive.duration_s).tolist()
    ):
        actors = drive.actors_at(time_s)
        if camera:
            forward_mps2 = drive.forward_mps2[np.searchsorted(drive.time_s, time_s)]
            rows["camera"].append(detector.detect(actors, forward_mps2))
        if lidar:
            rows["lidar"].append(summarise(scanner.obstacles(_with_clutter(actors, bushes))))
        marked = _marks(actors)[:MAX_MARKS]
        marks[index, : len(marked)] = marked
    stamps_ns = np.array([tick_time_ns(tick) - int(lag_s * SECOND_NS) for tick in ticks.tolist()])
    return {
        name: FeatureArrays(DRIVING_ENCODERS[name], np.array(values), stamps_ns=stamps_ns)
        for name, values in rows.items()
        if values
    }, marks


def _slowed(features: FeatureArrays, ticks: int) -> FeatureArrays:
    """A small computer's detector takes two ticks for a frame; a slow camera gives one in three."""
    assert features.stamps_ns is not None
    index, late = np.arange(len(features.values)), 2 * (ticks == 2)
    return features._replace(
        values=features.values[index - late],
        stamps_ns=features.stamps_ns[index - late],
        valid=(index >= late) & (index % ticks == 0),
    )


def _with_clutter(actors: Actors, share: float) -> Actors:
    """Turn some of the posts into bushes, bins and bollards, as real pavements have them."""
    draws = (actors.id[:, None] * np.array([0.618, 0.414, 0.732, 0.236])) % 1
    swapped = (actors.kind > _WALL) & (actors.bottom_m < 0.1) & (draws[:, 3] < share)
    size_m = (0.2, 0.2, 0.7) + draws[:, :3] ** 2 * (3.0, 0.9, 1.6)
    return actors._replace(size_m=np.where(swapped[:, None], size_m, actors.size_m))


def _marks(actors: Actors) -> Array:
    """The causes first, then the others that deserve attention, each at its near side."""
    role = ATTENDED * actors.attention + CAUSE * (actors.cause >= 0)
    depth_m = abs(np.cos(actors.heading_rad)) * actors.size_m[:, 0]
    x_m = actors.x_m - np.clip(actors.x_m - 2, 0, 0.4 * depth_m)
    rows = np.column_stack([_MARKED_KIND[actors.kind], x_m, actors.y_m, role])[role > 0]
    return rows[np.argsort(-rows[:, 3], kind="stable")]
