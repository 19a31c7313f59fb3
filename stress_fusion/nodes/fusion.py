"""The fusion node, which joins the encoder nodes' features with message_filters."""

from collections.abc import Mapping, Sequence
from functools import partial

from message_filters import Cache, SimpleFilter, TimeSynchronizer
from rclpy.clock import ClockType
from rclpy.time import Time
from sensor_msgs.msg import Image

from stress_fusion.encoders.base import Feature
from stress_fusion.model import load_model
from stress_fusion.nodes import parameters
from stress_fusion.nodes.base import ManagedNode, Part
from stress_fusion.nodes.discovery import Discovery
from stress_fusion.nodes.features import FEATURE_QOS, feature_topic, from_image, tick_of
from stress_fusion.nodes.fusing import KEPT_TICKS, Fusing
from stress_fusion.ticks import MAX_AGE_TICKS, tick_time_ns


class FilteredArrivals:
    """A synchroniser finds the complete ticks, and caches hold what a deadline has to do with."""

    def __init__(self, encoders: Sequence[str]) -> None:
        self._encoders = encoders
        self.clear()

    def clear(self) -> None:
        """Make new filters: the synchroniser evicts its smallest stamp, so a jump back jams it."""
        self._sources = {name: SimpleFilter() for name in self._encoders}
        self._caches = {name: Cache(source, KEPT_TICKS) for name, source in self._sources.items()}
        self._complete: list[int] = []
        synchroniser = TimeSynchronizer(list(self._sources.values()), KEPT_TICKS)
        # It holds its lock during this call, so the tick is only noted here.
        synchroniser.registerCallback(lambda first, *_: self._complete.append(tick_of(first)))

    def add(self, encoder: str, item: Image) -> list[int]:
        """Keep a feature, and give the ticks that it completes."""
        self._sources[encoder].signalMessage(item)
        complete, self._complete = self._complete, []
        return complete

    def newest(self, tick: int) -> Mapping[str, Feature]:
        """Each encoder's newest valid feature of this tick or before."""
        first, last = (
            Time(nanoseconds=tick_time_ns(max(end, 0)), clock_type=ClockType.ROS_TIME)
            for end in (tick - MAX_AGE_TICKS, tick)
        )
        return {
            name: feature
            for name, cache in self._caches.items()
            for feature in map(from_image, cache.getInterval(first, last))
            if feature.values is not None
        }


class _FeatureInput(Part):
    def __init__(self, node: ManagedNode, encoders: Sequence[str], fusing: Fusing) -> None:
        self._node, self._encoders, self._fusing = node, encoders, fusing

    def start(self) -> None:
        for name in self._encoders:
            self._node.listen(Image, feature_topic(name), partial(self._take, name), FEATURE_QOS)

    def _take(self, encoder: str, image: Image) -> None:
        if image.header.stamp.sec >= 0:
            self._fusing.receive(encoder, tick_of(image), image)


class FusionNode(ManagedNode):
    """Features in, one scene a tick out."""

    settings = (parameters.MODEL, *parameters.FUSING)
    speaks_for_graph = True

    def build(self) -> Sequence[Part]:
        model = load_model(self.setting("model"))
        encoders = list(model.manifest.encoders)
        fusing = Fusing(self, model, FilteredArrivals(encoders))
        parts: list[Part] = [fusing, _FeatureInput(self, encoders, fusing)]
        if self.setting("rig") or self.setting("replay"):
            return parts
        return [*parts, Discovery(self, [fusing.offer])]
