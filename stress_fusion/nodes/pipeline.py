"""The whole pipeline as one node, for small computers. It needs no message_filters."""

from collections import deque
from collections.abc import Mapping, Sequence

from stress_fusion.encoders.base import Feature
from stress_fusion.model import load_model
from stress_fusion.nodes import parameters
from stress_fusion.nodes.base import ManagedNode, Part
from stress_fusion.nodes.encoder import encoding_parts
from stress_fusion.nodes.fusing import KEPT_TICKS, Fusing


class LocalArrivals:
    """The features of encoders in this process, each of which delivers in order."""

    def __init__(self, encoders: Sequence[str]) -> None:
        self._kept = {name: deque[Feature](maxlen=KEPT_TICKS) for name in encoders}

    def clear(self) -> None:
        """Forget them all."""
        for kept in self._kept.values():
            kept.clear()

    def add(self, encoder: str, item: Feature) -> list[int]:
        """Keep a feature, and give its tick if that is now complete."""
        self._kept[encoder].append(item)
        complete = all(any(f.tick == item.tick for f in kept) for kept in self._kept.values())
        return [item.tick] if complete else []

    def newest(self, tick: int) -> Mapping[str, Feature]:
        """Each encoder's newest valid feature of this tick or before."""
        return {
            name: feature
            for name, kept in self._kept.items()
            for feature in kept
            if feature.tick <= tick and feature.values is not None
        }


class PipelineNode(ManagedNode):
    """Sensor messages in, one scene a tick out."""

    settings = (parameters.MODEL, *parameters.ENCODING, *parameters.FUSING)
    speaks_for_graph = True

    def build(self) -> Sequence[Part]:
        model = load_model(self.setting("model"))
        specs = model.manifest.encoders
        fusing = Fusing(self, model, LocalArrivals(list(specs)))

        def deliver(encoder: str, feature: Feature) -> None:
            fusing.receive(encoder, feature.tick, feature)

        return [fusing, *encoding_parts(self, specs, deliver, fusing.offer)]
