"""What MCAP and ROS 1 have in common: chunks of records that each state their own length."""

import re
import struct
from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, ClassVar

from rosbag_tools.bags.compression import check_size, written_size
from rosbag_tools.bags.storage import Channel, DamageError, Record, Storage

MALFORMED = (struct.error, KeyError, DamageError)
BAD_RECORD = "a record is malformed"
Frame = tuple[int, int, int, Any]
"""A record's opcode (0 for bytes that are no record), its start and end, and its parsed header."""

_SEARCH_BYTES = 1 << 16


@dataclass
class FileBytes:
    """A file that is sliced like `bytes`, without being in memory."""

    file: BinaryIO
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, span: slice) -> bytes:
        self.file.seek(min(span.start, self.size))
        return self.file.read(check_size(max(0, min(span.stop, self.size) - span.start)))


class ChunkedFile(Storage):
    """A file with an index at its end. A block lies between two byte offsets."""

    message_opcode: ClassVar[int]
    signature: ClassVar[re.Pattern[bytes]]
    """Matches where a record may start."""

    def index(self) -> None:
        with self.locate().open("rb") as file:
            self.size = file.seek(0, 2)
            with suppress(*MALFORMED):
                if self.read_index(FileBytes(file, self.size)):
                    return
            listed, self.channels, self.blocks = self.channels, {}, []
            counts, self.counts = self.counts, Counter()
            self.size = written_size(file)
            self.scan(FileBytes(file, self.size))
        # What the index did tell makes up for records that were lost.
        self.channels = self.channels | listed | {k: v for k, v in self.channels.items() if v.type}
        self.counts |= counts

    def read(self, first: int, last: int, wanted: Collection[int]) -> list[Record]:
        try:
            with self.locate().open("rb") as file:
                return self.read_block(FileBytes(file, self.size), first, last, wanted)
        except MALFORMED as error:
            self.damage.setdefault(first, str(error) if type(error) is DamageError else BAD_RECORD)
            return []

    def check_topics(self) -> None:
        """Compare the topics of an index that has no checksum with those in the chunks."""
        first_blocks = {key: block for block in reversed(self.blocks) for key in block.channels}
        for block in set(first_blocks.values()):
            self.read(block.first, block.last, ())

    def declare(self, number: int, channel: Channel, at: int) -> None:
        """Add a channel, which a file may declare several times."""
        known = self.channels.setdefault(number, channel)
        if known.topic != channel.topic:
            self.damage.setdefault(at, f"{known.topic!r} is also called {channel.topic!r}")

    def frames(self, data: bytes | FileBytes, at: int = 0) -> Iterator[Frame]:
        """Each record, and each damaged stretch up to the next record that can be found."""
        previous, size, parse = None, len(data), self.parse
        while at < size:
            frame = parse(data, at)
            if frame is None:
                # The damage may be the length of the message before, which then hides others.
                start = previous[1] if previous and previous[0] == self.message_opcode else at
                resume = self._next_record(data, start + 1)
                if resume < at:
                    at, previous = start, None
                frame = 0, at, resume, None
            if previous:
                yield previous
            previous, at = frame, frame[2]
        if previous:
            yield previous

    def _next_record(self, data: bytes | FileBytes, start: int) -> int:
        """The first offset with a record that another record, or the end, follows."""
        for window in range(start, len(data), _SEARCH_BYTES):
            for match in self.signature.finditer(data[window : window + _SEARCH_BYTES + 32]):
                frame = self.parse(data, window + match.start())
                if frame and (frame[2] == len(data) or self.parse(data, frame[2])):
                    return frame[1]
        return len(data)

    @abstractmethod
    def parse(self, data: bytes | FileBytes, at: int) -> Frame | None:
        """The record at an offset, if there is a well-formed one. Only a chunk may be cut off."""

    @abstractmethod
    def read_index(self, data: FileBytes) -> bool:
        """Read the file's own index, and say whether it is complete and consistent."""

    @abstractmethod
    def scan(self, data: FileBytes) -> None:
        """Find the blocks by going through the whole file."""

    @abstractmethod
    def read_block(
        self, file: FileBytes, first: int, last: int, wanted: Collection[int]
    ) -> list[Record]:
        """As `read`, but it raises one of `MALFORMED` if nothing in the block can be used."""
