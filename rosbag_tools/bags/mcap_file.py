"""MCAP files, read here because the libraries give up on one that was cut off."""

import re
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcap.opcode import Opcode

from rosbag_tools.bags.chunks import BAD_RECORD, ChunkedFile, FileBytes, Frame
from rosbag_tools.bags.compression import decompress
from rosbag_tools.bags.storage import BLOCK_BYTES, Block, Channel, DamageError, Record

MAGIC = b"\x89MCAP0\r\n"
OUR_METADATA = "stress_fusion."
"""How the names of the metadata records begin that we write and read."""

_PREFIX = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<9xH4xQ8x")
_FOOTER = struct.Struct("<BQQ8xI8s")
_MESSAGE_OPCODE = int(Opcode.MESSAGE)
_LAYOUTS: dict[int, tuple[int, tuple[int, ...], int]] = {
    Opcode.HEADER: (0, (4, 4), 0),
    Opcode.FOOTER: (20, (), 0),
    Opcode.SCHEMA: (2, (4, 4, 4), 0),
    Opcode.CHANNEL: (4, (4, 4, 4), 0),
    Opcode.CHUNK: (28, (4, 8), 0),
    Opcode.MESSAGE_INDEX: (2, (4,), 0),
    Opcode.ATTACHMENT: (16, (4, 4, 8), 4),
    Opcode.METADATA: (0, (4, 4), 0),
    Opcode.DATA_END: (4, (), 0),
}
"""A record's leading bytes, the width of each variable field's length, and its trailing bytes."""


class _Fields:
    """Reads the fields of one record in turn."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def numbers(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self.data, self.at)
        self.at += struct.calcsize(f"<{layout}")
        return values

    def blob(self, length_layout: str = "I") -> bytes:
        (size,) = self.numbers(length_layout)
        self.at += size
        return self.data[self.at - size : self.at]

    def text(self) -> str:
        return self.blob().decode(errors="replace")

    def texts(self) -> dict[str, str]:
        pairs, result = _Fields(self.blob()), {}
        while pairs.at < len(pairs.data):
            key = pairs.text()
            result[key] = pairs.text()
        return result

    def by_channel(self) -> dict[int, int]:
        return dict(struct.iter_unpack("<HQ", self.blob()))


class McapFile(ChunkedFile):
    """A block is a chunk, or a run of records outside chunks."""

    message_opcode = _MESSAGE_OPCODE
    signature = re.compile(rb"[\x03-\x07\x0c\x0f](?=(?!\0{4}).{4}\0{4})", re.DOTALL)

    def __init__(self, locate: Callable[[], Path]) -> None:
        super().__init__(locate)
        self._schemas: dict[int, tuple[str, str, str]] = {}

    def parse(self, data: bytes | FileBytes, at: int) -> Frame | None:
        try:
            opcode, length = _PREFIX.unpack(data[at : at + 9])
        except struct.error:
            return None
        end = at + 9 + length
        if opcode == _MESSAGE_OPCODE:
            return (opcode, at, end, None) if at + _MESSAGE.size <= end <= len(data) else None
        if opcode not in _LAYOUTS or (end > len(data) and opcode != Opcode.CHUNK):
            return None
        leading, widths, trailing = _LAYOUTS[opcode]
        field = at + 9 + leading
        for width in widths:
            field += width + int.from_bytes(data[field : field + width], "little")
        return (opcode, at, min(end, len(data)), None) if field + trailing == end else None

    def read_index(self, data: FileBytes) -> bool:
        footer_at = max(0, len(data) - _FOOTER.size)
        footer = data[footer_at : len(data)]
        opcode, _, summary_at, checksum, magic = _FOOTER.unpack(footer)
        if (opcode, magic) != (Opcode.FOOTER, MAGIC) or not 0 < summary_at < footer_at:
            return False
        summary, chunks_missing = _Fields(data[summary_at:footer_at]), 0
        while summary.at < len(summary.data):
            (opcode,), fields = summary.numbers("B"), _Fields(summary.blob("Q"))
            if opcode == Opcode.CHUNK_INDEX:
                start_ns, end_ns, at, length = fields.numbers("QQQQ")
                channels = frozenset(fields.by_channel())
                if at + length > summary_at or (channels and start_ns > end_ns):
                    return False
                chunks_missing -= 1
                if channels or start_ns <= end_ns != 0:  # Or it holds only schemas and channels.
                    self.blocks.append(Block(start_ns, end_ns, channels, at, at + length))
            elif opcode == Opcode.STATISTICS:
                total, chunks = fields.numbers("Q14xI16x")
                chunks_missing += chunks
                if (counts := Counter(fields.by_channel())).total() == total:
                    self.counts = counts
            elif opcode == Opcode.METADATA_INDEX:
                at, length = fields.numbers("QQ")
                if fields.text().startswith(OUR_METADATA):
                    self._declare(Opcode.METADATA, _Fields(data[at + 9 : at + length]), at)
            else:
                self._declare(opcode, fields, summary_at)
        used = set(self.counts).union(*(block.channels for block in self.blocks))
        named = all(key in self.channels and self.channels[key].type for key in used)
        if chunks_missing or not (self.blocks and self.counts and named):
            return False
        if not checksum:
            self.check_topics()
        return not checksum or zlib.crc32(summary.data + footer[:-12]) == checksum

    def scan(self, data: FileBytes) -> None:
        self.cut_off = True
        first = last = len(MAGIC)
        for opcode, start, end, _ in self.frames(data, first):
            if opcode in (Opcode.DATA_END, Opcode.FOOTER):
                self.cut_off = False
                break
            is_loose = opcode in (_MESSAGE_OPCODE, Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA)
            if not is_loose or last - first > BLOCK_BYTES:
                self._scan_block(first, last)
                first = start if is_loose else end
            last = end
            if opcode == Opcode.CHUNK:
                self._scan_block(start, end)
            elif not opcode and end < len(data):
                self.damage[start] = BAD_RECORD
        self._scan_block(first, last)

    def read_block(
        self, file: FileBytes, first: int, last: int, wanted: Collection[int]
    ) -> list[Record]:
        data, method, is_cut, is_intact = file[first:last], "", False, True
        if data[:1] == bytes([Opcode.CHUNK]):
            fields = _Fields(data)
            size, checksum = fields.numbers("25xQI")
            method = fields.text()
            data = decompress(fields.blob("Q"), method, size)
            is_cut = fields.at > len(fields.data) and last == len(file)
            is_intact = is_cut or (
                len(data) == size and (not checksum or zlib.crc32(data) == checksum)
            )
        records, has_bad_record = [], False
        for opcode, start, end, _ in self.frames(data):
            if opcode == _MESSAGE_OPCODE:
                number, log_ns = _MESSAGE.unpack_from(data, start)
                body = data[start + _MESSAGE.size : end] if number in wanted else b""
                records.append((log_ns, number, body))
            elif opcode:
                with suppress(struct.error):  # Its messages are then on an unknown channel.
                    self._declare(opcode, _Fields(data[start + 9 : end]), first)
            elif not (is_cut and end == len(data)):
                has_bad_record = True
                self.damage.setdefault(first, BAD_RECORD)
        # Unless a bad record in plain bytes explains the checksum, any value might be wrong.
        if not is_intact and (method or not has_bad_record):
            raise DamageError("a chunk's checksum or size is wrong")
        return records

    def _scan_block(self, first: int, last: int) -> None:
        if first < last:
            self.add_block(self.read(first, last, ()), first, last)

    def _declare(self, opcode: int, fields: _Fields, at: int) -> None:
        if opcode == Opcode.SCHEMA:
            (number,) = fields.numbers("H")
            self._schemas[number] = fields.text(), fields.text(), fields.text()
        elif opcode == Opcode.CHANNEL:
            number, schema = fields.numbers("HH")
            topic, encoding, settings = fields.text(), fields.text(), fields.texts()
            name, language, definition = self._schemas.get(schema, ("", "", ""))
            if language == "omgidl":
                encoding = language
            qos = settings.get("offered_qos_profiles", "")
            self.declare(number, Channel(topic, name, encoding, definition, qos), at)
        elif opcode == Opcode.METADATA and (name := fields.text()).startswith(OUR_METADATA):
            self.metadata[name] = fields.texts()
