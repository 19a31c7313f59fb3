"""Running messages through the inputs, the two motion encoders and the motion estimator."""

from pathlib import Path

from rosbag_tools.bags import Bag
from stress_fusion.encoders.can import CanEncoder
from stress_fusion.encoders.imu_gps import ImuGpsEncoder
from stress_fusion.fusion.motion import MotionEstimator
from stress_fusion.rig import discover_rig, parse_rig
from stress_fusion.sensors.inputs import Inputs
from stress_fusion.ticks import SECOND_NS, tick_at_or_after, tick_time_ns

START_NS = 1_700_000_000 * SECOND_NS


def at(time_s):
    """A time in a test's drive, on the ROS clock."""
    return START_NS + round(time_s * SECOND_NS)


def inputs_for(rig, notes=None):
    """All the inputs of a rig or of its text. What they say is added to `notes`."""
    rig = parse_rig(rig) if isinstance(rig, str) else rig
    return Inputs(rig, rig.channels, ([] if notes is None else notes).append)


def ticks_of(inputs, messages):
    """Each tick and its samples, from (topic, message, received_ns) in the order of receipt."""
    tick = received_ns = None
    for topic, message, received_ns in messages:
        tick = tick_at_or_after(received_ns) if tick is None else tick
        while received_ns > tick_time_ns(tick) + SECOND_NS // 5:
            yield tick, inputs.take(tick)
            tick += 1
        inputs.push(topic, message, received_ns)
    for last in range(tick, tick_at_or_after(received_ns) + 1):
        yield last, inputs.take(last)


def samples_of(inputs, messages, channel):
    """All the samples of one channel."""
    return [item for _, taken in ticks_of(inputs, messages) for item in taken.get(channel, ())]


def motions_of(ticks):
    """The motion at each tick, from (tick, samples)."""
    encoders = {"can": CanEncoder(), "imu_gps": ImuGpsEncoder()}
    estimator = MotionEstimator()
    return {
        tick: estimator.step(
            tick, {name: item.encode(tick, samples) for name, item in encoders.items()}
        )
        for tick, samples in ticks
    }


def recorded_ticks(path: Path, rig=None, notes=None):
    """The ticks of a recording, with a rig or with the discovered one."""
    with Bag(path) as bag:
        types = {name: topic.type for name, topic in bag.topics.items() if topic.count}
        inputs = inputs_for(rig or discover_rig(types, lambda _: None), notes)
        return list(ticks_of(inputs, bag.messages(inputs.topics)))
