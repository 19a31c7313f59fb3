"""A rig's topics in the graph: following their publishers, and telling how they are doing."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from rclpy.exceptions import InvalidTopicNameException

from stress_fusion.errors import StressFusionError
from stress_fusion.nodes.base import ManagedNode, message_class
from stress_fusion.nodes.diagnostics import ERROR, OK, WARN, Status
from stress_fusion.nodes.discovery import POLL_S
from stress_fusion.nodes.subscriptions import (
    Arrival,
    Inbox,
    absolute,
    matching_qos,
    qos_mismatch,
)
from stress_fusion.rig import Entry, Rig, check_topics, expected_type
from stress_fusion.rig.entries import Camera, Qos
from stress_fusion.rig.schema import info_topic
from stress_fusion.sensors.inputs import InputHealth, Inputs
from stress_fusion.ticks import SECOND_NS

FAST_HZ = 25
MAX_LOST_SHARE = 0.25
_FADE = 0.98
SKIPPING_DEPTH = 3
"""Enough that a tick's newest frame outlasts a late wake."""
_RAW_IMAGE = "sensor_msgs/msg/Image"
_RAW_TYPES = (_RAW_IMAGE, "sensor_msgs/msg/PointCloud2")
TOO_LARGE_REMEDY = (
    "The messages are probably too large for the transport. With Fast DDS, start their driver "
    "with FASTRTPS_DEFAULT_PROFILES_FILE set to stress_fusion's config/fastdds_camera.xml; with "
    "Cyclone DDS, raise SocketReceiveBufferSize here. Or publish reliably or compressed."
)


@dataclass
class _Topic:
    """One topic, and the state of our subscription to it."""

    name: str
    """As the rig has it."""
    type: str | None
    entry: Entry | None
    """None for a side topic, such as a CameraInfo."""
    inbox: Inbox | None = None
    count: int = 0
    """Messages since the last refresh."""
    lost: int = 0
    lost_share: float = 0.0
    """Of about the last fifty messages."""
    publishers: int = 0
    obstacle: str = ""
    heard_s: float | None = None
    since_s: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> str:
        return absolute(self.name)

    @property
    def is_lossy(self) -> bool:
        return self.lost_share > MAX_LOST_SHARE

    def heard(self, count: int) -> None:
        self.heard_s, self.count = time.monotonic(), self.count + count
        self.lost_share *= _FADE**count

    def lose(self, event: Any) -> None:
        self.lost += event.total_count_change
        self.lost_share = 1 - (1 - self.lost_share) * _FADE**event.total_count_change


class SensorTopics:
    """Keeps a subscription to each topic of some inputs, feeds them, and tells their health.

    `follow_clock` gives the time, or 0 if there is none, and `on_arrival` is called after new
    messages. Waking for an IMU message costs far more than reading it, so a fast topic with a
    deep queue wakes nobody, and waits for `drain`. Taking a raw image costs several copies of it,
    so with `skips_frames` those get a short queue, and can be left there with `pause`.
    """

    def __init__(
        self,
        node: ManagedNode,
        rig: Rig,
        inputs: Inputs,
        follow_clock: Callable[[], int],
        on_arrival: Callable[[], object] = lambda: None,
        *,
        skips_frames: bool = False,
    ) -> None:
        self._node, self._rig, self._inputs = node, rig, inputs
        self._follow_clock, self._on_arrival = follow_clock, on_arrival
        self._counts: dict[str, tuple[int, float]] = {}
        """Each channel's number of usable messages, and when it was seen to grow."""
        entries = [rig.entries[channel] for channel in inputs.health()]
        topics = [_Topic(name, kind, None) for name, kind in inputs.side_topics.items()]
        topics += [_Topic(e.topic, expected_type(e), e) for e in entries]
        self._topics = {topic.path: topic for topic in topics}
        self._simulated = node.setting("use_sim_time")
        self._skips_frames = skips_frames and not self._simulated
        self.refresh()

    def refresh(self) -> None:
        """Every `POLL_S`: see which topics are fast, and follow what their publishers ask for."""
        for topic in self._topics.values():
            # A message that waits can tell when it came only by the system's clock.
            if not self._simulated and topic.inbox and topic.inbox.is_deep:
                topic.inbox.polled = topic.count > FAST_HZ * POLL_S
            topic.count = 0
            try:
                self._follow(topic)
            except StressFusionError as error:
                topic.obstacle = str(error)
                if topic.entry is None and topic.publishers:
                    self._node.note(
                        f"{topic.path} is not read, because {error}. "
                        "The rig must give what it would have told."
                    )

    @property
    def need_polling(self) -> bool:
        """Whether some messages come only through `drain`."""
        return any(topic.inbox and topic.inbox.polled for topic in self._topics.values())

    def pause(self, paused: bool) -> bool:
        """Leave alone the images that may be skipped, or take them again. Says if any are left."""
        inboxes = [x.inbox for x in self._topics.values() if x.inbox and self._is_skipped(x)]
        for inbox in inboxes:
            inbox.paused = paused
        return paused and bool(inboxes)

    def drain(self, *, discard: bool = False) -> None:
        """Take the messages that the executor has not handed over, or `discard` their readings."""
        for topic in self._topics.values():
            if topic.inbox and not topic.inbox.paused and (arrivals := topic.inbox.take()):
                self._push(topic, arrivals, 0 if discard else self._node.now_ns())

    def close(self) -> None:
        """Unsubscribe."""
        for topic in self._topics.values():
            self._unsubscribe(topic)

    def statuses(self) -> Iterable[Status]:
        """One for each channel."""
        now_ns = self._node.now_ns()
        for channel, health in self._inputs.health().items():
            topic = self._topics[absolute(health.topic)]
            name, level, message, values = input_status(channel, health, now_ns)
            if self._counts.get(channel, (None,))[0] != health.count:
                self._counts[channel] = health.count, time.monotonic()
            if topic.obstacle or not self._is_recent(topic.heard_s):
                level, message = self._silence(topic)
            elif now_ns and not self._is_recent(self._counts[channel][1]):
                level, message = WARN, f"{topic.path} arrives, but holds nothing usable."
            elif topic.is_lossy:
                level = WARN
                message = f"{topic.path} loses many messages on the way.{self._remedy(topic)}"
            elif level == OK and self._is_skipped(topic):
                message = "receiving; only the frames around each tick are read and counted"
            if topic.inbox:
                values = {**values, "qos": topic.inbox.qos.reliability.short_key}
                values |= {} if topic.inbox.is_deep else {"lost": topic.lost}
            yield Status(name, level, message, values)

    def _push(self, topic: _Topic, arrivals: list[Arrival], now_ns: int) -> None:
        """Without a time, readings are dropped: they would pass for those of a foreign clock."""
        topic.heard(len(arrivals))
        if now_ns or topic.entry is None:
            for arrival in arrivals:
                received_ns = arrival.received_ns(now_ns, self._simulated)
                self._inputs.push(topic.name, arrival.message, received_ns)

    def _follow(self, topic: _Topic) -> None:
        try:
            publishers = self._node.get_publishers_info_by_topic(topic.path)
        except (RuntimeError, InvalidTopicNameException) as error:
            raise StressFusionError("that is not a valid ROS 2 topic name") from error
        topic.publishers, topic.obstacle = len(publishers), ""
        if not publishers and (topic.inbox or not topic.type or not topic.entry):
            return
        if publishers and all(item.topic_type != topic.type for item in publishers):
            self._unsubscribe(topic)
            if topic.entry:
                check_topics(self._rig, {topic.path: publishers[0].topic_type})
            topic.type = publishers[0].topic_type
        assert topic.type
        offers = [item.qos_profile for item in publishers if item.topic_type == topic.type]
        wish = topic.entry.qos if topic.entry else Qos()
        if self._is_skipped(topic):
            wish = wish.model_copy(update={"depth": SKIPPING_DEPTH})
        qos = matching_qos(topic.type, offers, wish, latched=topic.entry is None)
        topic.obstacle = qos_mismatch(qos, offers)
        if topic.inbox and topic.inbox.qos == qos:
            return

        def receive(arrivals: list[Arrival]) -> None:
            self._push(topic, arrivals, self._follow_clock())
            self._on_arrival()

        self._unsubscribe(topic)
        kind = message_class(topic.type)
        topic.inbox = Inbox(self._node, kind, topic.path, receive, qos, lose=topic.lose)

    def _is_skipped(self, topic: _Topic) -> bool:
        """A video's packets need each other, and a depth in the rig asks for every message."""
        has_depth = topic.entry is not None and topic.entry.qos.depth
        return self._skips_frames and topic.type == _RAW_IMAGE and not has_depth

    def _unsubscribe(self, topic: _Topic) -> None:
        if topic.inbox:
            topic.inbox.close()
            topic.inbox = None

    def _is_recent(self, when_s: float | None) -> bool:
        return when_s is not None and time.monotonic() - when_s <= self._node.setting("stale_s")

    def _silence(self, topic: _Topic) -> tuple[bytes, str]:
        if topic.obstacle:
            return ERROR, f"{topic.path} is incompatible: {topic.obstacle.rstrip('.')}."
        if self._is_recent(topic.since_s):
            return OK, "waiting"
        if not topic.publishers:
            return ERROR, f"{topic.path} is missing: nobody publishes it."
        state = "is missing: nothing has" if topic.heard_s is None else "is stale: nothing more has"
        return ERROR, f"{topic.path} {state} arrived from its publisher.{self._remedy(topic)}"

    def _remedy(self, topic: _Topic) -> str:
        """If there are signs that the driver works, and its messages are too large."""
        if topic.type not in _RAW_TYPES:
            return ""
        if isinstance(topic.entry, Camera):
            info = self._topics.get(absolute(info_topic(topic.entry)))
            if info and self._is_recent(info.heard_s):
                return f" Its CameraInfo arrives. {TOO_LARGE_REMEDY}"
        return f" {TOO_LARGE_REMEDY}" if topic.is_lossy else ""


def input_status(channel: str, health: InputHealth, now_ns: int) -> Status:
    """A channel's figures."""
    values: dict[str, Any] = {"topic": health.topic, "count": health.count}
    values |= {"rate_hz": float(health.rate_hz), "drops": health.drops}
    values["clock_offset_s"] = float(health.clock_offset_s)
    if health.last_received_ns is not None:
        values["age_s"] = (now_ns - health.last_received_ns) / SECOND_NS
    if health.last_error:
        values["last_error"] = health.last_error
    if health.fault and abs(now_ns - health.last_fault_ns) < 2 * SECOND_NS:
        return Status(f"input {channel}", ERROR, f"{health.topic} {health.fault}.", values)
    return Status(f"input {channel}", OK, "receiving", values)
