"""The overlay node: the scene on the front image, the cause's points, and RViz markers."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from stress_fusion.drawing import draw_scene
from stress_fusion.errors import StressFusionError
from stress_fusion.messages import BASE_FRAME, VISION_TOPICS, read_active, read_objects
from stress_fusion.nodes import lockstep, views
from stress_fusion.nodes.base import LATCHED, NO_RIG, ManagedNode, Part, message_class
from stress_fusion.nodes.diagnostics import ERROR, OK, Status
from stress_fusion.nodes.discovery import POLL_S, Discovery, adds_to
from stress_fusion.nodes.features import stamp_ns_of, stamp_of, tick_of
from stress_fusion.nodes.parameters import Parameter
from stress_fusion.nodes.topics import SensorTopics
from stress_fusion.rig import Rig, parse_rig
from stress_fusion.scene import SceneObject
from stress_fusion.scheduling.clock import TickClock
from stress_fusion.sensors.cameras import faces_outward, unconfirmed_note
from stress_fusion.sensors.inputs import Inputs
from stress_fusion.sensors.samples import Sample
from stress_fusion.ticks import MAX_AGE_TICKS, tick_time_ns

FRONT, LIDAR = CHANNELS = ("cameras.front", "lidar")
"""All that it subscribes to, so no cabin image can get out."""
OBJECT_TOPICS = ("cause_objects", "attention")
SETTLE_S = 0.05
"""A tick's topics come in any order, so drawing waits this long after the first."""


class Overlay:
    """Draws each scene, for the outputs that somebody subscribes to."""

    def __init__(self, node: ManagedNode) -> None:
        self._node = node
        self._rig = None if node.setting("replay") else node.rig_from_file()
        self._problems: dict[str, str] = {}
        self._to_image = self._optional("overlay/image", views.image_converter)
        self._to_cloud = self._optional("overlay/cause_points", views.cloud_converter)
        self._boxes = self._optional(
            "objects in the overlay", lambda: message_class(VISION_TOPICS["attention"])
        )

    def start(self) -> None:
        """Subscribe to the scene, and to the sensors if the rig is known."""
        node = self._node
        self._image = node.publisher(Image, "overlay/image", 2)
        self._points = node.publisher(PointCloud2, "overlay/cause_points", 2)
        self._markers = node.publisher(MarkerArray, "overlay/markers", 2)
        self._settled = node.every(SETTLE_S, self._draw)
        self._settled.cancel()
        self._clock = TickClock(0)
        self._objects: dict[str, Any] = {}
        self._recent = {name: deque[Sample](maxlen=MAX_AGE_TICKS + 1) for name in CHANNELS}
        node.listen(DiagnosticArray, "scene", self._take_scene)
        for topic in OBJECT_TOPICS if self._boxes else ():
            node.listen(self._boxes, topic, partial(self._objects.__setitem__, topic))
        if node.setting("replay"):
            node.listen(String, lockstep.RECORDING_TOPIC, self._take_recording, LATCHED)
        self._open(self._rig or NO_RIG)
        node.every(POLL_S, lambda: self._sensors.refresh())
        node.until_inactive.callback(lambda: self._sensors.close())

    def offer(self, rig: Rig) -> None:
        """Change to a rig if it has a camera or LiDAR that we lack."""
        if not self._rig or adds_to(rig, self._rig, CHANNELS):
            self._rig = rig
            self._sensors.close()
            self._open(rig)

    def statuses(self) -> Iterable[Status]:
        """What cannot be drawn here. The encoders report on the inputs."""
        problems = " ".join(self._problems.values())
        yield Status("overlay", ERROR, problems) if problems else Status("overlay", OK, "running")

    def _optional(self, what: str, load: Any) -> Any:
        try:
            return load()
        except StressFusionError as error:
            self._problems[what] = f"No {what}, because {error}."
            return None

    def _open(self, rig: Rig) -> None:
        self._inputs = Inputs(rig, CHANNELS, lambda _: None)
        self._sensors = SensorTopics(self._node, rig, self._inputs, self._follow_clock)

    def _take_recording(self, message: String) -> None:
        self.offer(parse_rig(lockstep.Recording.from_message(message).rig))

    def _follow_clock(self) -> int:
        now_ns = self._node.now_ns()
        if now_ns and self._clock.set_time(now_ns):
            self._inputs.reset()
            for recent in self._recent.values():
                recent.clear()
        return now_ns

    def _take_scene(self, message: DiagnosticArray) -> None:
        self._scene = message
        self._sensors.drain(discard=not self._follow_clock())
        for channel, samples in self._inputs.take(tick_of(message)).items():
            self._recent[channel].append(samples[-1])
        if self._settled.is_canceled():
            self._settled.reset()

    def _draw(self) -> None:
        self._settled.cancel()
        active, time_ns = read_active(self._scene), stamp_ns_of(self._scene)
        causes, attention = (
            read_objects(self._objects[topic]) if topic in self._objects else []
            for topic in OBJECT_TOPICS
        )
        cause = causes[0] if causes else None
        header = Header(stamp=self._scene.header.stamp, frame_id=BASE_FRAME)
        self._markers.publish(views.markers(header, active, cause, attention))
        try:
            if self._to_image and self._image.get_subscription_count():
                boxes = self._objects.get("attention")
                self._draw_image(stamp_ns_of(boxes) if boxes else time_ns, active, cause, attention)
            if self._to_cloud and self._points.get_subscription_count():
                sweep = self._nearest(LIDAR, time_ns)
                points = views.points_of(cause, sweep.value if sweep else None)
                self._points.publish(self._to_cloud(header, points))
        except StressFusionError as error:
            self._node.note(f"The overlay skips what it cannot read: {error}")

    def _draw_image(
        self,
        stamp_ns: int,
        active: Mapping[str, Sequence[str]],
        cause: SceneObject | None,
        attention: Sequence[SceneObject],
    ) -> None:
        if self._rig and (frame := self._nearest(FRONT, stamp_ns)):
            camera = self._rig.cameras["front"]
            if not faces_outward(camera, frame.value.calibration.pose):
                self._node.note(unconfirmed_note("front", camera))
                return
            picture = frame.value.decode(self._node.setting("min_width"))
            rgb = draw_scene(picture.rgb, active, cause, attention, picture.published_size)
            header = Header(stamp=stamp_of(frame.stamp_ns), frame_id=frame.value.frame_id)
            self._image.publish(self._to_image(header, rgb))

    def _nearest(self, channel: str, time_ns: int) -> Sample | None:
        def distance_ns(sample: Sample) -> int:
            return abs(sample.stamp_ns - time_ns)

        sample = min(self._recent[channel], key=distance_ns, default=None)
        return sample if sample and distance_ns(sample) <= tick_time_ns(MAX_AGE_TICKS) else None


class OverlayNode(ManagedNode):
    """Scenes, the front camera and the LiDAR in; things to look at out."""

    settings = (
        Parameter("min_width", 960, "Larger images may be reduced to this width", (64, 8192)),
    )

    def build(self) -> Sequence[Part]:
        overlay = Overlay(self)
        if self.setting("rig") or self.setting("replay"):
            return [overlay]
        return [overlay, Discovery(self, [overlay.offer])]
