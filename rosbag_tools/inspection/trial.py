"""A trial run: the start of a bag through the real decoders and ego motion, without any network."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from rosbag_tools.bags import Bag
from rosbag_tools.bags.first_look import run_checks, witnesses
from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.camera import VideoMotionEncoder
from stress_fusion.encoders.registry import (
    DRIVING_ENCODERS,
    MOTION_ENCODERS,
    build_encoder,
    build_encoders,
)
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.inference.observer import CAN_SIGNALS, FRONT_CAMERA, Observer
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.pipeline import FeaturePipeline, encoders_for
from stress_fusion.rig import Rig
from stress_fusion.rig.findings import Findings
from stress_fusion.rig.schema import OUTSIDE_CAMERAS
from stress_fusion.scene import MOTION_SIGNALS
from stress_fusion.sensors.samples import Boxes, Cloud, Frame, Samples
from stress_fusion.ticks import SECOND_NS

ENOUGH_NS = 20 * SECOND_NS
"""The trial ends this long into the bag, or later once every input has shown that it works."""
_SIGNALS = frozenset([*MOTION_SIGNALS, *CAN_SIGNALS])


@dataclass
class Trial:
    """What turned out to work."""

    channels: set[str] = field(default_factory=set)
    motion: set[str] = field(default_factory=set)
    """Which of `MOTION_SIGNALS` and `CAN_SIGNALS` became known."""

    def present(self, encoders: Mapping[str, EncoderSpec]) -> set[str]:
        """All that a label's `needs` can name and this bag has."""
        fed = {n for n, spec in encoders.items() if self.channels & {*build_encoder(spec).channels}}
        return fed | self.motion


class _Probe(Encoder):
    """Decodes each channel until that has worked, and keeps the newest word on its calibration."""

    def __init__(self, rig: Rig, trial: Trial) -> None:
        self.channels = tuple(rig.channels)
        self._trial = trial
        self.remarks: dict[str, str] = {}

    def encode(self, tick: int, samples: Samples) -> Feature:
        for channel, arrived in samples.items():
            value = arrived[-1].value
            try:
                if channel not in self._trial.channels:
                    _decode(value)
            except StressFusionError as error:
                self.remarks[channel] = f"{channel} cannot be decoded: {error}"
            else:
                self._trial.channels.add(channel)
                self.remarks[channel] = _lacking_calibration(channel, value)
        return Feature(tick)


def try_rig(bag: Bag, rig: Rig, notify: Notify) -> Trial:
    """Read the start of a bag as `detect` would, and pass on all that the decoders say."""
    trial = Trial()
    probe, observer = _Probe(rig, trial), Observer(DRIVING_ENCODERS, ["can"])
    encoders = encoders_for(rig, build_encoders(MOTION_ENCODERS))
    expected = {"speed", "yaw_rate"} if encoders else set()
    encoders |= {FRONT_CAMERA: VideoMotionEncoder(), "probe": probe}
    # The checks' findings come from a run over the whole bag.
    pipeline = FeaturePipeline(
        rig, encoders, start_ns=bag.start_ns, notify=notify, findings=Findings(rig)
    )
    topics = [topic for topic in pipeline.inputs.topics if _is_readable(bag, topic, notify)]
    awaited = {channel for channel, entry in rig.entries.items() if entry.topic in topics}
    for topic, message, log_ns in bag.messages(topics):
        for closed in pipeline.push(topic, message, log_ns):
            trial.motion |= observer.step(*closed).present & _SIGNALS
        if (
            log_ns - bag.start_ns > ENOUGH_NS
            and awaited <= trial.channels
            and expected <= trial.motion
        ):
            break
    else:
        for closed in pipeline.advance(bag.end_ns + SECOND_NS):
            trial.motion |= observer.step(*closed).present & _SIGNALS
    for channel in sorted(awaited):
        silent = f"{channel}: {rig.entries[channel].topic} gives no usable sample."
        if remark := probe.remarks.get(channel, silent):
            notify(remark)
    return trial


def check_motion(bag: Bag, rig: Rig, notify: Notify) -> None:
    """Pass on what `detect` would find wrong with the sources of motion, anywhere in the bag."""
    with suppress(StressFusionError):  # The trial tells of a topic that cannot be read.
        for _ in run_checks(bag, Findings(witnesses(rig), notify)):
            pass


def _is_readable(bag: Bag, topic: str, notify: Notify) -> bool:
    if topic not in bag.topics or not bag.topics[topic].count:
        return False
    try:
        bag.codec(topic)
    except StressFusionError as error:
        notify(str(error))
        return False
    return True


def _decode(value: object) -> None:
    if isinstance(value, Frame):
        value.decode(64)
    elif isinstance(value, Cloud) and not len(value.decode()):
        raise StressFusionError("it has no valid point.")


def _lacking_calibration(channel: str, value: object) -> str:
    lacking = []
    if isinstance(value, Cloud) and value.origin is None:
        lacking.append("mounting (/tf_static, or 'mount' in the rig)")
    if isinstance(value, Frame | Boxes) and channel.rpartition(".")[2] in OUTSIDE_CAMERAS:
        if value.calibration.intrinsics is None:
            lacking.append(
                "intrinsics (CameraInfo, 'field_of_view_deg' in the rig, or --field-of-view)"
            )
        if value.calibration.pose is None:
            lacking.append("mounting (/tf_static, or 'mount' in the rig)")
    if not lacking:
        return ""
    return f"{channel} has no {' and no '.join(lacking)}, so it places objects less exactly."
