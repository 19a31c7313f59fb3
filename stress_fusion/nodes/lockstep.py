"""What the player and the nodes say to each other, so that a replay equals ``detect``.

The player announces the `Recording`. Each node answers with the topics that it reads. Then,
for each tick, the player sends those topics' messages and a `Cue` with their log times, and
waits until the fusion reports that tick. All of it goes over hidden topics, where no other
publisher can mix in.
"""

from typing import Any, TypeVar

from pydantic import BaseModel
from rclpy.qos import HistoryPolicy, QoSProfile
from std_msgs.msg import String

RECORDING_TOPIC = "_replay/recording"
CUE_TOPIC = "_replay/cue"
PROGRESS_TOPIC = "_replay/progress"
FUSION = "fusion"
"""The name under which the fusion reports, whichever node it is in."""
LOSSLESS = QoSProfile(history=HistoryPolicy.KEEP_ALL)

Self = TypeVar("Self", bound="_Notice")


class _Notice(BaseModel):
    def to_message(self) -> String:
        return String(data=self.model_dump_json())

    @classmethod
    def from_message(cls: type[Self], message: Any) -> Self:
        return cls.model_validate_json(message.data)


class Recording(_Notice):
    """The bag that is about to be played."""

    rig: str
    start_ns: int
    types: dict[str, str]
    """Of the topics that can be sent."""

    def channel_for(self, topic: str) -> str:
        """The hidden topic that carries one of the bag's."""
        return f"_replay/topic_{list(self.types).index(topic)}"


class Cue(_Notice):
    """What was sent since the last cue."""

    log: list[tuple[str, int]]
    """Topic and log time of each message, in order. Without a topic, time alone moves on."""
    last: bool = False


class Progress(_Notice):
    """A node's word that it is ready, or has fused a tick."""

    node: str
    reads: list[str] = []
    tick: int | None = None
