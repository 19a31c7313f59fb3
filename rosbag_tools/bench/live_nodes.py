"""The nodes of the live benchmark: drivers at full size, a bare receiver, and a watcher."""

import struct
import time
from array import array
from collections.abc import Callable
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

from rosbag_tools.bench.meter import print_line
from stress_fusion.encoders.pictures import resize
from stress_fusion.nodes.base import message_class
from stress_fusion.nodes.features import stamp_ns_of, tick_of
from stress_fusion.nodes.parameters import RIG, declare
from stress_fusion.rig import load_rig
from stress_fusion.ticks import SECOND_NS

WIDTH, HEIGHT = 1920, 1200
BEAMS, COLUMNS = 64, 1800
CAN_FRAME = "can_msgs/msg/Frame"
_STAMP = struct.Struct("<iI")
_CDR_HEADER = 4


def _image() -> Image:
    """A simulated street with a queue in it, so that there is something to track."""
    from rosbag_tools.simulator.camera import Camera
    from rosbag_tools.simulator.drawing.painter import Painter
    from rosbag_tools.simulator.drive import simulate_drive

    drive, rng = simulate_drive(1, scenarios=["queue"]), np.random.default_rng(0)
    time_s = next(span.start_s for span in drive.labels if span.layer == "cause")
    rgb = Painter(drive, Camera(rng), rng).frame(time_s, drive.actors_at(time_s))
    data = array("B", resize(rgb, WIDTH, HEIGHT)[..., ::-1].tobytes())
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


def _frame() -> Any:
    """For the benchmark's DBC file, whose first signal is the speed."""
    data = np.array([1000, 0, 0, 10], "<i2").view(np.uint8)
    return message_class(CAN_FRAME)(id=1, dlc=8, data=data)


SENSORS: dict[str, tuple[str, Callable[[], Any], int]] = {
    "cameras": ("sensor_msgs/msg/Image", _image, 30),
    "lidar": ("sensor_msgs/msg/PointCloud2", _sweep, 10),
    "imu": ("sensor_msgs/msg/Imu", _imu, 120),
    "signals": (CAN_FRAME, _frame, 100),
    "odometry": ("geometry_msgs/msg/TwistStamped", _twist, 100),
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
                self.create_publisher(message_class(kind), topic, qos_profile_sensor_data),
                serialize_message(make()),
                SECOND_NS // rate_hz,
            )
            for topic, (kind, make, rate_hz) in self.sensors.items()
        ]
        print_line({"name": "drivers"})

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
            self.create_subscription(
                message_class(kind), topic, lambda _: None, qos_profile_sensor_data
            )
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
        print_line({"name": "scene", "tick": tick_of(message), "delay_ms": delay_ms})

    def _take_health(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.hardware_id == self.get_namespace():
                values = {pair.key: pair.value for pair in status.values}
                print_line({**values, "name": status.name.partition(": ")[2]})
