import time
from threading import Semaphore

import numpy as np
from short_drive import START_NS, write_drive

from rosbag_tools.bags import Bag, BagWriter, rig_for
from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.pipeline import FeaturePipeline
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.inline import InlineRunner
from stress_fusion.scheduling.newest_frame import NewestFrameRunner
from stress_fusion.scheduling.pooled import PooledRunner


class RunningTotal(Encoder):
    """Its features depend on every earlier frame, and on the width that it asks for."""

    channels = ("cameras.front",)
    total = 0

    def reset(self):
        self.total = 0

    def encode(self, tick, samples):
        for stamp_ns, frame in samples.get("cameras.front", [])[-1:]:
            rgb = frame.decode(80 if tick % 5 else None).rgb
            self.total += int(rgb[0, 0, 0])
            return Feature(tick, stamp_ns, np.float32([self.total, rgb.shape[1]]))
        return Feature(tick)


class Uneven(Encoder):
    """Its even ticks take longer, so they are overtaken."""

    channels = ("cameras.front",)
    stateless = True

    def encode(self, tick, samples):
        time.sleep(0 if tick % 2 else 0.01)
        for stamp_ns, frame in samples.get("cameras.front", [])[-1:]:
            return Feature(tick, stamp_ns, np.float32([frame.decode(80).rgb.sum()]))
        return Feature(tick)


def features_of(bag, rig, runner):
    kinds = {"total": RunningTotal, "uneven": Uneven}
    encoders = {f"{name}{copy}": kind() for name, kind in kinds.items() for copy in "12"}
    runtime = Runtime(threads=3)
    pipeline = FeaturePipeline(rig, encoders, runtime, start_ns=bag.start_ns, runner=runner)
    batches = pipeline.play(bag.messages(pipeline.inputs.topics), bag.end_ns)
    return [tick for batch in batches for tick in batch]


def test_pooling_changes_no_feature_even_across_a_gap(tmp_path):
    whole = write_drive(tmp_path / "whole", cameras=True)
    with Bag(whole) as bag, BagWriter(tmp_path / "gap") as writer:
        rig = rig_for(bag)
        for topic, data, log_ns in bag.records(bag.topics):
            if not 8 < (log_ns - START_NS) / 1e9 < 22:
                writer.copy(bag, topic, data, log_ns)
    with Bag(tmp_path / "gap") as bag:
        inline, pooled = (features_of(bag, rig, kind) for kind in (InlineRunner, PooledRunner))
    assert len(inline) > 45
    assert repr(pooled) == repr(inline)


class Blocked(Encoder):
    """Ends a tick only when it is allowed to, and tells all that it has read since a reset."""

    channels = ("imu",)

    def __init__(self):
        self.allowed, self.read = Semaphore(0), []

    def reset(self):
        self.read = []

    def encode(self, tick, samples):
        assert self.allowed.acquire(timeout=10)
        self.read += samples["imu"]
        return Feature(tick, values=list(self.read))


def live(encoder):
    woken = Semaphore(0)
    runner = NewestFrameRunner({"slow": encoder}, {"imu"}, Runtime(), print, woken.release)

    def finish_job():
        encoder.allowed.release()
        assert woken.acquire(timeout=10)
        return [(tick, features["slow"].values) for tick, features in runner.collect()]

    return runner, finish_job


def test_a_slow_live_encoder_skips_ticks_and_loses_no_reading():
    runner, finish_job = live(Blocked())
    for tick in range(4):
        runner.submit(tick, {"imu": [tick]})
        assert runner.collect() == []
    assert finish_job() == [(0, [0])]
    assert finish_job() == [(3, [0, 1, 2, 3])]
    assert runner.skipped_ticks == 2


def test_a_live_jump_drops_the_tick_that_was_under_way():
    runner, finish_job = live(Blocked())
    runner.submit(100, {"imu": ["before"]})
    runner.collect()
    runner.reset()
    runner.submit(5, {"imu": ["after"]})
    assert finish_job() == []
    assert finish_job() == [(5, ["after"])]
