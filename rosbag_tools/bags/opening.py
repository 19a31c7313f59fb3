"""Opening one file of a bag, in whichever format it is, from a temporary copy if need be."""

import shutil
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from rosbag_tools.bags import mcap_file, ros1_file, sqlite_file
from rosbag_tools.bags.compression import ZSTD_MAGIC, file_pieces
from rosbag_tools.bags.storage import DamageError, Storage

MAX_COPIES = 3
"""How many unpacked parts of one bag the temporary folder holds at a time."""

_FORMATS: dict[bytes, type[Storage]] = {
    mcap_file.MAGIC: mcap_file.McapFile,
    sqlite_file.MAGIC: sqlite_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}


class Copies:
    """Readable copies, in the temporary folder, of parts that cannot be read where they are."""

    def __init__(self) -> None:
        self._folders: dict[Path, tempfile.TemporaryDirectory[str]] = {}
        self._needed: dict[Path, bool] = {}

    def readable(self, file: Path) -> Path:
        """The file itself, unless it is compressed whole or has rows in a write-ahead log."""
        if file not in self._needed:
            self._needed[file] = bool(_log_of(file)) or _first_bytes(file).startswith(ZSTD_MAGIC)
        if not self._needed[file]:
            return file
        folder = self._folders.pop(file, None) or self._copy(file)
        self._folders[file] = folder
        return Path(folder.name) / "part"

    def close(self) -> None:
        """Delete the copies."""
        while self._folders:
            self._folders.popitem()[1].cleanup()

    def _copy(self, file: Path) -> "tempfile.TemporaryDirectory[str]":
        if len(self._folders) >= MAX_COPIES:
            self._folders.pop(next(iter(self._folders))).cleanup()
        folder = tempfile.TemporaryDirectory(prefix="stress_fusion-")
        copy = Path(folder.name) / "part"
        try:
            if _first_bytes(file).startswith(ZSTD_MAGIC):
                with copy.open("wb") as out:
                    out.writelines(file_pieces(file))
            elif log := _log_of(file):
                shutil.copyfile(file, copy)
                shutil.copyfile(log, copy.with_name("part-wal"))
                sqlite_file.apply_log(copy)
        except BaseException:
            folder.cleanup()
            raise
        return folder


def open_part(file: Path, copies: Copies) -> Storage:
    """Index one file, going by its content and not by its name."""
    start = _first_bytes(file)
    if start.startswith(ZSTD_MAGIC):
        with closing(file_pieces(file)) as pieces:
            start = next(pieces, b"")
    for magic, kind in _FORMATS.items():
        if start.startswith(magic):
            storage = kind(partial(copies.readable, file))
            storage.index()
            storage.cut_off |= _log_of(file) is not None
            return storage
    if not start:
        raise DamageError("it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise DamageError("it is a Git LFS pointer; run `git lfs pull`")
    if start.startswith(b"#ROS"):
        raise DamageError("its format is older than ROS 1's 2.0; run `rosbag fix` first")
    raise DamageError("it is not a ROS bag (MCAP, sqlite3 or ROS 1)")


def _log_of(file: Path) -> Path | None:
    """The write-ahead log that SQLite leaves if it is not closed."""
    log = file.with_name(f"{file.name}-wal")
    return log if log.is_file() and log.stat().st_size else None


def _first_bytes(file: Path) -> bytes:
    if not file.is_file():
        raise DamageError("it is not a regular file")
    with file.open("rb") as stream:
        return stream.read(64)
