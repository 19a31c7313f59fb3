"""Subscribing to a sensor: a QoS that suits its publishers, and taking messages in batches."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from stress_fusion.nodes.base import ManagedNode
from stress_fusion.rig.entries import Qos
from stress_fusion.rig.topics import short_type
from stress_fusion.ticks import SECOND_NS

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks  # type: ignore[no-redef]

LARGE_TYPES = ("Image", "CompressedImage", "PointCloud2")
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


class Switch(ReentrantCallbackGroup):
    """While it is `polled`, the executor leaves a subscription's messages in their queue."""

    polled = False

    def can_execute(self, entity: object) -> bool:
        return not (self.polled and isinstance(entity, Subscription))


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
    lose: Callable[[Any], object] | None = None,
) -> Any:
    """Subscribe so that `receive` gets all that has queued up at once.

    The executor's round costs many times more than a small message does, so a node that went
    one by one would never catch up with a CAN bus after a delay.
    """

    def drain(first: Any) -> None:
        rest = take_queued(subscription)
        receive([Arrival(first, rest[0].system_ns if rest else 0), *rest])

    events = SubscriptionEventCallbacks(message_lost=lose, use_default_callbacks=False)
    subscription = node.create_subscription(
        kind, topic, drain, qos, raw=raw, event_callbacks=events, callback_group=switch
    )
    return subscription


def take_queued(subscription: Any) -> list[Arrival]:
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
