"""Decompression that stops at a limit, and gives what there is of a stream that was cut off."""

import bz2
import sys
from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame

from rosbag_tools.bags.storage import DamageError
from stress_fusion.errors import StressFusionError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAX_CHUNK_BYTES = 1 << 30
"""Of one chunk or message. An 8K image has 100 MB."""
MAX_FILE_RATIO = 1000
"""A compressed file may grow by this factor, or else to `MAX_CHUNK_BYTES`."""

_STEP_BYTES = 4 << 20
_DECOMPRESSORS: dict[str, Any] = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_ERRORS = (zstd.ZstdError, RuntimeError, OSError, EOFError)


def check_size(size: int) -> int:
    """Refuse a declared size before anything that large is allocated."""
    if size > MAX_CHUNK_BYTES:
        raise DamageError(f"it declares {size:,} bytes, and the limit is {MAX_CHUNK_BYTES:,}")
    return size


def zstd_packer() -> Callable[[bytearray | memoryview], bytes]:
    """Packs one chunk after another, each as a frame that states its size."""
    return partial(zstd.ZstdCompressor().compress, mode=zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(data: bytes, method: str, size: int | None) -> bytes:
    """Unpack a chunk or message, to no more than its declared size if it has one."""
    if method in ("", "none"):
        return data
    if method not in _DECOMPRESSORS:
        raise DamageError(f"its compression, {method!r}, is unknown")
    left = MAX_CHUNK_BYTES if size is None else check_size(size)
    pieces = []
    try:
        for piece in _unpack(iter([data]), method):
            left -= len(piece)
            if left < 0:
                raise DamageError("it unpacks to more than it may")
            pieces.append(piece)
    except _ERRORS as error:
        raise DamageError(f"it does not unpack ({error})") from error
    return b"".join(pieces)


def decompress_message(data: bytes) -> bytes:
    """Unpack one message of a bag that rosbag2 compressed message by message."""
    try:
        size = zstd.get_frame_info(data).decompressed_size
    except zstd.ZstdError as error:
        raise DamageError(f"it does not unpack ({error})") from error
    return decompress(data, "zstd", size)


def file_pieces(path: Path) -> Generator[bytes, None, None]:
    """The content of a zstd file, as far as it is intact."""
    limit = left = max(MAX_CHUNK_BYTES, MAX_FILE_RATIO * path.stat().st_size)
    with path.open("rb") as file:
        try:
            for piece in _unpack(iter(lambda: file.read(1 << 17), b""), "zstd"):
                left -= len(piece)
                if left < 0:
                    raise StressFusionError(
                        f"{path} unpacks to more than {limit:,} bytes, the limit for a file of "
                        "its size. If it really is a recording, unpack it with `zstd -d`."
                    )
                yield piece
        except zstd.ZstdError:
            return  # The storage's reader finds its file cut off, and says so.


def written_size(file: BinaryIO) -> int:
    """A file's size without the pages of zeros that a power failure can leave at its end."""
    size = end = file.seek(0, 2)
    while end:
        start = file.seek(max(0, end - _STEP_BYTES))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= 1024 else size


def _unpack(inputs: Iterator[bytes], method: str) -> Iterator[bytes]:
    unpacker = _DECOMPRESSORS[method]()
    for data in inputs:
        while data or not (unpacker.eof or unpacker.needs_input):
            if unpacker.eof:
                unpacker = _DECOMPRESSORS[method]()
            piece = unpacker.decompress(data, _STEP_BYTES)
            data = (unpacker.unused_data or b"") if unpacker.eof else b""
            if piece:
                yield piece
            elif not data:
                break
