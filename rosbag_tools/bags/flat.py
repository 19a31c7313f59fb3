"""A shortcut for a header followed only by numbers: IMU, twist, CAN and the like.

They come hundreds of times a second, and rosbags unpacks them number by number. Here one
`struct` call reads a whole message. Whatever is unusual goes to rosbags, which has the last word.
"""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

Read = Callable[[memoryview], Any]

MAX_LAYOUTS = 16
"""One is kept for each frame_id and size, which a topic seldom changes."""

_HEADER = "std_msgs/msg/Header"
_LITTLE_ENDIAN_CDR = b"\x00\x01"
_CODES = {
    **{"float64": "d", "float32": "f", "bool": "?"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}


class _NotFlatError(Exception):
    pass


class _Layout:
    """The source of a function that builds a message. No text from the bag enters it."""

    def __init__(self, store: Typestore, frame_id: str) -> None:
        self._store = store
        self._frame_id: str | None = frame_id
        self._count = 0
        self.format = "<4x"
        self.names: dict[str, Any] = {"array": np.frombuffer, "frame_id": frame_id}

    @property
    def size(self) -> int:
        return struct.calcsize(self.format)

    def value(self, kind: Nodetype, detail: Any) -> str:
        """Add a field, and give the expression for it."""
        if kind == Nodetype.NAME:
            parts = [self.value(*field) for _, field in self._store.fielddefs[detail][1]]
            return f"{self._name(self._store.types[detail])}({', '.join(parts)})"
        if kind == Nodetype.ARRAY and detail[0][0] == Nodetype.BASE:
            self._align(base_type := detail[0][1][0])
            dtype, start = np.dtype(np.dtype(base_type).newbyteorder("<").str), self.size
            self.format += f"{dtype.itemsize * detail[1]}x"
            return f"array(data, {self._name(dtype)}, {int(detail[1])}, {start})"
        if kind != Nodetype.BASE:
            raise _NotFlatError
        if detail[0] == "string" and self.size == 12 and self._frame_id is not None:
            self.format += f"{5 + len(self._frame_id.encode())}x"
            self._frame_id = None
            return "frame_id"
        code = self._align(detail[0])
        self.format += code
        self._count += 1
        return f"numbers[{self._count - 1}]"

    def _name(self, item: Any) -> str:
        name = f"item{len(self.names)}"
        self.names[name] = item
        return name

    def _align(self, base_type: str) -> str:
        if base_type not in _CODES:
            raise _NotFlatError
        self.format += "x" * ((4 - self.size) % struct.calcsize(_CODES[base_type]))
        return _CODES[base_type]


def _compile(store: Typestore, name: str, frame_id: str) -> tuple[int, Read]:
    layout = _Layout(store, frame_id)
    expression = layout.value(Nodetype.NAME, name)
    layout.names["unpack"] = struct.Struct(layout.format).unpack_from
    exec(f"def read(data):\n numbers = unpack(data)\n return {expression}", layout.names)
    return layout.size, layout.names["read"]


def with_shortcut(store: Typestore, name: str, general: Read) -> Read:
    """A CDR reader that gives the same messages as `general`, sooner if the type is flat."""
    fields = store.fielddefs[name][1]
    if not fields or tuple(fields[0][1]) != (Nodetype.NAME, _HEADER):
        return general
    try:
        _compile(store, name, "")
    except _NotFlatError:
        return general
    layouts: dict[tuple[int, bytes], Read] = {}

    def read(data: memoryview) -> Any:
        size = len(data)
        if size < 17 or data[:2] != _LITTLE_ENDIAN_CDR:
            return general(data)
        key = size, bytes(data[12 : 16 + data[12]])
        if shortcut := layouts.get(key):
            return shortcut(data)
        message = general(data)
        if len(layouts) < MAX_LAYOUTS:
            frame_id = getattr(getattr(message, fields[0][0]), "frame_id", "")
            needed, shortcut = _compile(store, name, frame_id)
            usual = key[1] == struct.pack("<I", len(frame_id) + 1) + frame_id.encode() + b"\0"
            layouts[key] = shortcut if usual and 0 <= size - needed < 4 else general
        return message

    return read
