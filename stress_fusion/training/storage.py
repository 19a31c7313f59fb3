"""Files that are named after what they hold, and appear whole or not at all."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from stress_fusion.sensors.samples import Array

PARTIAL_SUFFIX = ".partial"


def key_of(*parts: Any) -> str:
    """A short name for some plain data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes this name only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def mapped(path: Path, row: np.dtype[Any] | None = None) -> Array:
    """Map a ``.npy`` file, or a file of bare rows, for reading."""
    return _mapped(path, row, path.stat().st_ino)


@lru_cache(maxsize=200)  # Each mapping holds a file descriptor.
def _mapped(path: Path, row: np.dtype[Any] | None, inode: int) -> Array:
    """`inode` is for the cache alone: a file that was replaced is mapped anew."""
    return np.asarray(np.load(path, mmap_mode="r") if row is None else np.memmap(path, row, "r"))
