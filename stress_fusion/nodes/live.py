"""One encoder in a live node: its pipeline, fed by subscriptions and woken by timers."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from rclpy.exceptions import InvalidHandle

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.registry import build_encoder
from stress_fusion.errors import StressFusionError
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.nodes.base import Alarm, ManagedNode
from stress_fusion.nodes.diagnostics import ERROR, OK, WARN, Status
from stress_fusion.nodes.discovery import POLL_S, adds_to
from stress_fusion.nodes.topics import SensorTopics
from stress_fusion.pipeline import FeaturePipeline
from stress_fusion.rig import Rig
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.newest_frame import NewestFrameRunner
from stress_fusion.ticks import SECOND_NS, tick_time_ns

Deliver = Callable[[str, Feature], object]
REST_NS = SECOND_NS // 20
"""Between polls. A subscription's queue holds this much of the busiest CAN bus."""
FIRST_POLL_NS = SECOND_NS // 50
"""After a tick, by when a fast input has a later sample."""
_NO_INPUT = Rig.model_validate({"latency_s": 0})
"""An encoder without input says so at each tick, at once, so that the fusion need not wait."""


class LiveEncoder:
    """Delivers one feature a tick, or only the newest tick's if the encoder falls behind."""

    def __init__(
        self,
        node: ManagedNode,
        name: str,
        spec: EncoderSpec,
        runtime: Runtime,
        rig: Rig | None,
        deliver: Deliver,
    ) -> None:
        self._node, self._name, self._deliver = node, name, deliver
        self._spec, self._runtime = spec, runtime
        self._channels = build_encoder(spec).channels
        self._rig = rig if rig and rig.channels & set(self._channels) else _NO_INPUT
        self._pipeline = self._load(self._rig)
        self._loader = ThreadPoolExecutor(1)
        self._loading: Future[FeaturePipeline] | None = None
        self._load_error = ""
        self._topics: SensorTopics | None = None

    def start(self) -> None:
        """Subscribe, and start ticking."""
        node = self._node
        self._woken = node.create_guard_condition(self._advance)
        node.until_inactive.callback(node.destroy_guard_condition, self._woken)
        node.until_inactive.callback(self._unsubscribe)
        self._alarm = Alarm(node, self._advance)
        self._simulated = node.setting("use_sim_time")
        self._pipeline.clock.reset()
        self._pipeline.reset()
        self._subscribe()
        # A ROS timer sleeps through a system clock that was set back.
        node.every(POLL_S, self._poll)

    def offer(self, rig: Rig) -> None:
        """Change to a rig if it has an input that we lack. Loading may take minutes."""
        if adds_to(rig, self._rig, self._channels):
            self._rig, self._load_error = rig, ""
            self._change_to(self._load(_NO_INPUT))
            self._loading = self._loader.submit(self._load, rig)
            self._loading.add_done_callback(lambda _: self._wake())

    def statuses(self) -> Iterable[Status]:
        """The inputs' health, and the encoder's."""
        if self._topics:
            yield from self._topics.statuses()
        name, runner = f"encoder {self._name}", self._pipeline.runner
        assert isinstance(runner, NewestFrameRunner)
        values = {**runner.durations.values("time"), "skipped_ticks": runner.skipped_ticks}
        if failure := self._load_error or runner.failure:
            yield Status(name, ERROR, failure, values)
        elif not self._topics:
            yield Status(name, OK, "loading" if self._loading else "no input")
        elif runner.skipped_ticks and runner.durations.is_slow():
            yield Status(name, WARN, "It is slower than the ticks, so it skips some.", values)
        else:
            yield Status(name, OK, "running", values)

    def _load(self, rig: Rig) -> FeaturePipeline:
        # The cameras' encoders share one copy of their backbone, and must not queue for it.
        cameras = len(rig.cameras.keys() & set(OUTSIDE_CAMERAS))
        return FeaturePipeline(
            rig,
            {self._name: build_encoder(self._spec)},
            replace(self._runtime, streams=max(cameras, 1)),
            notify=self._node.note,
            runner=partial(NewestFrameRunner, wake=self._wake),
        )

    def _wake(self) -> None:
        with suppress(InvalidHandle):  # The node is inactive.
            self._woken.trigger()

    def _change_to(self, pipeline: FeaturePipeline) -> None:
        """The new pipeline goes on at the tick that the old one had open."""
        self._unsubscribe()
        old, self._pipeline = self._pipeline, pipeline
        old.runner.close()
        if old.clock.is_set:
            pipeline.set_time(tick_time_ns(old.clock.tick))
        self._subscribe()

    def _subscribe(self) -> None:
        if encoder := self._pipeline.runner.encoders.get(self._name):
            self._topics = SensorTopics(
                self._node,
                self._rig,
                self._pipeline.inputs,
                self._follow_clock,
                self._advance,
                skips_frames=encoder.skips_frames,
            )

    def _unsubscribe(self) -> None:
        if self._topics:
            self._topics.close()
        self._topics = None

    def _poll(self) -> None:
        if self._topics:
            self._topics.refresh()
        self._advance()

    def _follow_clock(self) -> int:
        """The time; or 0 if there is none yet, or if it has just jumped."""
        now_ns = self._node.now_ns()
        if now_ns and self._pipeline.set_time(now_ns):
            if self._topics:
                self._topics.drain(discard=True)
            self._set_alarm(now_ns)
            return 0
        return now_ns

    def _advance(self) -> None:
        if self._loading and self._loading.done():
            loading, self._loading = self._loading, None
            try:
                self._change_to(loading.result())
            except (StressFusionError, OSError) as error:
                self._load_error = f"It cannot start: {error}"
        if now_ns := self._follow_clock():
            if self._topics and not self._simulated:
                self._pause(now_ns)
                self._topics.drain()
            for tick, features in self._pipeline.advance(now_ns, early=True):
                self._deliver(self._name, features.get(self._name) or Feature(tick))
            self._set_alarm(now_ns)

    def _pause(self, now_ns: int) -> bool:
        """Skip frames until the open tick, unless their stamps run ahead. Says if any are."""
        pipeline = self._pipeline
        is_early = now_ns < tick_time_ns(pipeline.clock.tick)
        return self._topics is not None and self._topics.pause(
            is_early and not pipeline.inputs.has_later(now_ns)
        )

    def _set_alarm(self, now_ns: int) -> None:
        clock = self._pipeline.clock
        at_ns, tick_ns = clock.deadline_ns, tick_time_ns(clock.tick)
        if self._pause(now_ns):
            at_ns = tick_ns
        if self._topics and self._topics.need_polling:
            first_ns = tick_ns + FIRST_POLL_NS
            at_ns = min(at_ns, now_ns + REST_NS, first_ns if now_ns < first_ns else at_ns)
        self._alarm.set(at_ns, now_ns)
