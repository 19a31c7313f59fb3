"""The rig's topics in, each tick's samples out."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from stress_fusion.errors import Notify, StressFusionError, log_warning
from stress_fusion.rig import Entry, Rig, entries
from stress_fusion.rig.findings import Findings
from stress_fusion.rig.schema import OUTSIDE_CAMERAS, info_topic
from stress_fusion.sensors.audio import AudioReader
from stress_fusion.sensors.cameras import DetectionReader, ImageReader, Optics
from stress_fusion.sensors.channel import Channel, InputHealth
from stress_fusion.sensors.checks.fixes import FreezeWatch
from stress_fusion.sensors.imu import AccelerometerReader, ImuReader
from stress_fusion.sensors.lidar import LidarReader
from stress_fusion.sensors.mounts import Mounts
from stress_fusion.sensors.navigation import FixReader, GpsVelocityReader, OdometryReader
from stress_fusion.sensors.objects import ObjectReader
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Sample, Samples
from stress_fusion.sensors.signals import SignalReader
from stress_fusion.sensors.traffic_lights import TrafficLightReader
from stress_fusion.ticks import tick_time_ns

__all__ = ["InputHealth", "Inputs"]

TF_STATIC, TF = "/tf_static", "/tf"


class Inputs:
    """Some channels of a rig. Raises if one names a DBC file or signal that is not there."""

    def __init__(
        self,
        rig: Rig,
        channels: Collection[str],
        notify: Notify = log_warning,
        findings: Findings | None = None,
    ) -> None:
        self.side_topics: dict[str, str] = {}
        """The types of the topics that describe sensors. They need not exist."""
        self.findings = findings or Findings(rig, notify)
        """What is wrong with the sources of motion."""
        self._latency_ns = rig.latency_ns
        self._notify = notify
        self._said: set[str] = set()
        self._base_frame = rig.base_frame
        self._mounts = Mounts(rig.base_frame)
        self._view_mounts = Mounts(rig.base_frame)
        """Cameras and LiDAR cannot find their own mounting, so they also read the busy ``/tf``."""
        self._listeners: set[Callable[[Any], None]] = set()
        self._freeze = FreezeWatch()
        self._optics: dict[str, Optics] = {}
        self._routes: dict[str, list[Callable[[Any, int], None]]] = {}
        self._channels: list[Channel] = []
        # In this order GPS and the accelerometer come before the IMU,
        # and images before their detections.
        for name, entry in sorted(rig.entries.items()):
            if name in channels:
                try:
                    channel = Channel(name, entry, self._reader(name, entry), self._say_once)
                except StressFusionError as error:
                    raise StressFusionError(f"{name}: {error}") from error
                self._channels.append(channel)
                self._route(entry.topic, channel.push)
        self.topics = frozenset(self._routes)
        """All that `push` takes, with and without the leading slash, which bags may lack."""

    @property
    def is_settled(self) -> bool:
        """Whether every channel has been heard, and has nothing left to check."""
        return all(channel.is_settled for channel in self._channels)

    def push(self, topic: str, message: Any, received_ns: int) -> None:
        """Take a message. A bad one is counted and skipped."""
        for receive in self._routes.get(topic, ()):
            receive(message, received_ns)

    def take(self, tick: int) -> Samples:
        """The new samples stamped at or before a tick and received by its deadline."""
        time_ns = tick_time_ns(tick)
        samples: dict[str, Sequence[Sample]] = {}
        for channel in self._channels:
            if taken := channel.take(time_ns, time_ns + self._latency_ns, samples):
                samples[channel.name] = taken
        return samples

    def has_later(self, time_ns: int) -> bool:
        """Whether every channel has a later sample, so that waiting would add nothing."""
        return all(channel.has_later(time_ns) for channel in self._channels)

    def reset(self) -> None:
        """Forget the past, because time jumped. Calibrations stay: they are sent only once."""
        for channel in self._channels:
            channel.reset()

    def note_fault(self, name: str, words: str, tick: int) -> None:
        """Count a tick in which a channel's sensor sent nothing of use, and how it failed."""
        for channel in self._channels:
            if channel.name == name:
                channel.note_fault(words, tick_time_ns(tick))

    def health(self) -> dict[str, InputHealth]:
        """How each channel is doing."""
        return {channel.name: channel.health() for channel in self._channels}

    def _reader(self, channel: str, entry: Entry) -> Reader:
        name = channel.rpartition(".")[2]
        if isinstance(entry, entries.Signal):
            return SignalReader(name, entry, self.findings)
        if isinstance(entry, entries.Camera):
            optics = self._optics_of(name, entry)
            if isinstance(entry, entries.Detections):
                return DetectionReader(entry, optics)
            return ImageReader(entry, optics, thermal=name == "thermal")
        if isinstance(entry, entries.Objects):
            return self._object_reader(entry)
        if isinstance(entry, entries.TrafficLights):
            return TrafficLightReader(entry, lambda text: self._say_once(text, text))
        if isinstance(entry, entries.Audio):
            audio = AudioReader(entry)
            self._listen(info_topic(entry), "audio_common_msgs/msg/AudioInfo", audio.read_info)
            return audio
        if name == "lidar":
            self._listen_for_view(entry)
            return LidarReader(entry, self._view_mounts)
        return self._motion_reader(name, entry)

    def _motion_reader(self, name: str, entry: Entry) -> Reader:
        if isinstance(entry, entries.Gps):
            return FixReader(entry, self._freeze, self.findings)
        if isinstance(entry, entries.Accelerometer):
            return AccelerometerReader()
        if isinstance(entry, entries.Twist) and name == "gps_velocity":
            return GpsVelocityReader(entry, self._freeze, self.findings)
        self._listen_for_mounts(entry, TF_STATIC, self._mounts.add)
        if isinstance(entry, entries.Imu):
            return ImuReader(
                entry, self._mounts, self.findings, lambda text: self._say_once(text, text)
            )
        assert isinstance(entry, entries.Twist)
        return OdometryReader(entry, self._mounts, self.findings)

    def _object_reader(self, entry: entries.Objects) -> Reader:
        reader = ObjectReader(entry, self._base_frame)
        self._listen_for_mounts(entry, TF_STATIC, reader.by_tf.add)
        self._listen_for_mounts(entry, TF_STATIC, reader.by_pose.add)
        self._listen_for_mounts(entry, TF, reader.by_tf.add_moving)
        if entry.mount is None:
            self._listen(entry.pose, "nav_msgs/msg/Odometry", reader.by_pose.add_pose)
        return reader

    def _optics_of(self, name: str, entry: entries.Camera) -> Optics:
        if name not in self._optics:
            optics = self._optics[name] = Optics(entry, self._view_mounts, name, self._notify)
            if name in OUTSIDE_CAMERAS:
                self._listen(info_topic(entry), "sensor_msgs/msg/CameraInfo", optics.read_info)
                self._listen_for_view(entry)
        return self._optics[name]

    def _listen_for_view(self, entry: Entry) -> None:
        self._listen_for_mounts(entry, TF_STATIC, self._view_mounts.add)
        self._listen_for_mounts(entry, TF, self._view_mounts.add_repeated)

    def _listen_for_mounts(self, entry: Entry, topic: str, read: Callable[[Any], None]) -> None:
        if entry.mount is None and read not in self._listeners:
            self._listeners.add(read)
            self._listen(topic, "tf2_msgs/msg/TFMessage", read)

    def _listen(self, topic: str, message_type: str, read: Callable[[Any], None]) -> None:
        self.side_topics[topic] = message_type
        self._route(topic, partial(self._describe, topic, read))

    def _route(self, topic: str, receive: Callable[[Any, int], None]) -> None:
        for spelling in (topic.lstrip("/"), "/" + topic.lstrip("/")):
            self._routes.setdefault(spelling, []).append(receive)

    def _describe(self, topic: str, read: Callable[[Any], None], message: Any, _: int) -> None:
        try:
            read(message)
        except Exception as error:  # a message can be anything, and must not stop a node
            self._say_once(topic, f"{topic} is not a usable {self.side_topics[topic]}: {error}")

    def _say_once(self, subject: str, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self._notify(text)
