"""Health, as ``/diagnostics`` carries it."""

import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
STALLED_S = 2.0


class Status(NamedTuple):
    """The state of one thing. Figures go in `values`, because a new `message` is logged."""

    name: str
    level: bytes
    message: str
    values: Mapping[str, Any] = {}


class ClockWatch:
    """Notices that the ROS clock stands still, which no ROS timer can."""

    def __init__(self) -> None:
        self._now_ns = 0
        self._moved_s = time.monotonic()

    def status(self, now_ns: int) -> Status:
        """The clock's state, given what it shows now."""
        if now_ns != self._now_ns:
            self._now_ns, self._moved_s = now_ns, time.monotonic()
        still_s = time.monotonic() - self._moved_s
        if still_s < STALLED_S:
            return Status("clock", OK, "running" if now_ns else "starting")
        message = (
            "/clock has stalled, so there are no ticks."
            if now_ns
            else "/clock is missing, so there are no ticks. Play the bag with --clock, or turn "
            "use_sim_time off."
        )
        return Status("clock", ERROR, message, {"still_s": still_s})


def diagnostic_array(node: Node, statuses: Iterable[Status]) -> DiagnosticArray:
    """The message for a node's statuses."""
    owner = node.get_fully_qualified_name().lstrip("/")
    array = DiagnosticArray()
    array.header.stamp = node.get_clock().now().to_msg()
    array.status = [
        DiagnosticStatus(
            level=status.level,
            name=f"{owner}: {status.name}",
            message=status.message,
            hardware_id=node.get_namespace(),
            values=[
                KeyValue(key=key, value=f"{value:.3f}" if isinstance(value, float) else str(value))
                for key, value in status.values.items()
            ],
        )
        for status in statuses
    ]
    return array
