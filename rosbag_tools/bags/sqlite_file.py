"""rosbag2's sqlite3 files, opened so that nothing is ever written beside them."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rosbag_tools.bags.storage import BLOCK_BYTES, Channel, DamageError, Record, Storage

MAGIC = b"SQLite format 3\0"
_BLOCK_ROWS = 10_000
_MAX_LEAP = 1 << 24
_MAX_ID = 1 << 62
_ERRORS = (sqlite3.Error, UnicodeDecodeError, MemoryError)


def _connect(path: Path) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
    database.text_factory = lambda data: data.decode(errors="replace")
    # Despite its name, this is what lets SQLite read a file that is shorter than it claims.
    database.execute("PRAGMA writable_schema = ON")
    return closing(database)


def apply_log(path: Path) -> None:
    """Move what a crash left in the ``-wal`` file into the database. For our own copy only."""
    # If that fails, what the database itself holds can still be read.
    with suppress(*_ERRORS), closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


class SqliteFile(Storage):
    """A block is a range of rows. The time index is not used: it is the first thing to break."""

    def index(self) -> None:
        self.cut_off = _is_short(self.locate())
        try:
            with _connect(self.locate()) as database:
                self._read_topics(database)
                self._scan(database)
        except _ERRORS as error:
            raise DamageError(f"its tables cannot be read ({error})") from error

    def read(self, first: int, last: int, wanted: Collection[int]) -> list[Record]:
        data = f"CASE WHEN topic_id IN ({','.join(map(str, wanted))}) THEN CAST(data AS BLOB) END"
        with _connect(self.locate()) as database:
            rows = self._rows(database, data, first, last)
            return [(log_ns, number, data or b"") for _, log_ns, number, data in rows]

    def _read_topics(self, database: sqlite3.Connection) -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'table'"
        tables = {name for (name,) in database.execute(query)}
        if not {"topics", "messages"} <= tables:
            raise DamageError("it is an SQLite database, but not a ROS bag")
        definitions = {}
        if "message_definitions" in tables:
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        rows = database.execute("SELECT * FROM topics")
        columns = [column[0] for column in rows.description]
        for row in rows:
            topic = dict(zip(columns, row, strict=True))
            if isinstance(topic.get("id"), int):
                self.channels[topic["id"]] = Channel(
                    topic=str(topic.get("name")),
                    type=str(topic.get("type")),
                    encoding=str(topic.get("serialization_format") or "cdr"),
                    definition=str(definitions.get(topic.get("type")) or ""),
                    qos=str(topic.get("offered_qos_profiles") or ""),
                )

    def _scan(self, database: sqlite3.Connection) -> None:
        records: list[Record] = []
        first = last = size = 0
        for row, log_ns, number, length in self._rows(database, "length(data)", 0, _MAX_ID):
            first, last = first if records else last + bool(self.blocks), max(last, row)
            records.append((log_ns, number, b""))
            size += length or 0
            if size >= BLOCK_BYTES or len(records) >= _BLOCK_ROWS:
                self.add_block(records, first, last)
                records, size = [], 0
        self.add_block(records, first, last)
        with suppress(*_ERRORS):  # SQLite counts in the time index, which checks the table.
            (listed,) = database.execute("SELECT count(*) FROM messages").fetchone()
            if listed > self.counts.total() and not (self.damage or self.cut_off):
                self.damage[-1] = f"{listed - self.counts.total():,} row(s) cannot be found"

    def _rows(self, database: sqlite3.Connection, data: str, at: int, last: int) -> Iterator[Any]:
        """Id, log time, topic and `data`. After a damaged page, it looks ever further ahead."""
        query = (
            f"SELECT id, timestamp, topic_id, {data} FROM messages "
            "WHERE id BETWEEN ? AND ? AND +id >= ? ORDER BY id"
        )
        leap = 1
        while leap <= _MAX_LEAP and at <= last:
            try:
                for row in database.execute(query, (at, last, at)):
                    if type(row[0]) is type(row[1]) is type(row[2]) is int:
                        at, leap = max(at, row[0] + 1), 1
                        yield row
                    else:
                        self.damage.setdefault(at, "a row is malformed")
                return
            except _ERRORS:
                if leap == 1 and not self.cut_off:
                    self.damage.setdefault(at, "a page of the database is malformed")
                at, leap = at + leap, 2 * leap


def _is_short(path: Path) -> bool:
    """Whether a file lacks pages that its header counts."""
    with path.open("rb") as file:
        header = file.read(32)
    page_bytes, pages = int.from_bytes(header[16:18], "big"), int.from_bytes(header[28:], "big")
    return path.stat().st_size < page_bytes * pages
