"""The nodes of the live benchmark: drivers at full size, a bare receiver, and a watcher."""

import json
import struct
import time
from array import array
from threading import Event
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image, Imu, PointCloud2, PointField

from stress_fusion.nodes.features import stamp_ns_of, tick_of
from stress_fusion.nodes.parameters import RIG, declare
from stress_fusion.rig import load_rig
from stress_fusion.ticks import SECOND_NS

WIDTH, HEIGHT = 1920, 1200
BEAMS, COLUMNS = 64, 1800
_STAMP = struct.Struct("<iI")
_CDR_HEADER = 4


def _image() -> Image:
    pixels = np.random.default_rng(0).integers(0, 256, (HEIGHT // 40, WIDTH // 40, 3), np.uint8)
    data = array("B", pixels.repeat(40, axis=0).repeat(40, axis=1).tobytes())
    return Image(height=HEIGHT, width=WIDTH, step=3 * WIDTH, encoding="bgr8", data=data)


def _sweep() -> PointCloud2:
    """Flat ground inside a winding wall."""
    up, around = np.meshgrid(
        np.radians(np.linspace(-25, 2, BEAMS)), np.linspace(0, 2 * np.pi, COLUMNS), indexing="ij"
    )
    reach = np.minimum(1.8 / np.maximum(-np.tan(up), 1e-3), 20 + 10 * np.sin(7 * around))
    values = [reach * np.cos(around), reach * np.sin(around), reach * np.tan(up), reach]
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(("x", "y", "z", "intensity"))
    ]
    data = array("B", np.stack(values, axis=-1).astype("<f4").tobytes())
    return PointCloud2(
        height=BEAMS, width=COLUMNS, fields=fields, point_step=16, row_step=16 * COLUMNS, data=data
    )


def _imu() -> Imu:
    message = Imu()
    message.linear_acceleration.z = 9.81
    return message


def _twist() -> TwistStamped:
    message = TwistStamped()
    message.twist.linear.x = 10.0
    return message


SENSORS: dict[str, tuple[Any, Any, int]] = {
    "cameras": (Image, _image, 30),
    "lidar": (PointCloud2, _sweep, 10),
    "imu": (Imu, _imu, 120),
    "odometry": (TwistStamped, _twist, 100),
}
"""Type, message and rate, by the rig's key."""


class _BenchNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        declare(self, RIG)
        entries = load_rig(self.get_parameter("rig").value).entries
        self.sensors = {e.topic: SENSORS[channel.split(".")[0]] for channel, e in entries.items()}

    def serve(self, stopping: Event) -> None:
        executor = rclpy.get_global_executor()
        executor.add_node(self)
        while not stopping.is_set():
            executor.spin_once()


class Drivers(_BenchNode):
    """Publishes the rig's topics, best effort, at as little cost as it can."""

    def prepare(self) -> None:
        """Serialise each message once."""
        self._streams = [
            (
                self.create_publisher(kind, topic, qos_profile_sensor_data),
                serialize_message(make()),
                SECOND_NS // rate_hz,
            )
            for topic, (kind, make, rate_hz) in self.sensors.items()
        ]

    def serve(self, stopping: Event) -> None:
        """Send each when it is due, with a new stamp. Their phases drift against the ticks."""
        due_ns = [time.time_ns()] * len(self._streams)
        while not stopping.wait(max(min(due_ns) - time.time_ns(), 0) / SECOND_NS):
            index = due_ns.index(min(due_ns))
            publisher, data, period_ns = self._streams[index]
            now_ns, view = time.time_ns(), memoryview(data)
            stamp = _STAMP.pack(*divmod(now_ns, SECOND_NS))
            publisher.publish(
                b"".join([view[:_CDR_HEADER], stamp, view[_CDR_HEADER + len(stamp) :]])
            )
            due_ns[index] = max(due_ns[index] + period_ns, now_ns - period_ns)


class Receiver(_BenchNode):
    """Receives the rig's topics, and does nothing with them."""

    def prepare(self) -> None:
        """Subscribe."""
        for topic, (kind, _, _) in self.sensors.items():
            self.create_subscription(kind, topic, lambda _: None, qos_profile_sensor_data)
        self.create_timer(1.0, lambda: None)


class Watcher(_BenchNode):
    """Prints a line of JSON for each scene, and for each diagnostic status of its namespace."""

    def prepare(self) -> None:
        """Subscribe."""
        self.create_subscription(DiagnosticArray, "scene", self._take_scene, 100)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._take_health, 100)
        self.create_timer(1.0, lambda: None)

    def _take_scene(self, message: DiagnosticArray) -> None:
        delay_ms = (time.time_ns() - stamp_ns_of(message)) / 1e6
        print(
            json.dumps({"name": "scene", "tick": tick_of(message), "delay_ms": delay_ms}),
            flush=True,
        )

    def _take_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.hardware_id == self.get_namespace():
                values = {pair.key: pair.value for pair in status.values}
                print(json.dumps({**values, "name": status.name.partition(": ")[2]}), flush=True)
