"""Signals in raw CAN frames, through a DBC file."""

import re
from collections.abc import Callable
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.spelling import suggest

MAX_DBC_BYTES = 64 << 20
ID_MASK, MAX_STANDARD_ID = 0x1FFFFFFF, 0x7FF
EXTENDED_FLAG, REMOTE_OR_ERROR_FLAGS = 1 << 31, 3 << 29
"""SocketCAN keeps these in the id, and some drivers pass them on."""
FD_LENGTHS = {9: 12, 10: 16, 11: 20, 12: 24, 13: 32, 14: 48, 15: 64}
DBC_ID = re.compile(r"\b((?:BO_|SG_|VAL_|SG_MUL_VAL_|SIG_VALTYPE_) +)(\d{4,9})\b")

Decoder = Callable[[bytes], float]


def _with_extended_flag(match: re.Match[str]) -> str:
    """Many DBC files leave the flag off their extended ids, which cantools refuses."""
    number = int(match[2])
    is_extended = MAX_STANDARD_ID < number <= ID_MASK
    return f"{match[1]}{number | EXTENDED_FLAG}" if is_extended else match[0]


@lru_cache(maxsize=4)
def _parse(content: bytes, path: Path) -> Any:
    import cantools

    try:
        # Names are ASCII, so a unit in another encoding costs only that unit.
        text = DBC_ID.sub(_with_extended_flag, content.decode("utf-8-sig", "replace"))
        return cantools.database.load_string(text, "dbc", strict=False)
    except (cantools.database.Error, ValueError, KeyError) as error:
        raise StressFusionError(f"{path} is not a DBC file: {str(error)[:300]}") from error


def load_dbc(path: Path) -> Any:
    """A DBC file. It is read leniently, since few are strictly valid."""
    try:
        if path.stat().st_size > MAX_DBC_BYTES:
            raise StressFusionError(f"{path} is over 64 MiB, the limit for a DBC file.")
        return _parse(path.read_bytes(), path)
    except OSError as error:
        raise StressFusionError(
            f"Cannot read {path}: {error.strerror}. "
            "A DBC path is absolute, or starts from the rig file's folder."
        ) from error


class CanSignals:
    """Picks signals of one CAN message out of a stream of frames, and decodes nothing else."""

    def __init__(self, dbc: Path, names: tuple[str, ...]) -> None:
        database = load_dbc(dbc)
        found = [_find(database, name, dbc) for name in names]
        message, signal = found[0]
        if any(other is not message for other, _ in found):
            raise StressFusionError(f"{' and '.join(names)} must be in the same CAN message.")
        self._id, self._extended = message.frame_id, message.is_extended_frame
        self._signals = [_decoder(message, item) for _, item in found]
        self._multiplexers = _multiplexers(message, signal)
        self.unit: str = (signal.unit or "").replace("\ufffd", "°")
        self.choices = {
            float(code) * signal.scale + signal.offset: str(name)
            for code, name in (signal.choices or {}).items()
        }

    def read(self, frame: Any) -> list[float] | None:
        """The signals, or None if this frame does not carry them. Raises for a bad frame."""
        frame_id = frame.id
        if frame_id & ID_MASK != self._id:
            return None
        flagged = getattr(frame, "is_extended", None) or getattr(frame, "extended", None)
        extended = bool(flagged or frame_id & EXTENDED_FLAG)
        if self._id <= MAX_STANDARD_ID and extended != self._extended:
            return None
        if (
            frame_id & REMOTE_OR_ERROR_FLAGS
            or getattr(frame, "is_error", False)
            or getattr(frame, "is_rtr", False)
        ):
            raise StressFusionError("An error or remote frame has no signals.")
        data = _data(frame)
        for decode, wanted, defined in self._multiplexers:
            value = decode(data)
            if value not in defined:
                raise StressFusionError(f"The DBC does not define the multiplexer value {value}.")
            if value not in wanted:
                return None
        return [decode(data) for decode in self._signals]


def _decoder(message: Any, signal: Any) -> Decoder:
    """Decodes one signal by itself. Among overlapping ones, cantools fails or misreads."""
    from cantools.database import Message

    alone = copy(signal)
    alone.is_multiplexer, alone.multiplexer_signal, alone.multiplexer_ids = False, None, None
    codec = Message(0, message.name, message.length, [alone], strict=False)

    def decode(data: bytes) -> Any:
        values = codec.decode_simple(data, decode_choices=False, allow_truncated=True)
        if signal.name not in values:
            raise StressFusionError(f"A frame of {len(data)} bytes is too short for {signal.name}.")
        return values[signal.name]

    return decode


def _multiplexers(message: Any, signal: Any) -> list[tuple[Decoder, list[int], set[int]]]:
    """For each multiplexer above a signal: its decoder, the signal's values of it, and all."""
    multiplexers: list[tuple[Decoder, list[int], set[int]]] = []
    while signal.multiplexer_signal and len(multiplexers) < len(message.signals):
        switch = message.get_signal_by_name(signal.multiplexer_signal)
        siblings = [item for item in message.signals if item.multiplexer_signal == switch.name]
        defined = {value for item in siblings for value in item.multiplexer_ids}
        multiplexers.append((_decoder(message, switch), signal.multiplexer_ids, defined))
        signal = switch
    return multiplexers[::-1]


def _data(frame: Any) -> bytes:
    data = bytes(frame.data if hasattr(frame, "data") else frame.dat)
    if hasattr(frame, "dlc"):
        is_code = len(data) > 8 and frame.dlc != len(data)
        return data[: FD_LENGTHS.get(frame.dlc, frame.dlc) if is_code else frame.dlc]
    return data[: getattr(frame, "len", len(data))]


def _find(database: Any, name: str, dbc: Path) -> tuple[Any, Any]:
    signals = {
        f"{message.name}.{signal.name}": (message, signal)
        for message in database.messages
        for signal in message.signals
    }
    wanted = name.strip().lower()
    matches = [key for key in signals if wanted in (key.lower(), key.lower().partition(".")[2])]
    if name in signals or len(matches) == 1:
        return signals.get(name) or signals[matches[0]]
    if matches:
        raise StressFusionError(f"'{name}' could be {' or '.join(matches)}. Write it in full.")
    raise StressFusionError(f"{dbc.name} has no signal '{name}'. {suggest(name, signals)}")
