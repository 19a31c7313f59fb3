"""``detections.mcap``: the topics that the nodes would have published."""

from collections.abc import Sequence

from rosbag_tools.bags import BagWriter
from rosbag_tools.bags.types import TYPES
from stress_fusion.messages import NAMESPACE, VISION_TOPICS, SceneMessages
from stress_fusion.scene import Event, Scene

_LAYER_OF = {name: name.removesuffix("_objects") for name in VISION_TOPICS}


class SceneRecorder:
    """Logs each scene's messages at its tick.

    While a layer stays unknown its ``vision_msgs`` topics get one empty message, not one a tick.
    """

    def __init__(self, writer: BagWriter) -> None:
        self._writer = writer
        self._messages = SceneMessages(TYPES.types.__getitem__)
        self._time_ns = 0
        self._unknown: set[str] = set()

    def add(self, scene: Scene) -> None:
        """Write one tick."""
        self._time_ns = scene.time_ns
        unknown = {name for name, layer in _LAYER_OF.items() if layer not in scene.probabilities}
        repeats, self._unknown = unknown & self._unknown, unknown
        for name, message in self._messages.of_scene(scene).items():
            if name not in repeats:
                self._writer.write(f"/{NAMESPACE}/{name}", message, scene.time_ns)

    def finish(self, running: Sequence[Event]) -> None:
        """End the events that outlasted the recording."""
        if running:
            message = self._messages.of_events(self._time_ns, (), running)
            self._writer.write(f"/{NAMESPACE}/events", message, self._time_ns)
