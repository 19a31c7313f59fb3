"""Locks on paths, and files and folders that appear whole or not at all."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stress_fusion.digests import short_digest
from stress_fusion.errors import StressFusionError, log_warning

WORK_FOLDER = ".stress_fusion-partial"
"""Holds the locks and unfinished files of the folder that it is in, while there are any."""
_QUIET_WAIT_S = 2
_MAX_RETRIES = 1000


def read_text(path: Path, content: bytes | None = None) -> str:
    """The text of a file that a person wrote, decoded from its `content` if that is given."""
    try:
        content = path.read_bytes() if content is None else content
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise StressFusionError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise StressFusionError(f"Cannot read {path}: {error.strerror}.") from error


def write_text(path: Path, text: str, *, overwrite: bool = False) -> None:
    """Write a whole text file. The bytes of a file name that is not UTF-8 become ``?``."""
    with atomic_write(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


@contextmanager
def atomic_write(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a path at which to make a file or folder, which becomes `path` if the block ends well.

    With `overwrite` it replaces a file, which the caller must know to be ours.
    """
    if path.is_dir():
        path = path.resolve()
    with locked(path) as scratch:
        if not overwrite:
            refuse_existing(path)
        draft = scratch / path.name
        yield draft
        if draft.exists():
            sync(draft)
            if not overwrite:
                refuse_existing(path)
            draft.replace(path)


def sync(path: Path) -> None:
    """Wait until a file, or the files in a folder, are on the disk."""
    for file in filter(Path.is_file, [path, *path.glob("*")]):
        with file.open("rb") as stream:
            os.fsync(stream.fileno())


def refuse_existing(path: Path) -> None:
    """Raise if anything but an empty folder is at a path."""
    if any(path.iterdir()) if path.is_dir() else os.path.lexists(path):
        raise StressFusionError(f"{path} exists already. Remove it, or choose another name.")


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Hold the lock on a path, which need not exist, and give a scratch folder beside it.

    Whatever killed processes left beside it is removed first.
    """
    from filelock import FileLock, Timeout

    is_new, work = not path.parent.exists(), path.parent / WORK_FOLDER
    lock = FileLock(work / f"{short_digest(path.name)}.lock")
    timeout_s, retries = _QUIET_WAIT_S, 0
    while not lock.is_locked:
        try:
            work.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout_s)
        except Timeout:
            log_warning(f"Waiting for another run on {path}.")
            timeout_s = -1
        except (FileNotFoundError, FileExistsError):
            # The last holder has just removed the folder, unless none can be made there.
            if (retries := retries + 1) > _MAX_RETRIES:
                raise
    try:
        for abandoned in map(FileLock, work.glob("*.lock")):
            with suppress(OSError):  # Also the timeout, if its process is alive.
                abandoned.acquire(0)
                _release(abandoned)
        own = Path(lock.lock_file).with_suffix("")
        shutil.rmtree(own, ignore_errors=True)
        own.mkdir(exist_ok=True)
        # A new name each time, because a killed process may have a child that is still writing.
        yield Path(tempfile.mkdtemp(dir=own))
    finally:
        _release(lock)
        with suppress(OSError):
            work.rmdir()
            if is_new:
                path.parent.rmdir()


def _release(lock: Any) -> None:
    """Remove a lock's files while it is held. A waiter then notices, and locks a new file."""
    shutil.rmtree(Path(lock.lock_file).with_suffix(""), ignore_errors=True)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()
