"""Subscribing to a sensor: a QoS that suits its publishers, and taking messages in batches."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from stress_fusion.nodes.base import ManagedNode
from stress_fusion.rig.entries import Qos
from stress_fusion.rig.topics import CLOUDS, short_type
from stress_fusion.ticks import SECOND_NS

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef]

LARGE_TYPES = ("Image", "CompressedImage", *CLOUDS)
LARGE_DEPTH = 10
SMALL_DEPTH = 400
MAX_QUEUED_NS = 10 * SECOND_NS


class Arrival(NamedTuple):
    """A message, and the system time by which DDS had it; 0 if that is not known."""

    message: Any
    system_ns: int

    def received_ns(self, now_ns: int, simulated: bool) -> int:
        """Its receipt on the ROS clock, so that our own delay is not taken for the sensor's."""
        waited_ns = now_ns - self.system_ns
        return self.system_ns if not simulated and 0 <= waited_ns < MAX_QUEUED_NS else now_ns


class Receipts:
    """Works out when a publisher's messages arrived, from when they were sent by its clock."""

    def __init__(self) -> None:
        self._delay_ns: int | None = None

    def estimate(self, sent_ns: int, since_ns: int, now_ns: int) -> int:
        """For a message that came between two times. The delay changes only as far as it must."""
        guess_ns = now_ns if self._delay_ns is None else sent_ns + self._delay_ns
        arrived_ns = min(max(guess_ns, since_ns), now_ns)
        self._delay_ns = arrived_ns - sent_ns if sent_ns else None
        return arrived_ns


class Inbox(ReentrantCallbackGroup):
    """A subscription that hands `receive` all that has queued up at once.

    The executor's round costs many times more than a small message does, so a node that went
    one by one would never catch up with a CAN bus after a delay.
    """

    polled = False
    """Whether the executor is to leave the messages where they are, for `take`."""
    paused = False
    """Whether nobody is to take them, so that new ones replace the old at no cost to us."""

    def __init__(
        self,
        node: ManagedNode,
        kind: Any,
        topic: str,
        receive: Callable[[list[Arrival]], object],
        qos: QoSProfile,
        *,
        raw: bool = False,
        lose: Callable[[Any], None] | None = None,
    ) -> None:
        def drain(first: Any) -> None:
            rest = self.take()
            receive([Arrival(first, rest[0].system_ns if rest else 0), *rest])

        super().__init__()
        self.qos = qos
        self._receipts, self._emptied_ns = Receipts(), time.time_ns()
        self.is_deep = qos.depth >= SMALL_DEPTH
        """Whether it can be polled. If so it reports no losses: with Fast DDS, a wait for any of
        a subscription's events ends at once while a message lies in its queue."""
        events = SubscriptionEventCallbacks(
            message_lost=None if self.is_deep else lose, use_default_callbacks=False
        )
        self._subscription = node.create_subscription(
            kind, topic, drain, qos, raw=raw, event_callbacks=events, callback_group=self
        )
        self.close = partial(node.destroy_subscription, self._subscription)

    def can_execute(self, entity: object) -> bool:
        return not (self.polled or self.paused)

    def take(self) -> list[Arrival]:
        """At most one queue's worth, or a fast publisher could keep us here for ever."""
        arrivals: list[Arrival] = []
        subscription, started_ns = self._subscription, time.time_ns()
        with subscription.handle:
            while len(arrivals) < (self.qos.depth or SMALL_DEPTH) and (
                taken := subscription.handle.take_message(subscription.msg_type, subscription.raw)
            ):
                message, info = taken
                system_ns = info.get("received_timestamp") or started_ns
                if system_ns >= started_ns:  # Cyclone DDS tells only when a message was taken.
                    sent_ns = info.get("source_timestamp") or 0
                    system_ns = self._receipts.estimate(sent_ns, self._emptied_ns, time.time_ns())
                arrivals.append(Arrival(message, system_ns))
        self._emptied_ns = started_ns
        return arrivals


def absolute(topic: str) -> str:
    """A rig's or a bag's topic in the graph. Sensors do not live in our namespace."""
    return "/" + topic.lstrip("/")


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


def qos_mismatch(qos: QoSProfile, offers: Sequence[Any]) -> str:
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
