"""A simulated drive as a bag, with its labels and the true boxes of the objects that matter."""

import heapq
from collections.abc import Callable, Collection, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rosbag_tools.bags import BagWriter
from rosbag_tools.bags.sensor_messages import transforms
from rosbag_tools.labels.writer import write_labels_csv
from rosbag_tools.simulator import streams
from rosbag_tools.simulator.actors import ATTENTION, KINDS
from rosbag_tools.simulator.camera import Camera
from rosbag_tools.simulator.drive import Drive
from rosbag_tools.simulator.lidar import Lidar
from rosbag_tools.tables.writer import write_table
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import LAYERS
from stress_fusion.sensors.mounts import pose_of
from stress_fusion.sensors.samples import Array

DEFAULT_SENSORS = ("camera", "lidar", "imu", "gps", "can")
SENSORS = (*DEFAULT_SENSORS, "detections")
FRAME_HZ = 6
LATE_S = (0.02, 0.15)
OBJECT_COLUMNS = (
    *("time_s", "track", "class", "x1", "y1", "x2", "y2"),
    *("ahead_m", "left_m", "cause", "attention"),
)


def check_sensors(sensors: Collection[str]) -> None:
    """Refuse sensors that cannot be simulated."""
    if not sensors or not set(sensors) <= set(SENSORS):
        raise StressFusionError(
            f"Cannot simulate the sensors {list(sensors)}. Choose from: {', '.join(SENSORS)}."
        )


def write_bag(
    drive: Drive,
    path: Path,
    sensors: Collection[str] = DEFAULT_SENSORS,
    progress: Callable[[float], object] = lambda seconds: None,
) -> None:
    """Write a new bag folder. A sensor's readings do not depend on which others are chosen."""
    check_sensors(sensors)
    rng = _rng(drive, "camera")
    camera, frames_s = Camera(rng), streams.schedule(drive, FRAME_HZ, rng)
    rig, topics, poses = _sensors(drive, sensors, camera, frames_s)
    arrivals = [_arrivals(topic, topics[topic], _rng(drive, f"{topic} delay")) for topic in topics]
    with BagWriter(path) as bag:
        # Labels count from a bag's first message, so this one comes at the drive's very start.
        bag.write("/tf_static", transforms(streams.START_NS, poses), streams.START_NS)
        reported_s = 0.0
        for log_s, topic, message in heapq.merge(*arrivals, key=itemgetter(0)):
            bag.write(topic, message, streams.time_ns(log_s))
            if log_s > reported_s + 1:
                progress(log_s - reported_s)
                reported_s = log_s
        progress(max(drive.duration_s - reported_s, 0))
        bag.store_rig(yaml.safe_dump(rig, sort_keys=False))
        labels = list(drive.labels)
        if {"camera", "detections", "lidar"} & set(sensors):
            labels += drive.attention_labels()
            rows = _objects(drive, camera, frames_s)
            write_table(bag.folder / "objects.csv", OBJECT_COLUMNS, rows)
        write_labels_csv(bag.folder / "labels.csv", labels)


def _rng(drive: Drive, purpose: str) -> np.random.Generator:
    return np.random.default_rng([drive.seed, *purpose.encode()])


def _sensors(
    drive: Drive, sensors: Collection[str], camera: Camera, frames_s: Array
) -> tuple[dict[str, Any], dict[str, streams.Readings], dict[str, Array]]:
    """The chosen sensors' rig, their readings by topic, and their poses by frame."""
    rig: dict[str, Any] = {}
    topics, poses = {}, {}

    def entry(topic: str, readings: streams.Readings, key: str = "topic") -> dict[str, str]:
        topics[topic] = readings
        return {key: topic}

    if "camera" in sensors or "detections" in sensors:
        poses[streams.CAMERA_FRAME] = pose_of(camera.rotation, camera.position_m)
        front = rig.setdefault("cameras", {"front": {}})["front"]
        if "camera" in sensors:
            images = streams.images(drive, camera, frames_s, _rng(drive, "images"))
            front |= entry("/camera/front/image_raw/compressed", images)
        if "detections" in sensors:
            boxes = streams.detections(drive, camera, frames_s, _rng(drive, "detections"))
            front |= entry("/camera/front/detections", boxes, "detections")
        front |= entry("/camera/front/camera_info", streams.camera_infos(camera, frames_s), "info")
    if "lidar" in sensors:
        rng = _rng(drive, "lidar")
        lidar, sweeps_s = Lidar(rng), streams.schedule(drive, FRAME_HZ, rng)
        poses[streams.LIDAR_FRAME] = pose_of(lidar.rotation, lidar.position_m)
        rig["lidar"] = entry("/lidar/points", streams.clouds(drive, lidar, sweeps_s))
    if "imu" in sensors:
        rng = _rng(drive, "imu")
        mounting = streams.imu_rotation(rng)
        poses[streams.IMU_FRAME] = pose_of(mounting, (0, 0, 0.5))
        rig["imu"] = entry("/imu/data", streams.inertia(drive, mounting, rng))
    if "gps" in sensors:
        rig["gps"] = entry("/gps/fix", streams.fixes(drive, _rng(drive, "gps")))
    if "can" in sensors:
        rig["odometry"] = entry("/vehicle/twist", streams.twists(drive, _rng(drive, "twist")))
        rig["signals"] = {
            name: entry(f"/vehicle/{name}", streams.control(drive, name, _rng(drive, name)))
            for name in streams.CONTROLS
        }
    return rig, topics, poses


def _arrivals(
    topic: str, readings: streams.Readings, rng: np.random.Generator
) -> Iterator[tuple[float, str, Any]]:
    """Each topic has its own usual delay, and jitter that never changes its messages' order."""
    least_s = rng.uniform(LATE_S[0], LATE_S[1] - 0.04)
    log_s = 0.0
    for time_s, message in readings:
        log_s = max(time_s + least_s + 0.04 * rng.random() ** 2, log_s + 1e-6)
        yield log_s, topic, message


def _objects(drive: Drive, camera: Camera, frames_s: Array) -> Iterator[tuple[object, ...]]:
    for time_s in frames_s.tolist():
        actors = drive.actors_at(time_s)
        boxes = camera.boxes(actors)
        marked = (actors.attention | (actors.cause >= 0)) & np.isfinite(boxes[:, 0])
        for row in np.flatnonzero(marked):
            kind, cause = KINDS[actors.kind[row]], actors.cause[row]
            box = boxes[row].round(1).tolist()
            position = (round(float(axis[row]), 2) for axis in (actors.x_m, actors.y_m))
            as_cause = LAYERS["cause"][cause] if cause >= 0 else ""
            as_attention = ATTENTION[kind] if actors.attention[row] else ""
            yield round(time_s, 3), actors.id[row], kind, *box, *position, as_cause, as_attention
