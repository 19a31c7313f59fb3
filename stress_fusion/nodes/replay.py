"""A node's encoders in a replay: the pipeline, fed over ROS in the player's order."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import String

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.registry import build_encoders
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.nodes import lockstep
from stress_fusion.nodes.base import LATCHED, ManagedNode, message_class
from stress_fusion.nodes.diagnostics import OK, Status
from stress_fusion.nodes.live import Deliver
from stress_fusion.nodes.lockstep import Cue, Progress, Recording
from stress_fusion.nodes.subscriptions import Arrival, Inbox
from stress_fusion.nodes.topics import input_status
from stress_fusion.pipeline import FeaturePipeline
from stress_fusion.rig import parse_rig
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.durations import Durations
from stress_fusion.scheduling.inline import EncodedTick


class Replay:
    """Encodes every tick however long it takes, on the executor's thread: the player waits."""

    def __init__(
        self,
        node: ManagedNode,
        specs: Mapping[str, EncoderSpec],
        runtime: Runtime,
        deliver: Deliver,
    ) -> None:
        self._node, self._specs, self._runtime, self._deliver = node, specs, runtime, deliver
        self._durations = Durations()

    def start(self) -> None:
        """Wait for the player."""
        self._pipeline: FeaturePipeline | None = None
        self._cues: deque[Cue] = deque()
        self._arrived: dict[str, deque[bytes]] = {}
        self._classes: dict[str, Any] = {}
        self._progress = self._node.publisher(String, lockstep.PROGRESS_TOPIC, LATCHED)
        self._node.listen(String, lockstep.RECORDING_TOPIC, self._begin, LATCHED)
        self._node.listen(String, lockstep.CUE_TOPIC, self._take_cue, LATCHED)

    def statuses(self) -> Iterable[Status]:
        """The inputs' figures, and the encoders' time."""
        if self._pipeline is None:
            yield Status("encoders", OK, "waiting for the player")
            return
        for channel, health in self._pipeline.inputs.health().items():
            yield input_status(channel, health, self._node.now_ns())
        yield Status("encoders", OK, "replaying", self._durations.values("time"))

    def _begin(self, message: String) -> None:
        if self._pipeline:
            return
        node, recording = self._node, Recording.from_message(message)
        rig = parse_rig(recording.rig)
        encoders = build_encoders(self._specs)
        self._pipeline = FeaturePipeline(
            rig, encoders, self._runtime, start_ns=recording.start_ns, notify=node.note
        )
        topics = self._pipeline.inputs.topics
        for topic in topics & recording.types.keys():
            kind = self._classes[topic] = message_class(recording.types[topic])
            self._arrived[topic] = deque()
            channel, receive = recording.channel_for(topic), partial(self._receive, topic)
            # Serialised, because DDS would silently drop a malformed message that a cue counts.
            inbox = Inbox(node, kind, channel, receive, lockstep.LOSSLESS, raw=True)
            node.until_inactive.callback(inbox.close)
        ready = Progress(node=node.get_name(), reads=sorted(topics))
        self._progress.publish(ready.to_message())

    def _receive(self, topic: str, arrivals: list[Arrival]) -> None:
        self._arrived[topic].extend(arrival.message for arrival in arrivals)
        self._play()

    def _take_cue(self, message: String) -> None:
        self._cues.append(Cue.from_message(message))
        self._play()

    def _play(self) -> None:
        while self._pipeline and self._cues and self._has_all(self._cues[0]):
            started_s, cue = time.perf_counter(), self._cues.popleft()
            ticks = [tick for entry in cue.log for tick in self._push(self._pipeline, *entry)]
            ticks += self._pipeline.finish() if cue.last else []
            self._durations.add(time.perf_counter() - started_s)
            for tick, features in ticks:
                for name in self._specs:
                    self._deliver(name, features.get(name, Feature(tick)))

    def _has_all(self, cue: Cue) -> bool:
        counts = Counter(topic for topic, _ in cue.log)
        return all(len(queue) >= counts[topic] for topic, queue in self._arrived.items())

    def _push(self, pipeline: FeaturePipeline, topic: str, log_ns: int) -> list[EncodedTick]:
        if topic not in self._arrived:
            return pipeline.advance(log_ns)
        try:
            message = deserialize_message(self._arrived[topic].popleft(), self._classes[topic])
        except (RuntimeError, ValueError):
            self._node.note(f"{topic}: skipping messages that do not match their type.")
            return pipeline.advance(log_ns)
        return pipeline.push(topic, message, log_ns)
