"""The player node."""

from collections.abc import Collection, Iterator
from pathlib import Path
from threading import Event
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from rosbag_tools.bags import Bag, rig_for
from rosbag_tools.player.lockstep import LockstepSender
from rosbag_tools.player.timeline import CLOCK, Pace, Step, with_clock
from stress_fusion.errors import StressFusionError
from stress_fusion.messages import NAMESPACE
from stress_fusion.nodes.base import LATCHED, flush, message_class
from stress_fusion.nodes.features import stamp_of
from stress_fusion.nodes.parameters import Parameter, declare
from stress_fusion.nodes.subscriptions import absolute, matching_qos
from stress_fusion.rig.entries import Qos
from stress_fusion.ticks import MAX_GAP_TICKS, SECOND_NS, tick_time_ns

CLOCK_HZ = 40
CLOCK_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""With `CLOCK_HZ`, as ``ros2 bag play --clock`` has it."""

SETTINGS = (
    Parameter("bag", "", "The bag to play"),
    Parameter("rate", 1.0, "How many times faster than it was recorded", (0.01, 1000.0)),
    Parameter("lockstep", "", "The nodes to keep step with, between spaces; if empty, play freely"),
    Parameter("rig", "", "In lockstep: a rig file; if empty, inputs are found by type"),
    Parameter("loop", False, "Playing freely: start again at the end"),
    Parameter("delay_s", 3.0, "Before playing: time for subscribers to connect", (0.0, 600.0)),
)


class PlayerNode(Node):
    """Publishes a bag's messages, and ``/clock``."""

    def __init__(self, name: str) -> None:
        super().__init__(name, namespace=NAMESPACE)
        declare(self, *SETTINGS)
        self._settings = {item.name: self.get_parameter(item.name).value for item in SETTINGS}
        self._outputs: dict[str, Any] = {}
        self._clock_output = self.create_publisher(Clock, "/clock", CLOCK_QOS)

    def prepare(self) -> None:
        """Refuse to start without a bag."""
        if not self._settings["bag"]:
            raise StressFusionError("Name the bag to play: --ros-args -p bag:=BAG")

    def serve(self, stopping: Event) -> None:
        """Play to the end, or until `stopping` is set."""
        self._stopping = stopping
        with Bag(Path(self._settings["bag"]).expanduser()) as bag:
            self._sort_topics(bag)
            if self._settings["lockstep"]:
                self._play_in_lockstep(bag)
            else:
                self._play_freely(bag)
            flush(self._outputs.values())
            for note in bag.notes:
                self._warn(note)

    def _warn(self, text: str) -> None:
        self.get_logger().warning(text)

    def _sort_topics(self, bag: Bag) -> None:
        self._types: dict[str, str] = {}
        self._unplayable: dict[str, StressFusionError] = {}
        for name, topic in bag.topics.items():
            if topic.count and absolute(name) != "/clock":
                try:
                    message_class(topic.type)
                    self._types[name] = topic.type
                except StressFusionError as error:
                    self._unplayable[name] = error

    def _advertise(self, bag: Bag, topics: Collection[str]) -> None:
        for name in sorted(topics):
            if name in self._unplayable:
                self._warn(f"{name} is not played, because {self._unplayable[name]}.")
            elif kind := self._types.get(name):
                qos = LATCHED if bag.topics[name].latched else matching_qos(kind, (), Qos(), False)
                try:
                    publisher = self.create_publisher(message_class(kind), absolute(name), qos)
                    self._outputs[name] = publisher
                except InvalidTopicNameException:
                    self._warn(f"{name} is not published: that is not a valid ROS 2 topic name.")

    def _play_freely(self, bag: Bag) -> None:
        self._advertise(bag, [*self._types, *self._unplayable])
        self._stopping.wait(self._settings["delay_s"])
        step_ns = round(SECOND_NS / CLOCK_HZ * self._settings["rate"])
        while not self._stopping.is_set():
            steps = with_clock(bag.records(self._outputs), bag.start_ns, bag.end_ns, step_ns)
            for _ in self._publish(bag, steps, max_gap_ns=step_ns):
                pass
            if not self._settings["loop"]:
                break

    def _play_in_lockstep(self, bag: Bag) -> None:
        rig_file = Path(self._settings["rig"]) if self._settings["rig"] else None
        rig = rig_for(bag, rig_file, notify=self._warn)
        sender = LockstepSender(self, rig, bag.start_ns, self._types, self._stopping)
        read = sender.announce(self._settings["lockstep"].split())
        self._advertise(bag, read)
        if self._stopping.is_set():
            return
        if not read & rig.topics & self._types.keys():
            raise StressFusionError(
                f"{bag.name} has no topic that the model reads and that can be played here. "
                "`stress-fusion inspect` tells what it holds."
            )
        # Our own nodes are ready, but a recorder may not have found their outputs yet.
        self._stopping.wait(self._settings["delay_s"])
        self.get_logger().info(f"Playing {bag.name} ({bag.duration_s:.1f} s).")
        step_ns = min(round(SECOND_NS / CLOCK_HZ * self._settings["rate"]), tick_time_ns(1))
        gap_ns = tick_time_ns(MAX_GAP_TICKS)
        steps = with_clock(bag.records(read), bag.start_ns, bag.end_ns, step_ns, gap_ns)
        for step in self._publish(bag, steps, gap_ns):
            sender.send(*step)
        if not self._stopping.is_set():
            sender.finish()
            self.get_logger().info(f"Played {bag.name}: {sender.ticks} ticks.")

    def _publish(self, bag: Bag, steps: Iterator[Step], max_gap_ns: int) -> Iterator[Step]:
        """Publish each step when it is due, and hand it on."""
        pace = Pace(self._settings["rate"], max_gap_ns)
        for topic, data, log_ns in steps:
            if self._stopping.wait(pace.wait_s(log_ns)):
                return
            if topic == CLOCK:
                self._clock_output.publish(Clock(clock=stamp_of(log_ns)))
            elif (output := self._outputs.get(topic)) and (
                output.get_subscription_count() or bag.topics[topic].latched
            ):
                output.publish(data)
            yield topic, data, log_ns
