"""ROS 1 bags, read here because the libraries need the index that a crash leaves out."""

import re
import struct
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise

from rosbag_tools.bags.chunks import BAD_RECORD, MALFORMED, ChunkedFile, FileBytes, Frame
from rosbag_tools.bags.compression import decompress
from rosbag_tools.bags.qos import LATCHED
from rosbag_tools.bags.storage import Block, Channel, DamageError, Record
from stress_fusion.ticks import SECOND_NS

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _BAG_HEADER, _INDEX_DATA, _CHUNK, _CHUNK_INFO, _CONNECTION = range(2, 8)
_REQUIRED = {
    _MESSAGE: {b"conn", b"time"},
    _BAG_HEADER: {b"index_pos", b"chunk_count"},
    _INDEX_DATA: {b"conn", b"count"},
    _CHUNK: {b"compression", b"size"},
    _CHUNK_INFO: {b"chunk_pos", b"start_time", b"end_time", b"count"},
    _CONNECTION: {b"conn", b"topic"},
}
_MAX_HEADER_BYTES = 1 << 16
_SIZE = struct.Struct("<I")
Fields = dict[bytes, bytes]


def _fields(data: bytes) -> Fields:
    fields, at = {}, 0
    while at < len(data):
        start = at + 4
        at = start + _SIZE.unpack_from(data, at)[0]
        name, _, value = data[start:at].partition(b"=")
        if not name:
            break
        fields[name] = value
    return fields


def _number(field: bytes) -> int:
    return int.from_bytes(field, "little")


def _time_ns(field: bytes) -> int:
    return _number(field[:4]) * SECOND_NS + _number(field[4:8])


class Ros1File(ChunkedFile):
    """A block is a chunk. A record's parsed header is its fields, and where its data starts."""

    message_opcode = _MESSAGE
    signature = re.compile(rb"(?=..\0\0.\0\0\0(op|conn|time|compression|size)=)", re.DOTALL)

    def index(self) -> None:
        with self.locate().open("rb") as file:
            header = self.parse(file.read(_MAX_HEADER_BYTES), len(MAGIC))
        self._header: Fields = header[3][0] if header else {}
        if self._header.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
            raise DamageError("it is encrypted; run `rosbag decrypt` first")
        super().index()

    def parse(self, data: bytes | FileBytes, at: int) -> Frame | None:
        body = at + 8 + _number(data[at : at + 4])
        if body - at > _MAX_HEADER_BYTES or body > len(data):
            return None
        try:
            fields = _fields(data[at + 4 : body - 4])
            opcode, end = _number(fields[b"op"]), body + _number(data[body - 4 : body])
            is_complete = fields.keys() >= _REQUIRED[opcode]
        except MALFORMED:
            return None
        if opcode == _CHUNK and (end > len(data) or (end == body and self.cut_off)):
            end = len(data)  # One that was still being written declares no sizes.
        return (opcode, at, end, (fields, body)) if is_complete and end <= len(data) else None

    def read_index(self, data: FileBytes) -> bool:
        index_at = _number(self._header[b"index_pos"])
        if not 0 < index_at < len(data):
            return False
        chunks, total = {}, Counter[int]()
        for opcode, start, end, header in self.frames(data, index_at):
            if opcode not in (_CONNECTION, _CHUNK_INFO):
                return False
            fields, content = header[0], data[header[1] : end]
            if opcode == _CONNECTION:
                self._declare(fields, content, start)
                continue
            counts = dict(struct.iter_unpack("<II", content))
            span = _time_ns(fields[b"start_time"]), _time_ns(fields[b"end_time"])
            listed = sum(map(bool, counts.values()))
            if listed != _number(fields[b"count"]) or (counts and span[0] > span[1]):
                return False
            chunks[_number(fields[b"chunk_pos"])] = *span, frozenset(counts)
            total.update(counts)
        if len(chunks) != _number(self._header[b"chunk_count"]) or total.keys() - self.channels:
            return False
        for first, last in pairwise([*sorted(chunks), index_at]):
            if chunks[first][2]:
                self.blocks.append(Block(*chunks[first], first, last))
        self.counts = total
        self.check_topics()
        return True

    def scan(self, data: FileBytes) -> None:
        self.cut_off = not 0 < _number(self._header.get(b"index_pos", b"")) <= len(data)
        index_at = len(data) if self.cut_off else _number(self._header[b"index_pos"])
        for opcode, start, end, _ in self.frames(data, len(MAGIC)):
            if opcode == _CHUNK:
                self.add_block(self.read(start, end, ()), start, end)
            elif opcode in (0, _MESSAGE) and end < len(data):
                self.damage.setdefault(start, BAD_RECORD)
            elif not opcode and start < index_at:
                self.cut_off = True

    def read_block(
        self, file: FileBytes, first: int, last: int, wanted: Collection[int]
    ) -> list[Record]:
        chunk = self.parse(file, first)
        if not chunk:
            raise DamageError("a chunk's header is malformed")
        (fields, body), is_cut = chunk[3], self.cut_off and last == len(file)
        size, method = _number(fields[b"size"]), fields[b"compression"].decode(errors="replace")
        data = decompress(file[body : min(chunk[2], last)], method, size or None)
        if len(data) != size and not is_cut:
            self.damage.setdefault(first, "a chunk's size is wrong")
        records = []
        for opcode, _, end, header in self.frames(data):
            if opcode == _MESSAGE:
                fields, start = header
                number = _number(fields[b"conn"])
                content = data[start:end] if number in wanted else b""
                records.append((_time_ns(fields[b"time"]), number, content))
            elif opcode == _CONNECTION:
                with suppress(*MALFORMED):  # The index declares it again.
                    self._declare(header[0], data[header[1] : end], first)
            elif not (is_cut and end == len(data)):
                self.damage.setdefault(first, BAD_RECORD)
        return records

    def _declare(self, header: Fields, data: bytes, at: int) -> None:
        details = {key: value.decode(errors="replace") for key, value in _fields(data).items()}
        channel = Channel(
            topic=header[b"topic"].decode(errors="replace"),
            type=details[b"type"],
            encoding="ros1",
            definition=details.get(b"message_definition", ""),
            qos=LATCHED if details.get(b"latching") == "1" else "",
        )
        self.declare(_number(header[b"conn"]), channel, at)
