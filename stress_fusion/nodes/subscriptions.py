"""Subscriptions to sensors, which follow their publishers' type and QoS."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.utilities import get_rmw_implementation_identifier

from stress_fusion.errors import StressFusionError
from stress_fusion.nodes.base import ManagedNode, message_class
from stress_fusion.nodes.diagnostics import ERROR, OK, WARN, Status
from stress_fusion.nodes.discovery import POLL_S
from stress_fusion.rig import Entry, Rig, check_topics, expected_type
from stress_fusion.rig.entries import Camera, Qos
from stress_fusion.rig.schema import info_topic
from stress_fusion.rig.topics import short_type
from stress_fusion.sensors.inputs import InputHealth, Inputs
from stress_fusion.ticks import SECOND_NS

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef]

LARGE_TYPES = ("Image", "CompressedImage", "PointCloud2")
LARGE_DEPTH = 10
SMALL_DEPTH = 400
FAST_HZ = 25
MAX_QUEUED_NS = 10 * SECOND_NS
LARGE_IMAGE_REMEDY = (
    "Its CameraInfo arrives, so the images are probably too large for the transport. Start the "
    "camera driver with FASTRTPS_DEFAULT_PROFILES_FILE set to stress_fusion's "
    "config/fastdds_camera.xml, or make it publish reliably or compressed."
)


class Arrival(NamedTuple):
    """A message, and the system time by which DDS had it; 0 if that is not known."""

    message: Any
    system_ns: int

    def received_ns(self, now_ns: int, simulated: bool) -> int:
        """Its receipt on the ROS clock, so that our own delay is not taken for the sensor's."""
        waited_ns = now_ns - self.system_ns
        return self.system_ns if not simulated and 0 <= waited_ns < MAX_QUEUED_NS else now_ns


class Switch(ReentrantCallbackGroup):
    """While it is `polled`, the executor leaves a subscription's messages in their queue."""

    polled = False

    def can_execute(self, entity: object) -> bool:
        return not self.polled


def absolute(topic: str) -> str:
    """A rig's or a bag's topic in the graph. Sensors do not live in our namespace."""
    return "/" + topic.lstrip("/")


def subscribe(
    node: ManagedNode,
    kind: Any,
    topic: str,
    receive: Callable[[list[Arrival]], object],
    qos: QoSProfile,
    *,
    raw: bool = False,
    switch: Switch | None = None,
) -> Any:
    """Subscribe so that `receive` gets all that has queued up at once.

    The executor's round costs many times more than a small message does, so a node that went
    one by one would never catch up with a CAN bus after a delay.
    """

    def drain(first: Any) -> None:
        rest = _queued(subscription)
        receive([Arrival(first, rest[0].system_ns if rest else 0), *rest])

    events = SubscriptionEventCallbacks(use_default_callbacks=False)
    subscription = node.create_subscription(
        kind, topic, drain, qos, raw=raw, event_callbacks=events, callback_group=switch
    )
    return subscription


def _queued(subscription: Any) -> list[Arrival]:
    """At most one queue's worth, or a fast publisher could keep us here for ever."""
    arrivals: list[Arrival] = []
    with subscription.handle:
        while len(arrivals) < (subscription.qos_profile.depth or SMALL_DEPTH) and (
            taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)
        ):
            arrivals.append(Arrival(taken[0], taken[1].get("received_timestamp") or 0))
    return arrivals


def matching_qos(type_name: str, offers: Sequence[Any], wish: Qos, latched: bool) -> QoSProfile:
    """The best profile that all these publishers can serve, with the rig's wishes on top.

    Only what holds until replaced is `latched`: an old reading must not arrive as a new one.
    """
    reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
    durable = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
    reliability = wish.reliability or ("reliable" if reliable else "best_effort")
    durability = wish.durability or ("transient_local" if latched and durable else "volatile")
    return QoSProfile(
        reliability=ReliabilityPolicy[reliability.upper()],
        durability=DurabilityPolicy[durability.upper()],
        depth=wish.depth or (LARGE_DEPTH if short_type(type_name) in LARGE_TYPES else SMALL_DEPTH),
    )


def _mismatch(qos: QoSProfile, offers: Sequence[Any]) -> str:
    for policy, strict in (
        ("reliability", ReliabilityPolicy.RELIABLE),
        ("durability", DurabilityPolicy.TRANSIENT_LOCAL),
    ):
        if getattr(qos, policy) == strict and any(getattr(o, policy) != strict for o in offers):
            return (
                f"the rig's qos asks for {policy} {strict.name.lower()}, which a publisher does "
                "not offer"
            )
    return ""


@dataclass
class _Topic:
    """One topic, and the state of our subscription to it."""

    name: str
    """As the rig has it."""
    type: str | None
    entry: Entry | None
    """None for a side topic, such as a CameraInfo."""
    subscription: Any = None
    switch: Switch = field(default_factory=Switch)
    count: int = 0
    """Messages since the last refresh."""
    publishers: int = 0
    obstacle: str = ""
    heard_s: float | None = None
    since_s: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> str:
        return absolute(self.name)

    def heard(self, arrivals: list[Arrival]) -> list[Arrival]:
        self.heard_s, self.count = time.monotonic(), self.count + len(arrivals)
        return arrivals


class Sensors:
    """Keeps a subscription to each topic of some inputs, and tells how they are doing.

    Waking for an IMU message costs far more than reading it. So a fast topic with a deep queue
    does not call `receive`, and its owner polls `queued`.
    """

    def __init__(
        self,
        node: ManagedNode,
        rig: Rig,
        inputs: Inputs,
        receive: Callable[[str, list[Arrival]], object],
    ) -> None:
        self._node, self._rig, self._inputs, self._receive = node, rig, inputs, receive
        self._counts: dict[str, tuple[int, float]] = {}
        """Each channel's number of usable messages, and when it was seen to grow."""
        entries = [rig.entries[channel] for channel in inputs.health()]
        topics = [_Topic(name, kind, None) for name, kind in inputs.side_topics.items()]
        topics += [_Topic(e.topic, expected_type(e), e) for e in entries]
        self._topics = {topic.path: topic for topic in topics}
        # A message that waits must still tell when it came. Cyclone DDS stamps it when it is taken.
        self._may_poll = "fastrtps" in get_rmw_implementation_identifier()
        self._may_poll &= not node.setting("use_sim_time")
        self.refresh()

    def refresh(self) -> None:
        """Every `POLL_S`: see which topics are fast, and follow what their publishers ask for."""
        for topic in self._topics.values():
            deep = topic.subscription and topic.subscription.qos_profile.depth >= SMALL_DEPTH
            topic.switch.polled = bool(self._may_poll and deep and topic.count > FAST_HZ * POLL_S)
            topic.count = 0
            try:
                self._follow(topic)
            except StressFusionError as error:
                topic.obstacle = str(error)
                if topic.entry is None and topic.publishers:
                    self._node.note(side_topic_note(topic.path, error))

    @property
    def need_polling(self) -> bool:
        """Whether some messages come only through `queued`."""
        return any(topic.switch.polled for topic in self._topics.values())

    def queued(self) -> dict[str, list[Arrival]]:
        """Take the messages that the executor has not handed over."""
        queued = {}
        for topic in self._topics.values():
            if topic.subscription and (arrivals := _queued(topic.subscription)):
                queued[topic.name] = topic.heard(arrivals)
        return queued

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
            if topic.subscription:
                values = {**values, "qos": topic.subscription.qos_profile.reliability.short_key}
            yield Status(name, level, message, values)

    def _follow(self, topic: _Topic) -> None:
        try:
            publishers = self._node.get_publishers_info_by_topic(topic.path)
        except (RuntimeError, InvalidTopicNameException) as error:
            raise StressFusionError("that is not a valid ROS 2 topic name") from error
        topic.publishers, topic.obstacle = len(publishers), ""
        if not publishers and (topic.subscription or not topic.type or not topic.entry):
            return
        if publishers and all(item.topic_type != topic.type for item in publishers):
            self._unsubscribe(topic)
            if topic.entry:
                check_topics(self._rig, {topic.path: publishers[0].topic_type})
            topic.type = publishers[0].topic_type
        assert topic.type
        offers = [item.qos_profile for item in publishers if item.topic_type == topic.type]
        wish = topic.entry.qos if topic.entry else Qos()
        qos = matching_qos(topic.type, offers, wish, latched=topic.entry is None)
        topic.obstacle = _mismatch(qos, offers)
        if topic.subscription and topic.subscription.qos_profile == qos:
            return

        def receive(arrivals: list[Arrival]) -> None:
            self._receive(topic.name, topic.heard(arrivals))

        self._unsubscribe(topic)
        kind = message_class(topic.type)
        topic.subscription = subscribe(
            self._node, kind, topic.path, receive, qos, switch=topic.switch
        )

    def _unsubscribe(self, topic: _Topic) -> None:
        if topic.subscription:
            self._node.destroy_subscription(topic.subscription)
            topic.subscription = None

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
        message = f"{topic.path} {state} arrived from its publisher."
        if isinstance(topic.entry, Camera) and topic.type == "sensor_msgs/msg/Image":
            info = self._topics.get(absolute(info_topic(topic.entry)))
            if info and self._is_recent(info.heard_s):
                message += f" {LARGE_IMAGE_REMEDY}"
        return ERROR, message


def side_topic_note(topic: str, error: StressFusionError) -> str:
    """What to say of a side topic that cannot be read."""
    return f"{topic} is not read, because {error}. The rig must give what it would have told."


def input_status(channel: str, health: InputHealth, now_ns: int) -> Status:
    """A channel's figures."""
    values: dict[str, Any] = {"topic": health.topic, "count": health.count}
    values |= {"rate_hz": float(health.rate_hz), "drops": health.drops}
    values["clock_offset_s"] = float(health.clock_offset_s)
    if health.last_received_ns is not None:
        values["age_s"] = (now_ns - health.last_received_ns) / SECOND_NS
    if health.last_error:
        values["last_error"] = health.last_error
    return Status(f"input {channel}", OK, "receiving", values)
