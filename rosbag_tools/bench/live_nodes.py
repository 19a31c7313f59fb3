"""The nodes of the live benchmark: drivers at full size, a bare receiver, and a watcher."""

import ctypes
import struct
import time
from collections.abc import Callable
from itertools import cycle
from threading import Event
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from rosbag_tools.bags.sensor_messages import imu, point_cloud, twist
from rosbag_tools.bags.types import TYPES, header, message
from rosbag_tools.bench.meter import print_line
from stress_fusion.encoders.pictures import resize
from stress_fusion.nodes.base import message_class
from stress_fusion.nodes.features import stamp_ns_of, tick_of
from stress_fusion.nodes.parameters import RIG, declare
from stress_fusion.rig import load_rig
from stress_fusion.ticks import SECOND_NS

WIDTH, HEIGHT = 1920, 1200
LOOP_FRAMES = 13
BEAMS, COLUMNS = 64, 1800
CAN_FRAME = "can_msgs/msg/Frame"
MAX_BACKLOG_NS = SECOND_NS // 10
"""What falls due while the images are being sent is made up for, unless it is older."""
_STAMP = struct.Struct("<iI")
_CDR_HEADER = 4


def _images() -> list[Any]:
    """A simulated approach to a queue. The picture keeps changing, so the detector never rests."""
    from rosbag_tools.simulator.camera import Camera
    from rosbag_tools.simulator.drawing.renderer import Renderer
    from rosbag_tools.simulator.drive import simulate_drive

    drive, rng = simulate_drive(1, scenarios=["queue"]), np.random.default_rng(0)
    start_s = next(span.start_s for span in drive.labels if span.layer == "cause")
    renderer, images = Renderer(drive, Camera(rng), rng), []
    for time_s in start_s + np.arange(LOOP_FRAMES) / 30:
        rgb = resize(renderer.frame(time_s, drive.actors_at(time_s)), WIDTH, HEIGHT)
        layout = HEIGHT, WIDTH, "bgr8", 0, 3 * WIDTH
        images.append(message("sensor_msgs/Image", header(0), *layout, rgb[..., ::-1].ravel()))
    return images


def _sweep() -> Any:
    """Flat ground inside a winding wall."""
    up, around = np.meshgrid(
        np.radians(np.linspace(-25, 2, BEAMS)), np.linspace(0, 2 * np.pi, COLUMNS), indexing="ij"
    )
    reach = np.minimum(1.8 / np.maximum(-np.tan(up), 1e-3), 20 + 10 * np.sin(7 * around))
    values = [reach * np.cos(around), reach * np.sin(around), reach * np.tan(up), reach]
    return point_cloud(header(0), np.stack(values, axis=-1).reshape(-1, 4))


def _frame() -> Any:
    """For the benchmark's DBC file, whose first signal is the speed."""
    data = np.array([1000, 0, 0, 10], "<i2").view(np.uint8)
    return message(CAN_FRAME, header(0), 1, False, False, False, 8, data)


SENSORS: dict[str, tuple[str, Callable[[], list[Any]], int]] = {
    "cameras": ("sensor_msgs/msg/Image", _images, 30),
    "lidar": ("sensor_msgs/msg/PointCloud2", lambda: [_sweep()], 10),
    "imu": ("sensor_msgs/msg/Imu", lambda: [imu(header(0), (0, 0, 0), (0, 0, 9.81))], 120),
    "signals": (CAN_FRAME, lambda: [_frame()], 100),
    "odometry": ("geometry_msgs/msg/TwistStamped", lambda: [twist(0, 10, 0)], 100),
}
"""Type, the messages that are sent in turn, and rate, by the rig's key."""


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
        loops = {
            make: [bytes(TYPES.serialize_cdr(item, kind)) for item in make()]
            for kind, make, _ in set(self.sensors.values())
        }
        self._streams = [
            (
                self.create_publisher(message_class(kind), topic, qos_profile_sensor_data),
                cycle(loops[make]),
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
            publisher, loop, period_ns = self._streams[index]
            now_ns, data = time.time_ns(), next(loop)
            start = data[:_CDR_HEADER] + _STAMP.pack(*divmod(now_ns, SECOND_NS))
            # In place, because rclpy takes only bytes, and a copy of each image is dear.
            ctypes.memmove(ctypes.c_char_p(data), start, len(start))
            publisher.publish(data)
            due_ns[index] = max(due_ns[index] + period_ns, now_ns - MAX_BACKLOG_NS)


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

    def _take_scene(self, array: DiagnosticArray) -> None:
        delay_ms = (time.time_ns() - stamp_ns_of(array)) / 1e6
        print_line({"name": "scene", "tick": tick_of(array), "delay_ms": delay_ms})

    def _take_health(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if status.hardware_id == self.get_namespace():
                values = {pair.key: pair.value for pair in status.values}
                print_line({**values, "name": status.name.partition(": ")[2]})
