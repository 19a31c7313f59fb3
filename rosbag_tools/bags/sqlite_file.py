"""rosbag2's sqlite3 files, opened so that nothing is ever written beside them."""

import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from rosbag_tools.bags.storage import BLOCK_BYTES, Block, Channel, DamageError, Record, Storage

MAGIC = b"SQLite format 3\0"
_BLOCK_ROWS = 10_000
_MAX_LEAP = 1 << 24


def _connect(path: Path) -> closing[sqlite3.Connection]:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
    database.text_factory = lambda data: data.decode(errors="replace")
    # Despite its name, this is what lets SQLite read a file that is shorter than it claims.
    database.execute("PRAGMA writable_schema = ON")
    return closing(database)


def apply_log(path: Path) -> None:
    """Move what a crash left in the ``-wal`` file into the database. For our own copy only."""
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error:
        pass  # What the database itself holds can still be read.


class SqliteFile(Storage):
    """A block is a range of rows. The time index is not used: it is the first thing to break."""

    def index(self, path: Path) -> None:
        self.cut_off = _is_short(path)
        try:
            with _connect(path) as database:
                self._read_topics(database)
                self._scan(database)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise DamageError(f"its tables cannot be read ({error})") from error

    def read(self, path: Path, block: Block, wanted: Collection[int]) -> list[Record]:
        query = (
            "SELECT timestamp, topic_id, CAST(data AS BLOB) FROM messages "
            "WHERE id BETWEEN ? AND ? AND typeof(timestamp) = 'integer' "
            f"AND topic_id IN ({','.join(map(str, wanted))}) ORDER BY id"
        )
        records: list[Record] = []
        try:
            with _connect(path) as database:
                for log_ns, number, data in database.execute(query, (block.first, block.last)):
                    records.append((log_ns, self.channels[number], data or b""))
        except sqlite3.Error as error:
            if not (self.cut_off or self.damage):  # which the user has been told
                raise DamageError(str(error)) from error
        return records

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
        """After a damaged page, look further and further ahead for rows that can be reached."""
        after, leap = -1, 1
        while leap <= _MAX_LEAP:
            reached, finished = self._scan_from(database, after + leap)
            if leap > 1 and reached is not None:
                self.damage.append("a page of the database is malformed")
            if finished:
                return
            after, leap = (after, 2 * leap) if reached is None else (reached, 2)
        self.cut_off = True

    def _scan_from(self, database: sqlite3.Connection, first: int) -> tuple[int | None, bool]:
        """The last row that was read, and whether that is the table's end."""
        query = (
            "SELECT id, timestamp, topic_id, length(data) FROM messages "
            "WHERE id >= ? AND +id >= ? AND typeof(timestamp) = 'integer' ORDER BY id"
        )
        entries: list[tuple[int, int]] = []
        row, size, finished = None, 0, False
        with suppress(sqlite3.DatabaseError, OverflowError):
            for row, log_ns, number, length in database.execute(query, (first, first)):
                first = first if entries else row
                entries.append((log_ns, number))
                size += length or 0
                if size >= BLOCK_BYTES or len(entries) >= _BLOCK_ROWS:
                    self.add_block(entries, first, row)
                    entries, size = [], 0
            finished = True
        self.add_block(entries, first, row or 0)
        return row, finished


def _is_short(path: Path) -> bool:
    """Whether a file lacks pages that its header counts."""
    with path.open("rb") as file:
        header = file.read(32)
    page_bytes, pages = int.from_bytes(header[16:18], "big"), int.from_bytes(header[28:], "big")
    return path.stat().st_size < page_bytes * pages
