"""Deserialising many messages of one layout at once: IMU, twist, CAN and the like.

They come hundreds of times a second, and rosbags unpacks them number by number. Here NumPy reads
each field of all of them as a column. Whatever is unusual is left to rosbags.
"""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

MIN_MESSAGES = 16
MAX_MESSAGE_BYTES = 1024

_LITTLE_ENDIAN_CDR = b"\x00\x01"


def deserialize_flat(store: Typestore, name: str, batch: list[bytes]) -> Iterator[Any] | None:
    """The messages in a batch of CDR; None unless they have the same strings and no sequences."""
    size = len(batch[0])
    if len(batch) < MIN_MESSAGES or size > MAX_MESSAGE_BYTES or set(map(len, batch)) != {size}:
        return None
    table = _Table(store, batch)
    try:
        if table.constant(4)[:2] != _LITTLE_ENDIAN_CDR:
            return None
        messages = table.column(Nodetype.NAME, name)
    except ValueError:
        return None
    return iter(messages) if size - table.at < 4 else None


class _Table:
    """A row of bytes for each message, read from left to right. ValueError means not flat."""

    def __init__(self, store: Typestore, batch: list[bytes]) -> None:
        self._store = store
        self._rows = np.frombuffer(b"".join(batch), np.uint8).reshape(len(batch), -1)
        self.at = 0

    def column(self, kind: Nodetype, detail: Any) -> Iterable[Any]:
        """The next field's value in each message."""
        if kind == Nodetype.NAME:
            fields = [self.column(*field) for _, field in self._store.fielddefs[detail][1]]
            return map(self._store.types[detail], *fields)
        if kind == Nodetype.ARRAY and detail[0][0] == Nodetype.BASE:
            return self._numbers(detail[0][1][0], detail[1])
        if kind != Nodetype.BASE:
            raise ValueError("a sequence, or an array of messages")
        if detail[0] != "string":
            return list(self._numbers(detail[0], 1)[:, 0].tolist())
        self.at += -self.at % 4
        text = self.constant(int.from_bytes(self.constant(4), "little"))
        if not text.endswith(b"\0"):
            raise ValueError("a string without its end")
        return repeat(text[:-1].decode(), len(self._rows))

    def constant(self, size: int) -> bytes:
        """The next bytes, which must be the same in every message."""
        values = self._numbers("uint8", size)
        if (values != values[0]).any():
            raise ValueError("the messages differ")
        return bytes(values[0])

    def _numbers(self, base_type: str, count: int) -> Any:
        if not base_type.startswith(("bool", "int", "uint", "float32", "float64")):
            raise ValueError("not a plain number")
        dtype = np.dtype(np.dtype(base_type).newbyteorder("<").str)
        start = self.at + (4 - self.at) % dtype.itemsize  # CDR aligns from its fifth byte.
        self.at = start + count * dtype.itemsize
        return self._rows[:, start : self.at].view(dtype).reshape(len(self._rows), count)
