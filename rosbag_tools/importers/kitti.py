"""KITTI's raw drives, synced and rectified."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from rosbag_tools.bags.types import header, message
from rosbag_tools.importers.feeds import Feed, Message, Notify, import_each, write_bag
from rosbag_tools.importers.signals import Series, gps_feed, imu_feed, signal_feeds
from rosbag_tools.importers.times import date_ns
from stress_fusion.errors import StressFusionError
from stress_fusion.files import read_text
from stress_fusion.sensors.samples import Array

IMU_HEIGHT_M = 0.93
"""The calibration starts at the IMU; ``base_link`` is the road beneath it."""

_CAMERAS = ("02", "03", "00", "01")
"""The best first: left and right in colour, then in grey."""
_SENSORS = ("oxts", "velodyne_points", *(f"image_{number}" for number in _CAMERAS))
_CALIBRATIONS = ("calib_imu_to_velo.txt", "calib_velo_to_cam.txt", "calib_cam_to_cam.txt")
_OPTICAL = "camera_front_optical"
_IMAGES, _INFO = "/camera/front/image_raw/compressed", "/camera/front/camera_info"
_OXTS_COLUMNS = 23
_PLACE, _FORWARD_SPEED, _RATES_AND_FORCES, _UPWARD_RATE = [0, 1, 2], 8, [17, 18, 19, 11, 12, 13], 22

Files = list[tuple[int, Path]]
"""Each of a sensor's files, after its time."""


def import_kitti(source: Path, out: Path, notify: Notify) -> None:
    """Write a drive as a bag, or each drive below a folder as one."""
    folders = (source, *source.glob("*"), *source.glob("*/*"))
    drives = sorted(
        folder
        for folder in folders
        if any((folder / sensor / "timestamps.txt").is_file() for sensor in _SENSORS)
    )
    if not drives:
        raise StressFusionError(
            f"{source} holds no KITTI raw drive: a folder like 2011_09_26_drive_0005_sync, with "
            "oxts, image_02 or velodyne_points."
        )
    import_each(drives, out, partial(_import_drive, notify=notify), notify)


def _import_drive(drive: Path, out: Path, notify: Notify) -> None:
    if drive.resolve().name.endswith("_extract"):
        raise StressFusionError(f"{drive} is unrectified. Import the drive's _sync download.")
    camera = next((number for number in _CAMERAS if (drive / f"image_{number}").is_dir()), "02")
    images = _files(drive / f"image_{camera}", "png")
    sweeps, readings = _files(drive / "velodyne_points", "bin"), _files(drive / "oxts", "txt")
    if not (images or sweeps or readings):
        raise StressFusionError(f"{drive} has timestamps, but no data files.")
    feeds, calibration = [], _calibration(drive, camera)
    if calibration:
        start_ns = min(files[0][0] for files in (images, sweeps, readings) if files)
        poses = [_transform(start_ns, *item) for item in calibration[0].items()]
        feeds.append(Feed({}, [(start_ns, "/tf_static", message("tf2_msgs/TFMessage", poses))]))
        feeds.append(Feed({}, ((t, _INFO, _camera_info(t, *calibration[1:])) for t, _ in images)))
    else:
        notify(f"{drive} has no calib_*.txt beside it, so its sensors' mountings are unknown.")
    if images:
        feeds.append(Feed({"cameras.front": {"topic": _IMAGES}}, _images(images)))
    if sweeps:
        feeds.append(Feed({"lidar": {"topic": "/lidar/points"}}, _clouds(sweeps)))
    write_bag(out, feeds + (_motion(readings) if readings else []))


def _files(folder: Path, extension: str) -> Files:
    """A file's name is its line in the timestamps; some drives lack a few of either."""
    stamps = folder / "timestamps.txt"
    lines = read_text(stamps).splitlines() if stamps.is_file() else []
    found = []
    for file in (folder / "data").glob(f"[0-9]*.{extension}"):
        number = int(file.stem) if file.stem.isdecimal() else len(lines)
        time_ns = date_ns(lines[number]) if number < len(lines) else None
        if time_ns is None:
            raise StressFusionError(f"{stamps} has no time for {file.name}.")
        found.append((time_ns, file))
    return sorted(found)


def _calibration(drive: Path, camera: str) -> tuple[dict[str, Array], Array, Array] | None:
    """Each frame's pose in ``base_link``, and the camera's image size and intrinsics."""
    folders = (drive, drive.resolve().parent)
    folder = next((f for f in folders if all((f / n).is_file() for n in _CALIBRATIONS)), None)
    if folder is None:
        return None
    to_lidar, to_camera, cameras = (
        dict(line.partition(":")[::2] for line in read_text(folder / name).splitlines())
        for name in _CALIBRATIONS
    )

    def numbers(values: dict[str, str], key: str, *shape: int) -> Array:
        try:
            return np.array(values[key].split(), float).reshape(shape)
        except (KeyError, ValueError) as error:
            raise StressFusionError(f"The calibration in {folder} has no valid {key}.") from error

    def inverse(rotation: Array, translation: Array) -> Array:
        return np.vstack([np.column_stack([rotation.T, -rotation.T @ translation]), [0, 0, 0, 1]])

    imu = inverse(np.eye(3), np.array([0, 0, -IMU_HEIGHT_M]))
    lidar = imu @ inverse(numbers(to_lidar, "R", 3, 3), numbers(to_lidar, "T", 3))
    reference = lidar @ inverse(numbers(to_camera, "R", 3, 3), numbers(to_camera, "T", 3))
    projection = numbers(cameras, f"P_rect_{camera}", 3, 4)
    baseline = np.linalg.pinv(projection[:, :3]) @ projection[:, 3]
    optical = reference @ inverse(numbers(cameras, "R_rect_00", 3, 3), baseline)
    poses = {"imu_link": imu, "gps_link": imu, "velodyne": lidar, _OPTICAL: optical}
    return poses, numbers(cameras, f"S_rect_{camera}", 2), projection[:, :3]


def _transform(log_ns: int, frame: str, pose: Array) -> Any:
    place = message("geometry_msgs/Vector3", *pose[:3, 3])
    turn = message("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    transform = message("geometry_msgs/Transform", place, turn)
    return message("geometry_msgs/TransformStamped", header(log_ns, "base_link"), frame, transform)


def _camera_info(log_ns: int, size: Array, intrinsics: Array) -> Any:
    return message(
        "sensor_msgs/CameraInfo",
        header=header(log_ns, _OPTICAL),
        height=int(size[1]),
        width=int(size[0]),
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=intrinsics.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([intrinsics, np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )


def _images(files: Files) -> Iterator[Message]:
    for log_ns, file in files:
        fields = header(log_ns, _OPTICAL), "png", np.fromfile(file, np.uint8)
        yield log_ns, _IMAGES, message("sensor_msgs/CompressedImage", *fields)


def _clouds(files: Files) -> Iterator[Message]:
    names, float32 = ("x", "y", "z", "intensity"), 7
    fields = [message("sensor_msgs/PointField", n, 4 * i, float32, 1) for i, n in enumerate(names)]
    for log_ns, file in files:
        data = np.fromfile(file, np.uint8)
        if len(data) % 16:
            raise StressFusionError(f"{file} is cut off: its size is not a number of points.")
        cloud = message(
            "sensor_msgs/PointCloud2",
            header=header(log_ns, "velodyne"),
            height=1,
            width=len(data) // 16,
            fields=fields,
            is_bigendian=False,
            point_step=16,
            row_step=len(data),
            data=data,
            is_dense=True,
        )
        yield log_ns, "/lidar/points", cloud


def _motion(files: Files) -> list[Feed]:
    times_ns, rows = (
        np.array([time_ns for time_ns, _ in files]),
        np.empty((len(files), _OXTS_COLUMNS)),
    )
    for row, (_, file) in zip(rows, files, strict=True):
        try:
            row[:] = np.array(read_text(file).split()[:_OXTS_COLUMNS], float).reshape(row.shape)
        except ValueError as error:
            raise StressFusionError(f"{file} is not a row of OXTS numbers.") from error
    speed, yaw_rate = (Series(times_ns, rows[:, i]) for i in (_FORWARD_SPEED, _UPWARD_RATE))
    return [
        gps_feed(Series(times_ns, rows[:, _PLACE])),
        imu_feed(Series(times_ns, rows[:, _RATES_AND_FORCES])),
        *signal_feeds({"speed": speed, "yaw_rate": yaw_rate}),
    ]
