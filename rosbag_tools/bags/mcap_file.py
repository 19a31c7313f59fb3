"""MCAP files, read here because the libraries give up on one that was cut off."""

import struct
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mcap.opcode import Opcode

from rosbag_tools.bags.compression import check_size, decompress, written_size
from rosbag_tools.bags.storage import BLOCK_BYTES, Block, Channel, DamageError, Record, Storage

MAGIC = b"\x89MCAP0\r\n"
OUR_METADATA = "stress_fusion."
"""How the names of the metadata records begin that we write and read."""

_PREFIX = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<H4xQ8x")
_FOOTER = struct.Struct("<BQQ8xI8s")
_MESSAGE_OPCODE = int(Opcode.MESSAGE)


class _Fields:
    """Reads the fields of one record in turn."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def numbers(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self.data, self.at)
        self.at += struct.calcsize(f"<{layout}")
        return values

    def blob(self) -> bytes:
        (size,) = self.numbers("I")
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


def _records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The opcode, start and end of each whole record."""
    at, size = 0, len(data)
    while at + _PREFIX.size <= size:
        opcode, length = _PREFIX.unpack_from(data, at)
        start = at + _PREFIX.size
        at = start + length
        if not opcode or at > size:
            return
        yield opcode, start, at


def _content(data: bytes) -> bytes:
    """The records of a block: unpacked if it is a chunk, which may be cut short."""
    if data[:1] != bytes([Opcode.CHUNK]):
        return data
    fields = _Fields(data)
    try:
        size, checksum = fields.numbers("25xQI")
        method = fields.text()
        (packed_size,) = fields.numbers("Q")
    except struct.error:
        return b""
    packed = data[fields.at : fields.at + packed_size]
    content = decompress(packed, method, size)
    whole = len(packed) == packed_size
    if whole and (len(content) != size or (checksum and zlib.crc32(content) != checksum)):
        raise DamageError("its checksum or size is wrong")
    return content


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(check_size(end - start))


class McapFile(Storage):
    """A block is a chunk, or a run of messages outside chunks, between two byte offsets."""

    def __init__(self) -> None:
        super().__init__()
        self._schemas: dict[int, tuple[str, str, str]] = {}

    def index(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                indexed = self._read_summary(file)
            except (struct.error, DamageError):
                indexed = False
            if not indexed:
                self.blocks.clear()
                self.counts.clear()
                self._scan(file)

    def read(self, path: Path, block: Block, wanted: Collection[int]) -> list[Record]:
        with path.open("rb") as file:
            data = _content(_read(file, block.first, block.last))
        found = []
        for opcode, start, end in _records(data):
            if opcode == _MESSAGE_OPCODE and end - start >= _MESSAGE.size:
                channel, log_ns = _MESSAGE.unpack_from(data, start)
                if channel in wanted:
                    body = data[start + _MESSAGE.size : end]
                    found.append((log_ns, self.channels[channel], body))
        return found

    def _read_summary(self, file: BinaryIO) -> bool:
        """Whether the summary at the end of the file tells all that we need."""
        size = file.seek(0, 2)
        footer_at = max(0, size - _FOOTER.size)
        footer = _read(file, footer_at, size)
        opcode, _, summary_at, checksum, magic = _FOOTER.unpack(footer)
        if (opcode, magic) != (Opcode.FOOTER, MAGIC) or not 0 < summary_at < footer_at:
            return False
        data = _read(file, summary_at, footer_at)
        if checksum and zlib.crc32(data + footer[:-12]) != checksum:
            return False
        for opcode, start, end in _records(data):
            fields = _Fields(data[start:end])
            if opcode == Opcode.CHUNK_INDEX:
                start_ns, end_ns, at, length = fields.numbers("QQQQ")
                if at + length > size:
                    return False
                channels = frozenset(fields.by_channel())
                if channels or end_ns:  # Otherwise it holds only schemas and channels.
                    self.blocks.append(Block(start_ns, end_ns, channels, at, at + length))
            elif opcode == Opcode.STATISTICS:
                fields.numbers("42x")
                self.counts.update(fields.by_channel())
            elif opcode == Opcode.METADATA_INDEX:
                at, length = fields.numbers("QQ")
                if fields.text().startswith(OUR_METADATA) and at + length <= size:
                    self._declare(Opcode.METADATA, _read(file, at, at + length)[_PREFIX.size :])
            else:
                self._declare(opcode, fields.data)
        self.blocks = [block for block in self.blocks if block.start_ns <= block.end_ns]
        named = all(key in self.channels and self.channels[key].type for key in self.counts)
        return bool(self.blocks and self.counts and named)

    def _scan(self, file: BinaryIO) -> None:
        size = written_size(file)
        at = run_at = len(MAGIC)
        self.cut_off = True
        while at + _PREFIX.size <= size:
            opcode, length = _PREFIX.unpack(_read(file, at, at + _PREFIX.size))
            if opcode in (0, Opcode.DATA_END, Opcode.FOOTER):
                self.cut_off = not opcode
                break
            end = min(at + _PREFIX.size + length, size)
            if opcode in (Opcode.CHUNK, Opcode.ATTACHMENT) or at - run_at > BLOCK_BYTES:
                self._scan_block(file, run_at, at)
                run_at = at
            if opcode == Opcode.CHUNK:
                self._scan_block(file, at, end)
            if opcode in (Opcode.CHUNK, Opcode.ATTACHMENT):
                run_at = end
            at = end
        self._scan_block(file, run_at, at)

    def _scan_block(self, file: BinaryIO, first: int, last: int) -> None:
        entries = []
        try:
            data = _content(_read(file, first, last))
            for opcode, start, end in _records(data):
                if opcode != _MESSAGE_OPCODE:
                    self._declare(opcode, data[start:end])
                elif end - start >= _MESSAGE.size:
                    channel, log_ns = _MESSAGE.unpack_from(data, start)
                    entries.append((log_ns, channel))
        except DamageError as error:
            self.damage.append(str(error))
        except struct.error:
            self.damage.append("a record in it is malformed")
        self.add_block(entries, first, last)

    def _declare(self, opcode: int, data: bytes) -> None:
        fields = _Fields(data)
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
            self.channels[number] = Channel(topic, name, encoding, definition, qos)
        elif opcode == Opcode.METADATA and (name := fields.text()).startswith(OUR_METADATA):
            self.metadata[name] = fields.texts()
