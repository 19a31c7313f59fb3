"""Digests that tell whether a file or some settings have changed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_BLOCK_BYTES = 1 << 18


def short_digest(*parts: Any) -> str:
    """Sixteen hex digits that name some plain data."""
    return digest_of_text(json.dumps(parts, sort_keys=True))[:16]


def digest_of_text(text: str) -> str:
    """The SHA-256 of a string."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """The SHA-256 of these files' contents, one after the other."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as stream:
            while block := stream.read(_BLOCK_BYTES):
                digest.update(block)
    return digest.hexdigest()
