"""The video and audio tracks of media files, as messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from rosbag_tools.bags.types import header, message
from rosbag_tools.importers.feeds import Feed, Message
from rosbag_tools.importers.times import date_ns
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

MAX_PIXELS = 1 << 26
"""Twice an 8K picture."""
JPEG_QUALITY = 90
AUDIO_TOPIC = "/cabin/audio"
_AUDIO_CHUNKS_HZ = 10
_PYAV = int(av.__version__.partition(".")[0])
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if _PYAV < 19 else {}
"""Accepts tags that are not UTF-8. PyAV 19 always does, and has dropped the option."""


class Tracks(NamedTuple):
    """What a media file holds."""

    has_video: bool
    sound_rate_hz: int | None
    created_ns: int | None
    grey_levels: int
    """How many the video has, if it is read as grey."""


def probe(path: Path) -> Tracks:
    """Look at a file without decoding it."""
    with _opened(path) as container:
        video, sounds = _video_of(container), container.streams.audio
        codec = video and video.codec_context  # None for a codec that FFmpeg does not know.
        if codec and codec.width * codec.height > MAX_PIXELS:
            raise StressFusionError(f"{path} has more than {MAX_PIXELS:,} pixels a frame.")
        deep = bool(codec and codec.format and codec.format.components[0].bits > 8)
        created_ns = date_ns(container.metadata.get("creation_time", "")) or 0
        plausible = 0 < created_ns < 2**31 * SECOND_NS
        sound_hz = getattr(sounds[0].codec_context, "rate", 0) if sounds else None
        rate_hz = None if sound_hz is None else min(max(sound_hz, 8000), 48_000)
        return Tracks(bool(video), rate_hz, created_ns if plausible else None, 1 << (8 << deep))


def video_frames(path: Path, notify: Notify) -> Iterator[tuple[int, Any]]:
    """Each frame with its time since the first, as far as the file is intact."""
    with _opened(path) as container:
        stream = _video_of(container)
        if stream is None:
            raise StressFusionError(f"{path} has no video.")
        first_s, time_s = None, 0.0
        for number, frame in enumerate(_decoded(path, container, stream, notify)):
            shown_s = number / float(stream.average_rate or 30) if frame.pts is None else frame.time
            first_s = shown_s if first_s is None else first_s
            time_s = max(time_s, shown_s - first_s)
            yield round(time_s * SECOND_NS), frame


def camera_feed(
    camera: str, frames: Iterator[tuple[int, Any]], max_rate_hz: float, **settings: Any
) -> Feed:
    """Frames with their log times as a compressed image topic, thinned to a rate."""
    topic = f"/camera/{camera}/image_raw/compressed"

    def images() -> Iterator[Message]:
        period_ns, due_ns = SECOND_NS / max_rate_hz, None
        for log_ns, frame in frames:
            if due_ns is not None and log_ns < due_ns - period_ns / 10:
                continue
            due_ns = max(due_ns or log_ns, log_ns - round(period_ns / 2)) + round(period_ns)
            kind, data = _encoded(frame, grey=camera == "thermal")
            head = header(log_ns, f"camera_{camera}_optical")
            yield log_ns, topic, message("sensor_msgs/CompressedImage", head, kind, data)

    return Feed({f"cameras.{camera}": {"topic": topic, **settings}}, images())


def audio_feed(path: Path, rate_hz: int, start_ns: int, notify: Notify) -> Feed:
    """The first sound track as mono PCM. As from a microphone, a chunk is logged once it ends."""

    def chunks() -> Iterator[Message]:
        info = message("audio_common_msgs/AudioInfo", 1, rate_hz, "S16LE", 16 * rate_hz, "wave")
        yield start_ns, f"{AUDIO_TOPIC}_info", info
        resampler = av.AudioResampler("s16", "mono", rate_hz, rate_hz // _AUDIO_CHUNKS_HZ)
        count = 0
        with _opened(path) as container:
            frames = _decoded(path, container, container.streams.audio[0], notify)
            for frame in chain(frames, [None]):
                for piece in resampler.resample(frame):
                    samples = piece.to_ndarray().astype("<i2").ravel()
                    count += len(samples)
                    end_ns = start_ns + count * SECOND_NS // rate_hz
                    audio = message("audio_common_msgs/AudioData", samples.view(np.uint8))
                    chunk = message("audio_common_msgs/AudioDataStamped", header(end_ns), audio)
                    yield end_ns, AUDIO_TOPIC, chunk

    entry = {"topic": AUDIO_TOPIC, "encoding": "s16le", "rate_hz": rate_hz, "channels": 1}
    return Feed({"audio": entry}, chunks())


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise StressFusionError(f"{path} is not a file.")
    try:
        # From a stream and with no protocols, so that a playlist cannot name other sources.
        with (
            path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}, **_ANY_TAGS) as container,
        ):
            yield container
    except av.FFmpegError as error:
        raise StressFusionError(
            f"{path} is not readable video or audio: {error.strerror}."
        ) from error


def _video_of(container: Any) -> Any:
    """The first moving picture: a song's cover is a video stream too."""
    still = av.stream.Disposition.attached_pic
    return next((item for item in container.streams.video if not item.disposition & still), None)


def _decoded(path: Path, container: Any, stream: Any, notify: Notify) -> Iterator[Any]:
    good = bad = 0
    try:
        # Without a codec, PyAV 14 would crash the process.
        for packet in container.demux(stream) if stream.codec_context else ():
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                bad += 1
            else:
                good += len(frames)
                yield from frames
    except av.FFmpegError:
        bad += 1
    if not good:
        raise StressFusionError(f"{path} has no {stream.type} that can be decoded.")
    if bad:
        notify(f"{path} is damaged or cut off: {bad} piece(s) of its {stream.type} are left out.")


def _encoded(frame: Any, grey: bool) -> tuple[str, Array]:
    """A thermal picture is kept without loss, since its levels are temperatures."""
    deep = frame.format.components[0].bits > 8
    pixels = frame.to_ndarray(format=("gray16le" if deep else "gray") if grey else "bgr24")
    upright = np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
    if grey:
        return "png", cv2.imencode(".png", upright)[1].ravel()
    quality = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return "jpeg", cv2.imencode(".jpg", upright, quality)[1].ravel()
