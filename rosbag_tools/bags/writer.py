"""Standard ROS 2 bags."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from rosbag_tools.bags.bag import Bag
from rosbag_tools.bags.mcap_writer import McapWriter, Run
from rosbag_tools.bags.parts import METADATA_FILE
from rosbag_tools.bags.qos import LATCHED, is_latched, is_static_tf, portable
from rosbag_tools.bags.rigs import RIG_FILE, RIG_MARK, RIG_METADATA
from rosbag_tools.bags.templates import Rows, Serialized
from rosbag_tools.bags.types import TYPES
from stress_fusion.files import atomic_write

METADATA_VERSION = 5
"""Humble's, which later releases read too. Humble cannot read Jazzy's."""


class _Topic(NamedTuple):
    number: int
    type: str
    qos: str


class BagWriter:
    """Writes an MCAP bag folder, or one file if the path ends in ``.mcap``.

    Use it as a context manager: the bag appears when the block ends well. Messages may come in
    any order.
    """

    folder: Path
    """Where files that belong with the bag go meanwhile. A bare file's are thrown away."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.is_bare = self.path.suffix == ".mcap"
        self._topics: dict[str, _Topic] = {}
        self._schemas: dict[tuple[str, str], int] = {}

    def __enter__(self) -> "BagWriter":
        with ExitStack() as stack:
            draft = stack.enter_context(atomic_write(self.path))
            # The metadata names the file, and YAML cannot hold bytes that are not UTF-8.
            name = re.sub("[\ud800-\udfff]", "_", self.path.resolve().name)
            self._file = draft if self.is_bare else draft / f"{name}_0.mcap"
            self.folder = self._file.parent
            self.folder.mkdir(exist_ok=True)
            stream = stack.enter_context(self._file.open("wb"))
            self._mcap = McapWriter(stream, "ros2")
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def write(self, topic: str, message: Any, log_ns: int, *, latched: bool = False) -> None:
        """Add a message of one of `TYPES`. ``/tf_static`` is always latched."""
        is_serialized = type(message) is Serialized
        kind = message.type if is_serialized else message.__msgtype__
        channel = self._channel(topic, kind, latched)
        data = message.data if is_serialized else TYPES.serialize_cdr(message, kind)
        self._mcap.add_message(channel, int(log_ns), data)

    def write_rows(self, topics: Sequence[Rows]) -> None:
        """Add all their messages by time, many times faster than one by one."""
        runs = [
            Run(self._channel(x.topic, x.type), x.times_ns, len(x.template), x.serialize)
            for x in topics
            if len(x.times_ns)
        ]
        if runs:
            self._mcap.add_runs(runs)

    def copy(self, bag: Bag, topic: str, data: bytes, log_ns: int) -> None:
        """Add one of another bag's `records`, with its topic's definition and QoS."""
        if topic not in self._topics:
            source = bag.topics[topic]
            self._declare(topic, source.type, bag.definition(topic), portable(source.qos))
        self._mcap.add_message(self._topics[topic].number, int(log_ns), data)

    def add_metadata(self, name: str, fields: dict[str, str]) -> None:
        """Write a record into the MCAP file itself, for `Bag.metadata`."""
        self._mcap.add_metadata(name, fields)

    def store_rig(self, text: str) -> None:
        """Keep a rig with the bag, to be used whenever no other is named."""
        if self.is_bare:
            self.add_metadata(RIG_METADATA, {"yaml": text})
        else:
            (self.folder / RIG_FILE).write_text(f"{RIG_MARK}\n{text}", encoding="utf-8")

    def _channel(self, topic: str, kind: str, latched: bool = False) -> int:
        if topic not in self._topics:
            definition = TYPES.generate_msgdef(kind, ros_version=2)[0]
            self._declare(topic, kind, definition, LATCHED if latched else "")
        number, declared, _ = self._topics[topic]
        if kind != declared:
            raise ValueError(f"{topic} holds {declared}, not {kind}")
        return number

    def _declare(self, topic: str, kind: str, definition: str, qos: str) -> None:
        if is_static_tf(topic) and not is_latched(qos):
            qos = LATCHED
        if (kind, definition) not in self._schemas:
            language = "ros2idl" if definition.startswith(f"{'=' * 80}\nIDL: ") else "ros2msg"
            self._schemas[kind, definition] = self._mcap.add_schema(
                kind, language if definition else "", definition.encode()
            )
        schema = self._schemas[kind, definition]
        number = self._mcap.add_channel(topic, "cdr", schema, {"offered_qos_profiles": qos})
        self._topics[topic] = _Topic(number, kind, qos)

    def _finish(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            return
        self._mcap.finish_chunk()
        metadata = self._metadata()
        # Where rosbag2 looks when it is given the file without its folder.
        self._mcap.add_metadata("rosbag2", {"serialized_metadata": yaml.safe_dump(metadata)})
        self._mcap.finish()
        if not self.is_bare:
            text = yaml.safe_dump({"rosbag2_bagfile_information": metadata}, sort_keys=False)
            (self.folder / METADATA_FILE).write_text(text, encoding="utf-8")

    def _metadata(self) -> dict[str, Any]:
        start_ns, end_ns = self._mcap.span_ns

        def extent() -> dict[str, Any]:
            return {
                "starting_time": {"nanoseconds_since_epoch": start_ns},
                "duration": {"nanoseconds": end_ns - start_ns},
                "message_count": self._mcap.counts.total(),
            }

        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **extent(),
            "topics_with_message_count": [
                {
                    "topic_metadata": {
                        "name": name,
                        "type": topic.type,
                        "serialization_format": "cdr",
                        "offered_qos_profiles": topic.qos,
                    },
                    "message_count": self._mcap.counts[topic.number],
                }
                for name, topic in self._topics.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file.name],
            "files": [{"path": self._file.name, **extent()}],
        }
