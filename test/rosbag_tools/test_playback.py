import time

import numpy as np
from short_drive import START_NS, write_drive

from rosbag_tools.bags import Bag, BagWriter, rig_for
from rosbag_tools.playback import Playback
from stress_fusion import pipeline
from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.runtime import Runtime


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


def test_overlapping_changes_no_feature_even_across_a_gap(tmp_path, monkeypatch):
    kinds = {"total": RunningTotal, "uneven": Uneven}
    monkeypatch.setattr(pipeline, "build_encoder", lambda spec: kinds[spec.kind]())
    specs = {f"{kind}{copy}": EncoderSpec(kind=kind) for kind in kinds for copy in "12"}
    whole = write_drive(tmp_path / "whole", cameras=True)
    with Bag(whole) as bag, BagWriter(tmp_path / "gap") as writer:
        rig = rig_for(bag)
        for topic, data, log_ns in bag.records(bag.topics):
            if not 8 < (log_ns - START_NS) / 1e9 < 22:
                writer.copy(bag, topic, data, log_ns)
    with Bag(tmp_path / "gap") as bag:
        bank = pipeline.EncoderBank(rig, specs, Runtime())
        stream = pipeline.FeatureStream(bank, rig.latency_ns, bag.start_ns)
        plain = [tick for item in bag.messages(bank.inputs.topics) for tick in stream.push(*item)]
        plain += stream.advance(bag.end_ns)
        overlapped = list(Playback(bag, rig, specs, Runtime(threads=3), print))
    assert len(plain) > 45
    assert repr(overlapped) == repr(plain)
