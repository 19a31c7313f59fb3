"""The player's side of a lockstep replay, in which no tick is sent before the last is fused."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from threading import Event
from typing import Any

import rclpy
from rclpy.node import Node
from std_msgs.msg import String

from rosbag_tools.player.timeline import CLOCK
from stress_fusion.nodes import lockstep
from stress_fusion.nodes.base import LATCHED, message_class
from stress_fusion.nodes.lockstep import Cue, Progress, Recording
from stress_fusion.pipeline import FeaturePipeline
from stress_fusion.rig import Rig, dump_rig

REMINDER_S = 20.0


class LockstepSender:
    """Sends the nodes their messages with their log times, and lets no tick get ahead of them."""

    def __init__(
        self, node: Node, rig: Rig, start_ns: int, types: Mapping[str, str], stopping: Event
    ) -> None:
        self._node, self._stopping = node, stopping
        self._recording = Recording(rig=dump_rig(rig), start_ns=start_ns, types=dict(types))
        # With no encoders, the nodes' own pipeline tells which ticks they will close.
        self._pipeline = FeaturePipeline(rig, {}, start_ns=start_ns)
        self._reads: dict[str, list[str]] = {}
        self._fused: int | None = None
        self._log: list[tuple[str, int]] = []
        self._channels: dict[str, Any] = {}
        self._cues = node.create_publisher(String, lockstep.CUE_TOPIC, LATCHED)
        node.create_subscription(String, lockstep.PROGRESS_TOPIC, self._on_progress, LATCHED)
        self.ticks = 0

    def announce(self, nodes: Collection[str]) -> set[str]:
        """Announce the recording, and wait until the nodes listen. Gives the topics they read."""
        announcer = self._node.create_publisher(String, lockstep.RECORDING_TOPIC, LATCHED)
        announcer.publish(self._recording.to_message())
        self._wait_for(lambda: {*nodes, lockstep.FUSION} - self._reads.keys())
        readers = Counter(topic for topics in self._reads.values() for topic in topics)
        for topic in readers.keys() & self._recording.types.keys():
            kind = message_class(self._recording.types[topic])
            channel = self._recording.channel_for(topic)
            self._channels[topic] = self._node.create_publisher(kind, channel, lockstep.LOSSLESS)
        self._wait_for(
            lambda: [
                f"the readers of {topic}"
                for topic, channel in self._channels.items()
                if channel.get_subscription_count() < readers[topic]
            ]
        )
        return set(readers)

    def send(self, topic: str, data: bytes, log_ns: int) -> None:
        """Send one step of the timeline. If it closes a tick, wait until that is fused."""
        if topic in self._channels:
            self._channels[topic].publish(data)
        self._log.append((topic if topic in self._channels else CLOCK, log_ns))
        if closed := self._pipeline.advance(log_ns):
            self._cue(closed[-1].tick, len(closed))

    def finish(self) -> None:
        """End the recording, which gives a very short one its only tick."""
        if closed := self._pipeline.finish():
            self._cue(closed[-1].tick, len(closed), last=True)

    def _cue(self, tick: int, count: int, last: bool = False) -> None:
        self._cues.publish(Cue(log=self._log, last=last).to_message())
        self._log = []
        self._wait_for(lambda: [] if self._fused == tick else ["the fusion"])
        self.ticks += count

    def _on_progress(self, message: String) -> None:
        progress = Progress.from_message(message)
        self._reads.setdefault(progress.node, progress.reads)
        if progress.tick is not None:
            self._fused = progress.tick

    def _wait_for(self, absent: Callable[[], Collection[str]]) -> None:
        said_s = time.monotonic()
        while (names := absent()) and not self._stopping.is_set():
            rclpy.spin_once(self._node, timeout_sec=0.1)
            if time.monotonic() - said_s > REMINDER_S:
                said_s = time.monotonic()
                self._node.get_logger().info(f"Waiting for {', '.join(sorted(names))}.")
