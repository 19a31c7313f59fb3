"""Sensor messages, and running them through the inputs, encoders and motion estimator."""

from dataclasses import asdict
from itertools import chain
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import Rotation

from rosbag_tools.bags import Bag
from rosbag_tools.bags.types import header, message
from stress_fusion.ego_motion.estimator import MotionEstimator
from stress_fusion.encoders.can import CanEncoder
from stress_fusion.encoders.imu_gps import ImuGpsEncoder
from stress_fusion.rig import discover_rig, parse_rig
from stress_fusion.sensors.inputs import Inputs
from stress_fusion.ticks import SECOND_NS, tick_at_or_after, tick_time_ns

START_NS = 1_700_000_000 * SECOND_NS


def at(time_s):
    """A time in a test's drive, on the ROS clock."""
    return START_NS + round(time_s * SECOND_NS)


def inputs_for(rig, notes=None):
    """All the inputs of a rig or of its text. What they say is added to `notes`."""
    rig = parse_rig(rig) if isinstance(rig, str) else rig
    return Inputs(rig, rig.channels, ([] if notes is None else notes).append)


def ticks_of(inputs, messages):
    """Each tick and its samples, from (topic, message, received_ns) in the order of receipt."""
    tick = received_ns = None
    for topic, item, received_ns in messages:
        tick = tick_at_or_after(received_ns) if tick is None else tick
        while received_ns > tick_time_ns(tick) + SECOND_NS // 5:
            yield tick, inputs.take(tick)
            tick += 1
        inputs.push(topic, item, received_ns)
    for last in range(tick, tick_at_or_after(received_ns) + 1):
        yield last, inputs.take(last)


def samples_of(inputs, messages, channel):
    """All the samples of one channel."""
    return [item for _, taken in ticks_of(inputs, messages) for item in taken.get(channel, ())]


def motions_of(ticks):
    """The motion at each tick, from (tick, samples)."""
    encoders = {"can": CanEncoder(), "imu_gps": ImuGpsEncoder()}
    estimator = MotionEstimator()
    return {
        tick: estimator.step(
            tick, {name: item.encode(tick, samples) for name, item in encoders.items()}
        )
        for tick, samples in ticks
    }


def recorded_ticks(path: Path, rig=None, notes=None):
    """The ticks of a recording, with a rig or with the discovered one."""
    with Bag(path) as bag:
        types = {name: topic.type for name, topic in bag.topics.items() if topic.count}
        inputs = inputs_for(rig or discover_rig(types, lambda _: None), notes)
        return list(ticks_of(inputs, bag.messages(inputs.topics)))


def vector(x=0.0, y=0.0, z=0.0):
    """A Vector3."""
    return message("geometry_msgs/Vector3", float(x), float(y), float(z))


def quaternion(xyzw=(0, 0, 0, 1)):
    """A Quaternion."""
    return message("geometry_msgs/Quaternion", *map(float, xyzw))


def number(value, kind="Float32"):
    """A headerless std_msgs value."""
    return message(f"std_msgs/{kind}", value)


def imu(stamp_ns, gyro, accel, orientation=(0, 0, 0, 0), frame="imu_link"):
    """An Imu."""
    none = np.zeros(9)
    parts = quaternion(orientation), none, vector(*gyro), none, vector(*accel), none
    return message("sensor_msgs/Imu", header(stamp_ns, frame), *parts)


def twist(stamp_ns, x, y=0.0, yaw_rate=0.0):
    """A TwistStamped."""
    inner = message("geometry_msgs/Twist", vector(x, y), vector(z=yaw_rate))
    return message("geometry_msgs/TwistStamped", header(stamp_ns, "base_link"), inner)


def fix(stamp_ns, latitude, longitude, status=0):
    """A NavSatFix."""
    status = message("sensor_msgs/NavSatStatus", status, 1)
    parts = status, latitude, longitude, 0.0, np.zeros(9), 0
    return message("sensor_msgs/NavSatFix", header(stamp_ns), *parts)


def transforms(*links):
    """A TFMessage from (parent, child, xyz, rpy in degrees)."""
    items = []
    for parent, child, xyz, rpy in links:
        turn = quaternion(Rotation.from_euler("xyz", rpy, degrees=True).as_quat())
        pose = message("geometry_msgs/Transform", vector(*xyz), turn)
        items.append(message("geometry_msgs/TransformStamped", header(0, parent), child, pose))
    return message("tf2_msgs/TFMessage", items)


def image(pixels, encoding, *, padding=0, big_endian=False, stamp_ns=START_NS, frame="camera"):
    """An Image, whose rows end in `padding` bytes of junk."""
    stored = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = stored.reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=171)
    size = *pixels.shape[:2], encoding, int(big_endian), rows.shape[1]
    return message("sensor_msgs/Image", header(stamp_ns, frame), *size, rows.ravel())


def cloud(points, dtype=None, *, height=1, padding=0, frame="lidar"):
    """A PointCloud2 whose points have a structured type."""
    dtype = dtype or np.dtype([(name, "<f4") for name in "xyz"])
    stored = np.full(len(points) * dtype.itemsize, 171, np.uint8).view(dtype)
    for name, column in zip("xyz", np.reshape(points, (-1, 3)).T, strict=True):
        stored[name] = column
    rows = np.pad(stored.view(np.uint8).reshape(height, -1), ((0, 0), (0, padding)))
    codes = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
    fields = [
        message("sensor_msgs/PointField", name, offset, codes.index(kind.str[1:]) + 1, 1)
        for name, (kind, offset) in dtype.fields.items()
    ]
    big_endian = any(kind.str[0] == ">" for kind, _ in dtype.fields.values())
    layout = height, len(points) // height, fields, big_endian, dtype.itemsize, rows.shape[1]
    return message("sensor_msgs/PointCloud2", header(START_NS, frame), *layout, rows.ravel(), True)


class Trip:
    """A drive whose speed and yaw rate are functions of time, and what sensors say of it."""

    HZ = 30

    def __init__(self, duration_s, speed, yaw_rate):
        self.time_s = np.arange(duration_s * self.HZ) / self.HZ + 0.01
        self.speed = speed(self.time_s) + 0.0 * self.time_s
        self.yaw_rate = yaw_rate(self.time_s) + 0.0 * self.time_s
        self.velocity = self.speed * np.exp(1j * (0.7 + np.cumsum(self.yaw_rate) / self.HZ))
        self.random = np.random.default_rng(0)

    def signal(self, topic, values, every=1):
        """Headerless values."""
        pairs = zip(self.time_s[::every], values[::every], strict=True)
        return [(topic, number(float(value)), at(time_s)) for time_s, value in pairs]

    def twists(self, topic, x, y, yaw_rate):
        """Twists from three arrays or constants."""
        rows = zip(*np.broadcast_arrays(self.time_s, x, y, yaw_rate), strict=True)
        return [(topic, twist(at(time_s), *values), at(time_s)) for time_s, *values in rows]

    def imu(self, rpy=(0, 0, 0), gravity=9.81, scale=1.0, bias=0.0, oriented=False):
        """A noisy IMU on /imu, mounted at some angles."""
        mount = Rotation.from_euler("xyz", rpy, degrees=True)
        zero, shape = 0 * self.speed, (len(self.speed), 3)
        gyro = np.c_[zero, zero, self.yaw_rate + bias] + self.random.normal(0, 0.002, shape)
        ahead = np.gradient(self.speed) * self.HZ
        accel = np.c_[ahead, self.speed * self.yaw_rate, zero + gravity]
        accel += self.random.normal(0, 0.1, shape)
        orientation = mount.as_quat() if oriented else (0, 0, 0, 0)
        rows = zip(self.time_s, mount.inv().apply(gyro), mount.inv().apply(accel), strict=True)
        return [("/imu", imu(at(t), w, a * scale, orientation), at(t)) for t, w, a in rows]

    def fixes(self, hz=1, noise_m=0.0, longitude=11.0):
        """Positions on /gps."""
        place = np.cumsum(self.velocity) / self.HZ
        place += self.random.normal(0, noise_m, (len(place), 2)) @ [1, 1j]
        rows = list(zip(self.time_s, place / 111_195, strict=True))[:: self.HZ // hz]
        return [
            ("/gps", fix(at(t), 60 + z.imag, (longitude + 2 * z.real + 180) % 360 - 180), at(t))
            for t, z in rows
        ]

    def run(self, rig, *streams, notes=None):
        """The estimated motion as arrays, with the true speed and yaw rate at each tick."""
        messages = sorted(chain(*streams), key=itemgetter(2))
        motions = motions_of(ticks_of(inputs_for(rig, notes), messages))
        rows = [asdict(motion) for motion in motions.values()]
        result = SimpleNamespace(**{key: np.array([row[key] for row in rows]) for key in rows[0]})
        result.time_s = np.array([tick_time_ns(tick) - START_NS for tick in motions]) / SECOND_NS
        result.true_speed = np.interp(result.time_s - 1 / 6, self.time_s, self.speed)
        result.true_yaw_rate = np.interp(result.time_s - 1 / 6, self.time_s, self.yaw_rate)
        return result


def bump(time_s, start_s, end_s):
    """A smooth pulse with a peak of 1."""
    return np.sin(np.pi * np.clip((time_s - start_s) / (end_s - start_s), 0, 1 - 1e-9)).round(6)
