"""The files of a bag: which they are, and how each is opened."""

import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import yaml

from rosbag_tools.bags import mcap_file, ros1_file, sqlite_file
from rosbag_tools.bags.compression import ZSTD_MAGIC, file_pieces
from rosbag_tools.bags.storage import DamageError, Storage
from stress_fusion.errors import StressFusionError

METADATA_FILE = "metadata.yaml"
MAX_COPIES = 3
"""How many unpacked parts of one bag the temporary folder holds at a time."""

_EXTENSION = re.compile(r"\.(mcap|db3|bag)(\.active)?(\.zstd?)?$", re.IGNORECASE)
_PART_NUMBER = re.compile(r"(_?\d{4}(-\d\d){5})?_(\d+)$")
_FORMATS: dict[bytes, type[Storage]] = {
    mcap_file.MAGIC: mcap_file.McapFile,
    sqlite_file.MAGIC: sqlite_file.SqliteFile,
    ros1_file.MAGIC: ros1_file.Ros1File,
}


def bag_name(path: Path) -> str:
    """The name of a bag's folder or file, without its extension."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    return _EXTENSION.sub("", name) or name


def series_of(file: Path) -> tuple[str, int | None]:
    """The name that the parts of a split bag share, and this part's number if it has one."""
    name = bag_name(file)
    match = _PART_NUMBER.search(name)
    return (name[: match.start()], int(match[3])) if match else (name, None)


def storage_files(folder: Path) -> list[Path]:
    """The bag files directly in a folder, with part 2 before part 19, and each only once."""
    listed = listed_names(folder)
    found: dict[tuple[str, str], Path] = {}
    # Of a part and its unpacked or packed twin, the one that the metadata names is complete.
    for file in sorted(folder.iterdir(), key=lambda item: (item.name not in listed, item.name)):
        match, name = _EXTENSION.search(file.name), bag_name(file)
        if match and file.is_file() and not name.startswith(".") and not name.endswith(".orig"):
            found.setdefault((name, match[1].lower()), file)
    return sorted(found.values(), key=lambda file: (series_of(file)[1] or 0, file.name))


def listed_names(folder: Path) -> list[str]:
    """The files that a folder's metadata lists. Nothing else in it is trusted or needed."""
    try:
        content = yaml.safe_load((folder / METADATA_FILE).read_bytes())
        paths = content["rosbag2_bagfile_information"]["relative_file_paths"]
        return [Path(path).name for path in paths]
    except (OSError, yaml.YAMLError, TypeError, KeyError, ValueError):
        return []


def files_of(path: Path) -> tuple[list[Path], list[str]]:
    """The files of the bag at a path, and the names of those that it should have and lacks."""
    if not path.exists():
        raise StressFusionError(f"{path} does not exist.")
    if not path.is_dir():
        return [path], []
    files, listed = storage_files(path), listed_names(path)
    if not files:
        raise StressFusionError(f"{path} is not a bag: it holds no .mcap, .db3 or .bag file.")
    names = {bag_name(Path(name)) for name in listed}
    series = {series_of(file)[0] for file in files if bag_name(file) in names}
    if series:
        present = {bag_name(file) for file in files}
        missing = [name for name in listed if bag_name(Path(name)) not in present]
        return [file for file in files if series_of(file)[0] in series], missing
    if len({series_of(file)[0] for file in files}) > 1:
        names_text = ", ".join(file.name for file in files[:8])
        raise StressFusionError(f"{path} holds several bags ({names_text}). Name one of them.")
    return files, []


class Copies:
    """Readable copies, in the temporary folder, of parts that cannot be read where they are."""

    def __init__(self) -> None:
        self._folders: dict[Path, tempfile.TemporaryDirectory[str]] = {}
        self._needed: dict[Path, bool] = {}

    def readable(self, file: Path) -> Path:
        """The file itself, unless it is compressed whole or has rows in a write-ahead log."""
        log = file.with_name(f"{file.name}-wal")
        if file not in self._needed:
            has_log = log.is_file() and log.stat().st_size > 0
            self._needed[file] = has_log or _first_bytes(file).startswith(ZSTD_MAGIC)
        if not self._needed[file]:
            return file
        folder = self._folders.pop(file, None) or self._copy(file, log)
        self._folders[file] = folder
        return Path(folder.name) / "part"

    def close(self) -> None:
        """Delete the copies."""
        while self._folders:
            self._folders.popitem()[1].cleanup()

    def _copy(self, file: Path, log: Path) -> "tempfile.TemporaryDirectory[str]":
        if len(self._folders) >= MAX_COPIES:
            self._folders.pop(next(iter(self._folders))).cleanup()
        folder = tempfile.TemporaryDirectory(prefix="stress_fusion-")
        copy = Path(folder.name) / "part"
        try:
            if _first_bytes(file).startswith(ZSTD_MAGIC):
                with copy.open("wb") as out:
                    out.writelines(file_pieces(file))
            else:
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
            storage = kind()
            storage.index(copies.readable(file))
            return storage
    if not start:
        raise DamageError("it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise DamageError("it is a Git LFS pointer; run `git lfs pull`")
    if start.startswith(b"#ROS"):
        raise DamageError("its format is older than ROS 1's 2.0; run `rosbag fix` first")
    raise DamageError("it is not a ROS bag (MCAP, sqlite3 or ROS 1)")


def _first_bytes(file: Path) -> bytes:
    if not file.is_file():
        raise DamageError("it is not a regular file")
    with file.open("rb") as stream:
        return stream.read(64)
