"""ROS 1 bags, read here because the libraries need the index that a crash leaves out."""

import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from rosbag_tools.bags.compression import check_size, decompress, written_size
from rosbag_tools.bags.qos import LATCHED
from rosbag_tools.bags.storage import Block, Channel, DamageError, Record, Storage
from stress_fusion.ticks import SECOND_NS

MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"
_MAX_HEADER_BYTES = 1 << 20
_SIZE = struct.Struct("<I")
_MALFORMED = (struct.error, KeyError)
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
    seconds, nanoseconds = struct.unpack("<II", field)
    return int(seconds * SECOND_NS + nanoseconds)


def _records(data: bytes) -> Iterator[tuple[Fields, int, int]]:
    """The header of each whole record, and the start and end of its data."""
    at = 0
    try:
        while at < len(data):
            header_end = at + 4 + _SIZE.unpack_from(data, at)[0]
            end = header_end + 4 + _SIZE.unpack_from(data, header_end)[0]
            fields = _fields(data[at + 4 : header_end])
            if end > len(data) or b"op" not in fields:
                return
            yield fields, header_end + 4, end
            at = end
    except struct.error:
        return


def _header_at(file: BinaryIO, at: int) -> tuple[Fields, int]:
    """The header of the record at an offset and the size of its data, which comes next."""
    file.seek(at)
    (size,) = _SIZE.unpack(file.read(4))
    if not 0 < size <= _MAX_HEADER_BYTES:
        raise struct.error("not a record")
    return _fields(file.read(size)), _SIZE.unpack(file.read(4))[0]


def _content(file: BinaryIO, first: int, last: int) -> bytes:
    """The records in a chunk. One that was still being written declares no sizes."""
    fields, size = _header_at(file, first)
    packed = file.read(check_size(max(0, min(size or last, last - file.tell()))))
    method = fields[b"compression"].decode(errors="replace")
    return decompress(packed, method, _number(fields[b"size"]) or None)


class Ros1File(Storage):
    """A block is a chunk, from its byte offset to no further than another."""

    def index(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                header, size = _header_at(file, len(MAGIC))
            except struct.error:
                self.cut_off = True
                return
            if header.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
                raise DamageError("it is encrypted; run `rosbag decrypt` first")
            first_at = file.tell() + size
            try:
                indexed = self._read_index(file, header)
            except (*_MALFORMED, DamageError):
                indexed = False
            if not indexed:
                self.blocks.clear()
                self.counts.clear()
                self._scan(file, first_at, _number(header.get(b"index_pos", b"")))

    def read(self, path: Path, block: Block, wanted: Collection[int]) -> list[Record]:
        try:
            with path.open("rb") as file:
                data = _content(file, block.first, block.last)
            return [
                (_time_ns(fields[b"time"]), self.channels[number], data[start:end])
                for fields, start, end in _records(data)
                if fields[b"op"] == _MESSAGE and (number := _number(fields[b"conn"])) in wanted
            ]
        except _MALFORMED as error:
            raise DamageError("a record in it is malformed") from error

    def _read_index(self, file: BinaryIO, header: Fields) -> bool:
        index_at, size = _number(header[b"index_pos"]), file.seek(0, 2)
        if not 0 < index_at < size:
            return False
        file.seek(index_at)
        data = file.read(check_size(size - index_at))
        chunks = 0
        for fields, start, end in _records(data):
            if fields[b"op"] == _CONNECTION:
                self._declare(fields, data[start:end])
            elif fields[b"op"] == _CHUNK_INFO:
                chunks += 1
                counts = dict(struct.iter_unpack("<II", data[start:end]))
                span = _time_ns(fields[b"start_time"]), _time_ns(fields[b"end_time"])
                at = _number(fields[b"chunk_pos"])
                if at >= index_at:
                    return False
                if counts:
                    self.counts.update(counts)
                    self.blocks.append(Block(*span, frozenset(counts), at, index_at))
        known = self.counts.keys() <= self.channels.keys()
        return known and chunks == _number(header[b"chunk_count"])

    def _scan(self, file: BinaryIO, at: int, index_at: int) -> None:
        size = written_size(file)
        self.cut_off = not 0 < index_at <= size
        while at < size:
            try:
                fields, length = _header_at(file, at)
            except struct.error:
                self.cut_off = self.cut_off or at < index_at
                return
            end = min(file.tell() + length, size)
            if fields.get(b"op") == _CHUNK:
                end = end if length else size
                self._scan_chunk(file, at, end)
            at = end

    def _scan_chunk(self, file: BinaryIO, first: int, last: int) -> None:
        entries = []
        try:
            data = _content(file, first, last)
            for fields, start, end in _records(data):
                if fields[b"op"] == _MESSAGE:
                    entries.append((_time_ns(fields[b"time"]), _number(fields[b"conn"])))
                elif fields[b"op"] == _CONNECTION:
                    self._declare(fields, data[start:end])
        except DamageError as error:
            self.damage.append(str(error))
        except _MALFORMED:
            self.damage.append("a record in it is malformed")
        self.add_block(entries, first, last)

    def _declare(self, header: Fields, data: bytes) -> None:
        details = {key: value.decode(errors="replace") for key, value in _fields(data).items()}
        self.channels[_number(header[b"conn"])] = Channel(
            topic=header[b"topic"].decode(errors="replace"),
            type=details[b"type"],
            encoding="ros1",
            definition=details.get(b"message_definition", ""),
            qos=LATCHED if details.get(b"latching") == "1" else "",
        )
