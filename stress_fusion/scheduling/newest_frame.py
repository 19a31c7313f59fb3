"""Running encoders live, where a slow one must skip ticks rather than fall behind."""

import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Set
from concurrent.futures import Future, ThreadPoolExecutor

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.errors import Notify
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.durations import Durations
from stress_fusion.scheduling.inline import EncodedTick, InlineRunner
from stress_fusion.sensors.samples import Sample, Samples
from stress_fusion.ticks import MAX_AGE_TICKS


class NewestFrameRunner(InlineRunner):
    """Encodes one tick at a time on a worker thread, and never blocks the caller.

    Ticks that close meanwhile are joined into the last of them: the newest frame wins, and no
    reading is lost. `wake` is called from the worker when there is something to collect.
    """

    def __init__(
        self,
        encoders: Mapping[str, Encoder],
        channels: Set[str],
        runtime: Runtime,
        notify: Notify,
        wake: Callable[[], object],
    ) -> None:
        super().__init__(encoders, channels, runtime, notify)
        self._wake = wake
        self._worker = ThreadPoolExecutor(1, "-".join(encoders))
        self._job: Future[float] | None = None
        self._waiting: deque[tuple[int, Samples]] = deque(maxlen=MAX_AGE_TICKS + 1)
        self._jumped = False
        self.durations = Durations()
        self.skipped_ticks = 0
        self.failure = ""
        """Why the latest tick could not be encoded."""

    def submit(self, tick: int, samples: Samples) -> None:
        if not self.encoders:
            super().submit(tick, samples)
            return
        self.skipped_ticks += len(self._waiting) == self._waiting.maxlen
        self._waiting.append((tick, samples))

    def collect(self, *, flush: bool = False) -> list[EncodedTick]:
        if self._job:
            if not self._job.done():
                return []
            self.durations.add(self._job.result())
            self._job = None
        if self._jumped:
            self._done.clear()
            super().reset()
            self._jumped = False
        done = super().collect()
        if self._waiting:
            self._start_job()
        return done

    def reset(self) -> None:
        """The encoders follow once the worker is free, and what it is working on is dropped."""
        self._waiting.clear()
        self._jumped = bool(self.encoders)

    def close(self) -> None:
        self._worker.shutdown(wait=False)

    def _start_job(self) -> None:
        joined: dict[str, list[Sample]] = {}
        for _, samples in self._waiting:
            for channel, part in samples.items():
                joined.setdefault(channel, []).extend(part)
        self.skipped_ticks += len(self._waiting) - 1
        self._job = self._worker.submit(self._work, self._waiting[-1][0], joined)
        self._job.add_done_callback(lambda _: self._wake())
        self._waiting.clear()

    def _work(self, tick: int, samples: Samples) -> float:
        """Gives the seconds that it took. A fault in an encoder must not stop the node."""
        started_s, failure = time.perf_counter(), ""
        try:
            super().submit(tick, samples)
        except Exception as error:
            self._done.append(EncodedTick(tick, dict.fromkeys(self.encoders, Feature(tick))))
            failure = f"It failed with {type(error).__name__}."
            if failure != self.failure:
                self._notify(traceback.format_exc())
        self.failure = failure
        return time.perf_counter() - started_s
