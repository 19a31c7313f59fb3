"""Indexed MCAP with zstd chunks.

The mcap library spends 4 µs on each message, so here it writes only the other records.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode

from rosbag_tools.bags.compression import zstd_packer
from rosbag_tools.bags.mcap_file import MAGIC
from stress_fusion.progress import tracked
from stress_fusion.sensors.samples import Array

CHUNK_BYTES = 1 << 20
_MESSAGE = struct.Struct("<BQHIQQ")
_MESSAGE_ROW = np.dtype("u1,<u8,<u2,<u4,<u8,<u8")
"""The same: opcode, length, channel, sequence number, log time and publish time."""
_PREFIX = struct.Struct("<BQ")
_LENGTH = _MESSAGE.size - _PREFIX.size
_MESSAGE_OPCODE = int(Opcode.MESSAGE)


class Run(NamedTuple):
    """Messages of one size on one channel."""

    channel: int
    times_ns: Array
    size: int
    serialize: Callable[[Array], Array]
    """Gives a row of bytes for each of the messages with these numbers."""


class McapWriter:
    """A message's publish time is its log time."""

    def __init__(self, stream: BinaryIO, profile: str) -> None:
        self._stream = stream
        self._pack = zstd_packer()
        self._schemas: list[records.Schema] = []
        self._channels: list[records.Channel] = []
        self._chunks: list[records.ChunkIndex] = []
        self._metadata: list[records.MetadataIndex] = []
        self._chunk = bytearray()
        self._entries: list[int] = []
        """The channel, log time and offset of each message in the chunk, in turn."""
        self.counts: Counter[int] = Counter()
        """By channel, in the chunks that are finished."""
        stream.write(MAGIC + _bytes(records.Header(profile, "stress_fusion")))

    @property
    def span_ns(self) -> tuple[int, int]:
        """The first and last log time in the chunks that are finished."""
        times = [t for x in self._chunks for t in (x.message_start_time, x.message_end_time)]
        return min(times, default=0), max(times, default=0)

    def add_schema(self, name: str, encoding: str, data: bytes) -> int:
        """Gives its number."""
        number = len(self._schemas) + 1
        self._schemas.append(records.Schema(id=number, name=name, encoding=encoding, data=data))
        self._chunk += _bytes(self._schemas[-1])
        return number

    def add_channel(self, topic: str, encoding: str, schema: int, settings: dict[str, str]) -> int:
        """Gives its number."""
        number = len(self._channels) + 1
        self._channels.append(records.Channel(number, topic, encoding, settings, schema))
        self._chunk += _bytes(self._channels[-1])
        return number

    def add_metadata(self, name: str, fields: dict[str, str]) -> None:
        """Write a metadata record."""
        data = _bytes(records.Metadata(name, fields))
        self._metadata.append(records.MetadataIndex(self._stream.tell(), len(data), name))
        self._stream.write(data)

    def add_message(self, channel: int, log_ns: int, data: bytes | memoryview) -> None:
        """Add one message."""
        chunk = self._chunk
        self._entries += channel, log_ns, len(chunk)
        chunk += _MESSAGE.pack(_MESSAGE_OPCODE, _LENGTH + len(data), channel, 0, log_ns, log_ns)
        chunk += data
        if len(chunk) > CHUNK_BYTES:
            self.finish_chunk()

    def add_runs(self, runs: Sequence[Run]) -> None:
        """Add all their messages by time, a chunk at once. Equal times keep the given order."""
        self.finish_chunk()
        times_ns = np.concatenate([run.times_ns for run in runs])
        order = times_ns.argsort(kind="stable")
        firsts = np.cumsum([0, *(len(run.times_ns) for run in runs)])
        channels, sizes = np.array([(run.channel, _MESSAGE.size + run.size) for run in runs]).T
        step = 1 + CHUNK_BYTES * len(order) // int(np.diff(firsts) @ sizes)
        for first in tracked(range(0, len(order), step), "Converting"):
            picked = order[first : first + step]
            which = firsts.searchsorted(picked, "right") - 1
            ends = len(self._chunk) + sizes[which].cumsum()
            offsets, chunk = ends - sizes[which], np.empty(ends[-1], np.uint8)
            chunk[: len(self._chunk)] = self._chunk
            for number in np.flatnonzero(np.bincount(which)).tolist():
                run, is_own = runs[number], which == number
                rows = picked[is_own] - firsts[number]
                heads = np.zeros(len(rows), _MESSAGE_ROW)
                heads[:] = _MESSAGE_OPCODE, _LENGTH + run.size, run.channel, 0, 0, 0
                heads["f4"] = heads["f5"] = run.times_ns[rows]
                _place(chunk, offsets[is_own], heads)
                _place(chunk, offsets[is_own] + _MESSAGE.size, run.serialize(rows))
            entries = np.column_stack([channels[which], times_ns[picked], offsets])
            self._write_chunk(chunk.data, entries)

    def finish_chunk(self) -> None:
        """Write the messages that were added so far."""
        if self._entries:
            self._write_chunk(self._chunk, np.array(self._entries, np.uint64).reshape(-1, 3))

    def finish(self) -> None:
        """Write the summary."""
        self.finish_chunk()
        self._stream.write(_bytes(records.DataEnd(0)))
        start_ns, end_ns = self.span_ns
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(self._channels),
            channel_message_counts=self.counts,
            chunk_count=len(self._chunks),
            message_count=self.counts.total(),
            message_start_time=start_ns,
            message_end_time=end_ns,
            metadata_count=len(self._metadata),
            schema_count=len(self._schemas),
        )
        groups: dict[Opcode, Sequence[records.McapRecord]] = {
            Opcode.SCHEMA: self._schemas,
            Opcode.CHANNEL: self._channels,
            Opcode.STATISTICS: [statistics],
            Opcode.CHUNK_INDEX: self._chunks,
            Opcode.METADATA_INDEX: self._metadata,
        }
        start, summary, offsets = self._stream.tell(), b"", b""
        for opcode, group in groups.items():
            data = b"".join(map(_bytes, group))
            offsets += _bytes(records.SummaryOffset(opcode, start + len(summary), len(data)))
            summary += data
        summary += offsets + _bytes(records.Footer(start, start + len(summary), 0))[:-4]
        self._stream.write(summary + zlib.crc32(summary).to_bytes(4, "little") + MAGIC)

    def _write_chunk(self, data: bytearray | memoryview, entries: Array) -> None:
        packed, stream = self._pack(data), self._stream
        shared = {
            "message_start_time": int(entries[:, 1].min()),
            "message_end_time": int(entries[:, 1].max()),
            "uncompressed_size": len(data),
        }
        start, offsets = stream.tell(), {}
        length = stream.write(
            _bytes(records.Chunk("zstd", packed, uncompressed_crc=zlib.crc32(data), **shared))
        )
        for channel in sorted(set(entries[:, 0].tolist())):
            pairs = entries[entries[:, 0] == channel, 1:].astype("<u8")
            self.counts[channel] += len(pairs)
            offsets[channel] = stream.tell()
            body = struct.pack("<HI", channel, pairs.nbytes) + pairs.tobytes()
            stream.write(_PREFIX.pack(Opcode.MESSAGE_INDEX, len(body)) + body)
        self._chunks.append(
            records.ChunkIndex(
                chunk_start_offset=start,
                chunk_length=length,
                compression="zstd",
                compressed_size=len(packed),
                message_index_offsets=offsets,
                message_index_length=stream.tell() - start - length,
                **shared,
            )
        )
        self._chunk, self._entries = bytearray(), []


def _bytes(record: records.McapRecord) -> bytes:
    record.write(builder := RecordBuilder())
    return builder.end()


def _place(chunk: Array, offsets: Array, rows: Array) -> None:
    """Copy each row to its offset, through a view in which a row begins at every byte."""
    size = rows.nbytes // len(rows)
    places: Array = np.ndarray(len(chunk) - size + 1, f"V{size}", chunk, strides=1)
    places[offsets] = np.frombuffer(rows, places.dtype)
