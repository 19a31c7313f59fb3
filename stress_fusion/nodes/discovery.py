"""With no rig file, the rig of whatever is being published."""

import time
from collections.abc import Callable, Iterable, Sequence

from stress_fusion.errors import StressFusionError
from stress_fusion.messages import VISION_TOPICS
from stress_fusion.nodes.base import ManagedNode
from stress_fusion.nodes.diagnostics import ERROR, OK, Status
from stress_fusion.rig import Rig, discover_rig

POLL_S = 0.5
_OUTPUTS = ("features/", "overlay/", *VISION_TOPICS)


def adds_to(rig: Rig, known: Rig, channels: Iterable[str]) -> bool:
    """Whether a rig has a new input for these channels. One that has gone is still awaited."""
    entries, known_entries = rig.entries, known.entries
    return any(name in entries and entries[name] != known_entries.get(name) for name in channels)


class Discovery:
    """Watches the graph, and offers a rig whenever its publishers change."""

    def __init__(self, node: ManagedNode, offers: Sequence[Callable[[Rig], object]] = ()) -> None:
        self._node = node
        self._offers = offers

    def start(self) -> None:
        """Look now, and then regularly."""
        self._types: dict[str, str] | None = None
        self._problem, self._topics = "", ""
        self._since_s = time.monotonic()
        self._node.every(POLL_S, self._poll)
        self._poll()

    def statuses(self) -> Iterable[Status]:
        """What was found, or why nothing was."""
        if not self._problem:
            yield Status("rig", OK, "found by type", {"topics": self._topics})
        elif time.monotonic() - self._since_s > self._node.setting("stale_s"):
            yield Status("rig", ERROR, self._problem)

    def _poll(self) -> None:
        types = self._published()
        if types == self._types:
            return
        self._types = types
        notify = self._node.note if self._node.speaks_for_graph else lambda _: None
        try:
            rig = discover_rig(types, notify)
        except StressFusionError as error:
            self._problem = str(error)
            return
        self._problem, self._topics = "", ", ".join(sorted(rig.topics))
        for offer in self._offers:
            offer(rig)

    def _published(self) -> dict[str, str]:
        """Topics that have a publisher, but for the outputs of any stress_fusion."""
        graph = dict(self._node.get_topic_names_and_types())
        scenes = {topic for topic in graph if topic.endswith("/scene")}
        scenes.add(self._node.resolve_topic_name("scene"))
        ours = tuple(scene.removesuffix("scene") + name for scene in scenes for name in _OUTPUTS)
        return {
            topic: types[0]
            for topic, types in graph.items()
            if "/_" not in topic
            and not topic.startswith(ours)
            and self._node.count_publishers(topic)
        }
