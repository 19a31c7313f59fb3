"""One recording, whatever its format and however it ended."""

import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError

from rosbag_tools.bags.compression import ZSTD_MAGIC, decompress_message
from rosbag_tools.bags.definitions import Catalogue, Codec, type_of
from rosbag_tools.bags.opening import Copies, open_part
from rosbag_tools.bags.parts import Metadata, bag_name, files_of
from rosbag_tools.bags.qos import is_latched, is_static_tf
from rosbag_tools.bags.storage import Channel, DamageError, Record, Storage, in_log_order
from rosbag_tools.bags.stray_times import exclude_stray_times
from stress_fusion.errors import StressFusionError
from stress_fusion.ticks import SECOND_NS

_ROS_ENCODINGS = ("cdr", "ros1")
_UNREADABLE = (SerdeError, DamageError, struct.error, ValueError, LookupError, AssertionError)
_SKIPPED = object()


@dataclass(frozen=True)
class Topic:
    """What a bag holds under one name."""

    name: str
    type: str
    """As ``pkg/msg/Name``, for ROS 1 too."""
    count: int
    qos: str = ""
    """The offered profiles, as rosbag2 stores them."""

    @property
    def latched(self) -> bool:
        """Whether its messages hold until replaced, so that a clip needs the earlier ones."""
        return is_static_tf(self.name) or is_latched(self.qos)


class Bag:
    """An MCAP, sqlite3 or ROS 1 bag: a folder or one file. Use it as a context manager.

    `notes` says what had to be left out, and grows as damage is met while reading. `later_parts`
    continue a bag file, and `added` are bag files with further topics of the same recording.
    """

    def __init__(
        self,
        path: Path | str,
        msg_files: Iterable[Path | str] | None = (),
        *,
        later_parts: Sequence[Path] = (),
        added: Iterable[Path] = (),
    ) -> None:
        path = Path(path)
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.name = bag_name(self.path)
        self.files, self._notes, listed = files_of(self.path, later_parts)
        self.files += added
        self.origins: list[str] = []
        """For a recording that is converted from logs, which file or column was taken for what."""
        self.skipped: Counter[str] = Counter()
        """By topic, the most messages that one reading could not deserialise."""
        self._lost: Counter[str] = Counter()
        self._catalogue = Catalogue(msg_files or ())
        self._copies = Copies()
        self._parts: dict[Path, Storage] = {}
        self._channels: dict[str, list[Channel]] = {}
        try:
            self._open_parts()
            exclude_stray_times(self._parts.values())
            self.topics = self._gather_topics()
        except BaseException:
            self.close()
            raise
        blocks = [block for part in self._parts.values() for block in part.blocks]
        self.start_ns = min(block.start_ns for block in blocks)
        self.end_ns = max(block.end_ns for block in blocks)
        """The log time of the last message."""
        self.metadata = {k: v for part in self._parts.values() for k, v in part.metadata.items()}
        """By name, the MCAP metadata records that `BagWriter` added."""
        self._check_counts(listed)

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Delete what had to be unpacked into the temporary folder."""
        self._copies.close()

    @property
    def duration_s(self) -> float:
        """From the first message to the last."""
        return (self.end_ns - self.start_ns) / SECOND_NS

    @property
    def notes(self) -> list[str]:
        """Sentences for the user."""
        notes = [note for file in self._parts for note in self._notes_on(file)]
        notes += [
            f"{topic}: skipped {count:,} of {self.topics[topic].count:,} messages, which do not "
            f"match the definition of {self.topics[topic].type}."
            for topic, count in self.skipped.items()
        ]
        notes += [
            f"{topic}: {count:,} of {self.topics[topic].count:,} messages are lost to damage."
            for topic, count in self._lost.items()
        ]
        return self._notes + notes

    def messages(
        self, topics: Iterable[str], start_ns: int | None = None, end_ns: int | None = None
    ) -> Iterator[tuple[str, Any, int]]:
        """Topic, message and log time, in log order, between two log times that are included.

        Topics that the bag lacks are passed over. ROS 1 messages have their ROS 2 field names.
        """
        codecs = {channel: self._catalogue.codec(channel) for channel in self._channels_of(topics)}
        readers = {channel: codec.deserialize for channel, codec in codecs.items()}
        return self._convert(readers, start_ns, end_ns, try_flat=True)

    def records(
        self, topics: Iterable[str], start_ns: int | None = None, end_ns: int | None = None
    ) -> Iterator[tuple[str, bytes, int]]:
        """Like `messages`, but serialised as CDR. In a ROS 2 bag this needs no definitions."""
        readers = {
            channel: self._catalogue.codec(channel).to_cdr if channel.encoding == "ros1" else bytes
            for channel in self._channels_of(topics)
        }
        return self._convert(readers, start_ns, end_ns)

    def stamps(self, topics: Iterable[str]) -> Iterator[tuple[str, int | None, int]]:
        """Like `messages`, with only the stamp that each begins with, if it is known to."""
        readers: dict[Channel, Callable[[bytes], int | None]] = {}
        for channel in self._channels_of(topics):
            try:
                readers[channel] = self._catalogue.codec(channel).stamp_ns
            except StressFusionError:
                readers[channel] = lambda _: None
        return self._convert(readers, None, None)

    def codec(self, topic: str) -> Codec:
        """How a topic is read. Raises `StressFusionError` if its type is not defined."""
        return self._catalogue.codec(self._channels[topic][0])

    def definition(self, topic: str) -> str:
        """The ROS 2 definition that goes with a topic's records; empty if there is none."""
        channel = self._channels[topic][0]
        if channel.encoding == "cdr" and channel.definition:
            return channel.definition
        try:
            return self.codec(topic).text
        except StressFusionError:
            return ""

    def _open_parts(self) -> None:
        failures = []
        for file in self.files:
            try:
                self._parts[file] = open_part(file, self._copies)
            except DamageError as error:
                failures.append(f"{file} cannot be read: {error}.")
        if not self._parts:
            raise StressFusionError(failures[0])
        self._notes += failures

    def _gather_topics(self) -> dict[str, Topic]:
        counts: dict[str, Counter[Channel]] = {}
        foreign: Counter[str] = Counter()
        for part in self._parts.values():
            for number, channel in part.channels.items():
                if channel.encoding in _ROS_ENCODINGS and channel.type:
                    counts.setdefault(channel.topic, Counter())[channel] = part.counts[number]
                elif part.counts[number]:
                    foreign[channel.encoding or "an unnamed encoding"] += 1
        topics = {name: self._merge(name, counts[name]) for name in sorted(counts)}
        has_blocks = any(part.blocks for part in self._parts.values())
        if not (has_blocks and any(topic.count for topic in topics.values())):
            raise StressFusionError(self._why_nothing(foreign))
        self._notes += [f"Ignored {n} topic(s) in {kind}, not ROS." for kind, n in foreign.items()]
        return topics

    def _merge(self, name: str, counts: Counter[Channel]) -> Topic:
        """A topic has one type: the commonest, if its publishers disagreed."""
        by_type: Counter[str] = Counter()
        for channel, count in counts.items():
            by_type[type_of(channel)] += count
        (kind, total), *others = by_type.most_common()
        self._notes += [f"{name}: ignored {n:,} messages of {other}." for other, n in others if n]
        self._channels[name] = [item for item, _ in counts.most_common() if type_of(item) == kind]
        return Topic(name, kind, total, self._channels[name][0].qos)

    def _why_nothing(self, foreign: Counter[str]) -> str:
        if foreign:
            return f"{self.path} is not a ROS bag: its messages are in {', '.join(foreign)}."
        for part in self._parts.values():
            if part.damage:
                why = part.damage[min(part.damage)]
                return f"{self.path} has no message that can be read: {why}."
            if part.cut_off:
                return f"{self.path} is empty: it was cut off before its first whole message."
        return f"{self.path} is empty: it holds no messages."

    def _check_counts(self, listed: Metadata) -> None:
        """Note messages that only the metadata knows of, unless something explains them."""
        is_explained = bool(self.notes)
        for name, count in listed.counts.items():
            found = self.topics[name].count if name in self.topics else 0
            if found < count and not is_explained:
                self._notes.append(f"{name}: has {found:,} messages; the metadata lists {count:,}.")
        self._notes += [listed.problem] if listed.problem else []

    def _notes_on(self, file: Path) -> Iterator[str]:
        part = self._parts[file]
        if part.cut_off:
            end_ns = max((block.end_ns for block in part.blocks), default=None)
            where = "before its first message" if end_ns is None else self._at(end_ns)
            yield (
                f"{file.name} is cut off (truncated): it ends {where}, and all that is intact "
                "is read."
            )
        if part.damage:
            place, others = min(part.damage), len(part.damage) - 1
            before = (block.start_ns for block in part.blocks if block.first <= place)
            where = self._at(max(before, default=self.start_ns))
            yield (
                f"{file.name}: skipped a damaged chunk {where}, or its damaged part: "
                f"{part.damage[place]}."
                + (f" {others} more place(s) are damaged." if others else "")
            )
        if unknown := sum(n for key, n in part.counts.items() if key not in part.channels):
            yield f"{file.name}: skipped {unknown:,} message(s) whose topic is damaged or missing."
        if strays := sum(part.strays.values()):
            yield (
                f"{file.name}: {strays:,} message(s) have a stray log time. Each is read at the "
                "time of the message before it, and transforms and calibration at the start."
            )

    def _at(self, log_ns: int) -> str:
        return f"at {(log_ns - self.start_ns) / SECOND_NS:.2f} s"

    def _channels_of(self, topics: Iterable[str]) -> list[Channel]:
        present = [name for name in topics if name in self.topics and self.topics[name].count]
        return [channel for name in present for channel in self._channels[name]]

    def _convert(
        self,
        readers: Mapping[Channel, Callable[[bytes], Any]],
        start_ns: int | None,
        end_ns: int | None,
        try_flat: bool = False,
    ) -> Iterator[tuple[str, Any, int]]:
        start_ns = self.start_ns if start_ns is None else start_ns
        end_ns = self.end_ns if end_ns is None else end_ns
        blocks: list[tuple[int, Callable[[], list[Record]]]] = []
        channels_by_block: list[dict[int, Channel]] = []
        for part in self._parts.values():
            wanted = {key: channel for key, channel in part.channels.items() if channel in readers}
            for block in part.blocks:
                is_wanted = wanted.keys() & (block.channels or wanted)
                if is_wanted and block.end_ns >= start_ns and block.start_ns <= end_ns:
                    blocks.append((block.start_ns, partial(part.records, block, wanted)))
                    channels_by_block.append(wanted)
        unread = Counter({channel.topic: self.topics[channel.topic].count for channel in readers})
        skipped: Counter[str] = Counter()
        for index, records in in_log_order(blocks):
            records = [record for record in records if start_ns <= record[0] <= end_ns]
            batches: dict[int, list[bytes]] = defaultdict(list)
            for _, key, data in records:
                batches[key].append(data)
            results = {}
            for key, batch in batches.items():
                channel = channels_by_block[index][key]
                flat = self._catalogue.codec(channel).deserialize_flat(batch) if try_flat else None
                results[key] = channel.topic, flat or _each(readers[channel], channel, batch)
                unread[channel.topic] -= len(batch)
            for log_ns, key, _ in records:
                topic, messages = results[key]
                if (message := next(messages)) is _SKIPPED:
                    skipped[topic] += 1
                    self.skipped |= skipped
                else:
                    yield topic, message, log_ns
        if start_ns <= self.start_ns and end_ns >= self.end_ns:
            self._lost |= unread


def _each(read: Callable[[bytes], Any], channel: Channel, batch: list[bytes]) -> Iterator[Any]:
    """What `read` makes of each serialised message, or `_SKIPPED`."""
    for data in batch:
        try:
            is_packed = data[:4] == ZSTD_MAGIC and channel.encoding == "cdr"
            yield read(decompress_message(data) if is_packed else data)
        except _UNREADABLE:
            yield _SKIPPED
