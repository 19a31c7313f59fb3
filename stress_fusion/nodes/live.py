"""One encoder, live: its subscriptions, its ticks, and the thread that it runs on."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from rclpy.exceptions import InvalidHandle

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.registry import build_encoder
from stress_fusion.errors import StressFusionError
from stress_fusion.inference.observer import MAX_AGE_TICKS
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.nodes.base import NO_RIG, Alarm, ManagedNode
from stress_fusion.nodes.diagnostics import ERROR, OK, WARN, Durations, Status
from stress_fusion.nodes.discovery import POLL_S, adds_to
from stress_fusion.nodes.subscriptions import Arrival
from stress_fusion.nodes.topics import Sensors
from stress_fusion.pipeline import EncoderBank
from stress_fusion.rig import Rig
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.clock import Gate
from stress_fusion.sensors.samples import Sample, Samples
from stress_fusion.ticks import SECOND_NS, tick_time_ns

Deliver = Callable[[str, Feature], object]
REST_NS = SECOND_NS // 20
"""Between polls. A subscription's queue holds this much of the busiest CAN bus."""
FIRST_POLL_NS = SECOND_NS // 50
"""After a tick, by when a fast input has a later sample."""


def joined(ticks: Iterable[Samples]) -> Samples:
    """Several ticks' samples as one tick's: the newest frame wins, and no reading is lost."""
    samples: dict[str, list[Sample]] = {}
    for tick in ticks:
        for channel, part in tick.items():
            samples.setdefault(channel, []).extend(part)
    return samples


class Lane:
    """Delivers one feature a tick, or only the newest tick's if the encoder falls behind.

    The worker has one job at a time, and all else happens on the executor's thread.
    """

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
        self._rig = rig or NO_RIG
        self._bank = self._load(self._rig)
        self._worker = ThreadPoolExecutor(1, name)
        self._job: tuple[Future[Any], Callable[[Future[Any]], None]] | None = None
        self._waiting: deque[tuple[int, Samples]] = deque(maxlen=MAX_AGE_TICKS + 1)
        self._next_rig: Rig | None = None
        self._sensors: Sensors | None = None
        self._durations = Durations()
        self._skipped = 0
        self._failure = ""

    def start(self) -> None:
        """Subscribe, and start ticking."""
        node = self._node
        self._job_ended = node.create_guard_condition(self._collect)
        node.until_inactive.callback(node.destroy_guard_condition, self._job_ended)
        node.until_inactive.callback(self._stop)
        self._alarm = Alarm(node, self._advance)
        self._gate = Gate(0)
        self._simulated = node.setting("use_sim_time")
        self._open()
        self._forget()
        node.every(POLL_S, self._poll)
        self._collect()

    def offer(self, rig: Rig) -> None:
        """Change to a rig if it has an input that we lack."""
        if adds_to(rig, self._next_rig or self._rig, self._channels):
            self._next_rig = rig
            self._dispatch()

    def statuses(self) -> Iterable[Status]:
        """The inputs' health, and the encoder's."""
        if self._sensors:
            yield from self._sensors.statuses()
        name = f"encoder {self._name}"
        values = {**self._durations.values("time"), "skipped_ticks": self._skipped}
        if self._failure:
            yield Status(name, ERROR, self._failure, values)
        elif not self._sensors:
            yield Status(name, OK, "loading" if self._job else "no input")
        elif self._skipped and self._durations.is_slow():
            yield Status(name, WARN, "It is slower than the ticks, so it skips some.", values)
        else:
            yield Status(name, OK, "running", values)

    def _load(self, rig: Rig) -> EncoderBank:
        # The cameras' lanes share one copy of their backbone, and must not queue for it.
        cameras = len(rig.cameras.keys() & set(OUTSIDE_CAMERAS))
        runtime = replace(self._runtime, streams=max(cameras, 1))
        return EncoderBank(rig, {self._name: self._spec}, runtime, self._node.note)

    def _open(self) -> None:
        if self._bank.encoders:
            self._sensors = Sensors(self._node, self._rig, self._bank.inputs, self._receive)
            self._gate.wait_ns = self._rig.latency_ns

    def _stop(self) -> None:
        if self._sensors:
            self._sensors.close()
        self._sensors, self._gate.wait_ns = None, 0
        self._waiting.clear()

    def _forget(self) -> None:
        """Drop all that came before a jump. The encoder follows once the worker is free."""
        self._take_queued(0)
        self._bank.inputs.reset()
        self._waiting.clear()
        self._outdated = True

    def _poll(self) -> None:
        if self._sensors:
            self._sensors.refresh()
        # A ROS timer sleeps through a system clock that was set back.
        self._advance()

    def _follow_clock(self) -> int:
        """The time; or 0 if there is none yet, or if it has just jumped."""
        now_ns = self._node.now_ns()
        if now_ns and self._gate.set_time(now_ns):
            self._forget()
            self._set_alarm(now_ns)
            return 0
        return now_ns

    def _receive(self, topic: str, arrivals: Sequence[Arrival]) -> None:
        self._push(topic, arrivals, self._follow_clock())
        self._advance()

    def _take_queued(self, now_ns: int) -> None:
        for topic, arrivals in self._sensors.queued().items() if self._sensors else ():
            self._push(topic, arrivals, now_ns and self._node.now_ns())

    def _push(self, topic: str, arrivals: Sequence[Arrival], now_ns: int) -> None:
        """Without a time, readings are dropped: they would pass for those of a foreign clock."""
        inputs = self._bank.inputs
        if now_ns or topic in inputs.side_topics:
            for arrival in arrivals:
                inputs.push(topic, arrival.message, arrival.received_ns(now_ns, self._simulated))

    def _advance(self) -> None:
        if now_ns := self._follow_clock():
            if not self._simulated:
                self._take_queued(now_ns)
            gate = self._gate
            self._close(gate.overdue())
            if self._sensors and self._bank.inputs.complete(gate.tick):
                self._close(gate.complete(gate.tick))
            self._set_alarm(now_ns)

    def _set_alarm(self, now_ns: int) -> None:
        at_ns = self._gate.deadline_ns
        if self._sensors and self._sensors.need_polling:
            first_ns = tick_time_ns(self._gate.tick) + FIRST_POLL_NS
            at_ns = min(at_ns, now_ns + REST_NS, first_ns if now_ns < first_ns else at_ns)
        self._alarm.set(at_ns, now_ns)

    def _close(self, ticks: range) -> None:
        for tick in ticks:
            if self._sensors:
                self._skipped += len(self._waiting) == self._waiting.maxlen
                self._waiting.append((tick, self._bank.inputs.take(tick)))
            else:
                self._deliver(self._name, Feature(tick))
        self._dispatch()

    def _dispatch(self) -> None:
        if self._job:
            return
        if rig := self._next_rig:
            self._stop()
            self._rig, self._next_rig, self._bank = rig, None, self._load(NO_RIG)
            self._submit(self._loaded, self._load, rig)
        elif self._waiting:
            if self._outdated:
                self._bank.encoders[self._name].reset()
                self._outdated = False
            tick, samples = self._waiting[-1][0], joined(item for _, item in self._waiting)
            self._skipped += len(self._waiting) - 1
            self._waiting.clear()
            self._submit(self._encoded, self._encode, tick, samples)

    def _submit(self, then: Callable[[Future[Any]], None], *job: Any) -> None:
        def wake(_: object) -> None:
            with suppress(InvalidHandle):
                self._job_ended.trigger()

        self._job = self._worker.submit(*job), then
        self._job[0].add_done_callback(wake)

    def _collect(self) -> None:
        if self._job and self._job[0].done():
            (future, then), self._job = self._job, None
            then(future)
            self._dispatch()

    def _loaded(self, future: Future[EncoderBank]) -> None:
        try:
            self._bank, self._failure = future.result(), ""
        except (StressFusionError, OSError) as error:
            self._failure = f"It cannot start: {error}"
        self._open()

    def _encode(self, tick: int, samples: Samples) -> tuple[Feature, float, str]:
        """On the worker's thread. A fault in one encoder must not take the others with it."""
        started_s, failure = time.perf_counter(), ""
        try:
            feature = self._bank.encode(self._name, tick, samples)
        except Exception as error:
            feature, failure = Feature(tick), f"It failed with {type(error).__name__}."
            if failure != self._failure:
                self._node.note(traceback.format_exc())
        return feature, time.perf_counter() - started_s, failure

    def _encoded(self, future: Future[tuple[Feature, float, str]]) -> None:
        feature, seconds, self._failure = future.result()
        self._durations.add(seconds)
        self._follow_clock()
        if not self._outdated:
            self._deliver(self._name, feature)
