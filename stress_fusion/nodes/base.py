"""What all our nodes share: the lifecycle, diagnostics, and things that last while active."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from threading import Event
from typing import Any, Protocol

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile

from stress_fusion.errors import StressFusionError
from stress_fusion.messages import NAMESPACE
from stress_fusion.nodes import parameters
from stress_fusion.nodes.diagnostics import ERROR, OK, WARN, ClockWatch, Status, diagnostic_array
from stress_fusion.rig import Rig, load_rig

NO_RIG = Rig.model_validate({})
"""No inputs, and the default latency."""
LATCHED = QoSProfile(depth=32, durability=DurabilityPolicy.TRANSIENT_LOCAL)
REPORT_PERIOD_S = 1.0
MAX_NOTES = 1000


@cache
def message_class(name: str) -> Any:
    """The class of ``pkg/msg/Name``. Raises `StressFusionError` if it is not installed."""
    package, *_, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), kind)
    except (ImportError, AttributeError) as error:
        raise StressFusionError(
            f"the message package {package}, with {kind}, is not installed"
        ) from error


class Part(Protocol):
    """A share of a node's work. Building it loads what it needs; it is silent until started."""

    def start(self) -> None:
        """Subscribe and publish, through the node, which undoes it on deactivation."""

    def statuses(self) -> Iterable[Status]:
        """Its health, if it has any to tell."""
        return ()


class ManagedNode(LifecycleNode):
    """A lifecycle node that starts itself. While inactive it has no subscription or timer."""

    settings: Sequence[parameters.Parameter] = ()
    speaks_for_graph = False
    """Whether it logs what every node sees alike: the clock, and the search for inputs."""

    def __init__(self, name: str) -> None:
        super().__init__(name, namespace=NAMESPACE)
        shared = (parameters.AUTOSTART, parameters.RIG, parameters.REPLAY, parameters.STALE)
        parameters.declare(self, *shared, *self.settings)
        self._own_parameters = {item.name for item in (*shared, *self.settings)}
        self.add_on_set_parameters_callback(self._check_change)
        self.until_inactive = ExitStack()
        self._parts: Sequence[Part] = ()
        self._state = "unconfigured"
        self._failure: Exception | None = None
        self._notes: set[str] = set()
        self._logged: dict[str, str] = {}
        self._clock_watch = ClockWatch()
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(REPORT_PERIOD_S, self._report, clock=self._steady)

    def build(self) -> Sequence[Part]:
        """Read the parameters, and load the parts."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Configure and activate, unless a lifecycle manager is to do it."""
        if self.setting("autostart"):
            for transition in (self.trigger_configure, self.trigger_activate):
                transition()
                if self._failure:
                    raise self._failure

    def serve(self, stopping: Event) -> None:
        """Run every callback on this thread until `stopping` is set."""
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not stopping.is_set():
            executor.spin_once()
        if self._state != "finalized":
            self.trigger_shutdown()

    def setting(self, name: str) -> Any:
        """A parameter's value."""
        return self.get_parameter(name).value

    def rig_from_file(self) -> Rig | None:
        """The rig that the parameter names, if it names one."""
        return load_rig(self.setting("rig")) if self.setting("rig") else None

    def now_ns(self) -> int:
        """The ROS time, which is 0 until a simulated clock has been heard."""
        return int(self.get_clock().now().nanoseconds)

    def note(self, text: str) -> None:
        """Log a warning once."""
        if text not in self._notes and len(self._notes) < MAX_NOTES:
            self._notes.add(text)
            self.get_logger().warning(text)

    def publisher(self, kind: Any, topic: str, qos: QoSProfile | int = 10) -> Any:
        """A publisher for as long as the node is active."""
        publisher = self.create_publisher(kind, topic, qos)
        self.until_inactive.callback(self.destroy_publisher, publisher)
        return publisher

    def listen(
        self, kind: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile | int = 10
    ) -> None:
        """Subscribe for as long as the node is active."""
        subscription = self.create_subscription(kind, topic, callback, qos)
        self.until_inactive.callback(self.destroy_subscription, subscription)

    def every(self, period_s: float, callback: Callable[[], object]) -> Any:
        """Call regularly while the node is active, whatever the ROS clock does."""
        timer = self.create_timer(period_s, callback, clock=self._steady)
        self.until_inactive.callback(self.destroy_timer, timer)
        return timer

    def on_configure(self, _: Any) -> Any:
        def configure() -> None:
            self._parts = self.build()

        return self._attempt(configure, "inactive")

    def on_activate(self, _: Any) -> Any:
        def activate() -> None:
            with ExitStack() as self.until_inactive:
                for part in self._parts:
                    part.start()
                started = self.until_inactive.pop_all()
            self.until_inactive = started

        return self._attempt(activate, "active")

    def on_deactivate(self, _: Any) -> Any:
        return self._attempt(self.until_inactive.close, "inactive")

    def on_cleanup(self, _: Any) -> Any:
        self._parts = ()
        return self._attempt(self.until_inactive.close, "unconfigured")

    def on_shutdown(self, _: Any) -> Any:
        return self._attempt(self.until_inactive.close, "finalized")

    def _attempt(self, work: Callable[[], None], state: str) -> Any:
        """Do a transition's work and keep its error, which rclpy would drop without a word."""
        try:
            work()
        except Exception as error:
            self._failure = error
            return TransitionCallbackReturn.FAILURE
        self._failure, self._state = None, state
        return TransitionCallbackReturn.SUCCESS

    def _check_change(self, changes: Sequence[Any]) -> SetParametersResult:
        if self._state != "unconfigured" and self._own_parameters & {p.name for p in changes}:
            reason = "it is read on configuring: deactivate and clean up the node first"
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        statuses = [Status("lifecycle", OK if self._state == "active" else WARN, self._state)]
        if self._failure:
            statuses = [Status("lifecycle", ERROR, f"{self._state}: {self._failure}")]
        if self._state == "active":
            if not self.setting("replay"):
                statuses.append(self._clock_watch.status(self.now_ns()))
            statuses += [status for part in self._parts for status in part.statuses()]
        statuses = list({status.name: status for status in statuses}.values())
        self._diagnostics.publish(diagnostic_array(self, statuses))
        for status in statuses:
            if self.speaks_for_graph or status.name not in ("clock", "rig"):
                self._log_change(status)

    def _log_change(self, status: Status) -> None:
        problem = "" if status.level == OK else status.message
        if problem == self._logged.get(status.name, ""):
            return
        self._logged[status.name] = problem
        if problem:
            self.get_logger().warning(f"{status.name}: {problem}")
        else:
            self.get_logger().info(f"{status.name}: {status.message}")


class Alarm:
    """Calls back once the ROS clock has passed a time, for as long as the node is active."""

    def __init__(self, node: ManagedNode, callback: Callable[[], object]) -> None:
        self._timer = node.create_timer(0.01, callback)
        node.until_inactive.callback(node.destroy_timer, self._timer)

    def set(self, at_ns: int, now_ns: int) -> None:
        """Set it anew."""
        self._timer.timer_period_ns = max(at_ns + 1 - now_ns, 1_000_000)
        self._timer.reset()


def flush(publishers: Iterable[Any]) -> None:
    """Give the last messages a moment to arrive, before their publishers go."""
    for publisher in publishers:
        publisher.wait_for_all_acked(Duration(seconds=0.1))
