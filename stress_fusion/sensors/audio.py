"""audio_common messages to mono samples."""

from typing import Any

import numpy as np

from stress_fusion.errors import StressFusionError
from stress_fusion.rig.entries import Audio
from stress_fusion.sensors.messages import payload
from stress_fusion.sensors.reader import Reader
from stress_fusion.sensors.samples import Array, Sample, Samples, Sound

MAX_BYTES = 16 << 20
PCM = {"u8": "u1", "s8": "i1", "s16le": "<i2", "s16be": ">i2", "s32le": "<i4", "f32le": "<f4"}
WAV_HEADER_BYTES = 44


class AudioReader(Reader):
    """Decodes PCM or MP3, whose pieces may end in the middle of a sample or a frame."""

    capacity = 2048

    def __init__(self, entry: Audio) -> None:
        self._entry = entry
        self._encoding: str | None = entry.encoding
        self._rate_hz = entry.rate_hz
        self._channels = entry.channels
        self.reset()

    def reset(self) -> None:
        self._rest = b""
        self._mp3: Any = None

    def read_info(self, info: Any) -> None:
        """Take an AudioInfo."""
        coding = info.coding_format.lower()
        encoding = info.sample_format.lower() if coding in ("wave", "wav", "pcm", "") else coding
        self._encoding = self._entry.encoding or encoding
        self._rate_hz = self._entry.rate_hz or info.sample_rate
        self._channels = self._entry.channels or info.channels

    def read(self, message: Any) -> bytes | None:
        data = payload(getattr(message, "audio", message).data)
        if len(data) > MAX_BYTES:
            raise StressFusionError("A piece of audio is over the limit of 16 MiB.")
        return data.tobytes() or None

    def finish(self, samples: list[Sample], others: Samples) -> list[Sample]:
        is_mp3 = self._encoding == "mp3" or not (self._encoding or self._rate_hz)
        decode = self._decode_mp3 if is_mp3 else self._decode_pcm
        return [Sample(stamp_ns, sound) for stamp_ns, data in samples if (sound := decode(data))]

    def _decode_pcm(self, data: bytes) -> Sound | None:
        encoding = self._encoding or "s16le"
        if encoding not in PCM:
            raise StressFusionError(f"Audio as {encoding} is not supported. Use MP3 or PCM.")
        if not self._rate_hz:
            raise StressFusionError("PCM audio needs an AudioInfo, or 'rate_hz' in the rig.")
        dtype, channels = np.dtype(PCM[encoding]), self._channels or 1
        data = data[WAV_HEADER_BYTES:] if data.startswith(b"RIFF") else self._rest + data
        frames = len(data) // (dtype.itemsize * channels)
        self._rest = data[frames * dtype.itemsize * channels :]
        values = np.frombuffer(data, dtype, frames * channels).reshape(frames, channels)
        return Sound(_mono(values.T), self._rate_hz) if frames else None

    def _decode_mp3(self, data: bytes) -> Sound | None:
        import av

        if self._mp3 is None:
            if self._encoding != "mp3" and not _starts_as_mp3(data):
                raise StressFusionError(
                    "The audio is not MP3. PCM needs an AudioInfo, or 'rate_hz' in the rig."
                )
            self._mp3 = av.CodecContext.create("mp3float", "r")
        frames = []
        for packet in self._mp3.parse(data):
            try:
                frames += self._mp3.decode(packet)
            except av.error.InvalidDataError:
                continue  # a tag, or a frame whose start was lost
        if not frames:
            return None
        pieces = [_mono(frame.to_ndarray()) for frame in frames]
        return Sound(np.concatenate(pieces), frames[-1].sample_rate)


def _starts_as_mp3(data: bytes) -> bool:
    """Whether it starts with a tag or a Layer III header. Quiet PCM is full of 0xFF too."""
    return data.startswith(b"ID3") or (
        len(data) > 3
        and data[0] == 0xFF
        and data[1] in (0xFB, 0xFA, 0xF3, 0xF2, 0xE3, 0xE2)
        and 0 < data[2] >> 4 < 15
    )


def _mono(channels: Array) -> Array:
    values = np.nan_to_num(channels.mean(axis=0, dtype=np.float32))
    if channels.dtype.kind != "f":
        values /= 2 ** (8 * channels.itemsize - 1)
    return np.asarray((values - 1 if channels.dtype.kind == "u" else values).clip(-1, 1))
