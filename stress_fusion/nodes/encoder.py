"""The encoder nodes. Each hosts those of the model's encoders that the registry gives it."""

from collections.abc import Callable, Mapping, Sequence

from sensor_msgs.msg import Image

from stress_fusion.encoders.base import Feature
from stress_fusion.model import load_model
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.nodes import parameters
from stress_fusion.nodes.base import ManagedNode, Part
from stress_fusion.nodes.discovery import Discovery
from stress_fusion.nodes.features import FEATURE_QOS, feature_topic, to_image
from stress_fusion.nodes.live import Deliver, LiveEncoder
from stress_fusion.nodes.plan import hosts
from stress_fusion.nodes.replay import Replay
from stress_fusion.rig import Rig
from stress_fusion.runtime import Runtime


def encoding_parts(
    node: ManagedNode,
    specs: Mapping[str, EncoderSpec],
    deliver: Deliver,
    *offers: Callable[[Rig], object],
) -> list[Part]:
    """All that turns messages into these encoders' features, as the node's parameters ask.

    The `offers` are also handed each rig that is discovered.
    """
    runtime = Runtime(node.setting("device"), node.setting("precision"), node.setting("threads"))
    runtime.check()
    if node.setting("replay"):
        return [Replay(node, specs, runtime, deliver)]
    rig = node.rig_from_file()
    live = [LiveEncoder(node, name, spec, runtime, rig, deliver) for name, spec in specs.items()]
    return [*live] if rig else [*live, Discovery(node, [*offers, *(item.offer for item in live)])]


class _FeatureOutput(Part):
    def __init__(self, node: ManagedNode, encoders: Sequence[str]) -> None:
        self._node, self._encoders = node, encoders

    def start(self) -> None:
        self._publishers = {
            name: self._node.publisher(Image, feature_topic(name), FEATURE_QOS)
            for name in self._encoders
        }

    def publish(self, encoder: str, feature: Feature) -> None:
        self._publishers[encoder].publish(to_image(feature))


class EncoderNode(ManagedNode):
    """Sensor messages in, one feature for each encoder and tick out."""

    settings = (parameters.MODEL, *parameters.ENCODING)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._role = name

    def build(self) -> Sequence[Part]:
        specs = hosts(load_model(self.setting("model"))).get(self._role, {})
        output = _FeatureOutput(self, list(specs))
        return [output, *encoding_parts(self, specs, output.publish)]
