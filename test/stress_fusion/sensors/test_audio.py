from types import SimpleNamespace

import av
import numpy as np
import pytest
from sensing import at, inputs_for, samples_of

from rosbag_tools.bags.types import header, message

TONE = 0.5 * np.sin(2 * np.pi * 440 * np.arange(16000) / 16000)


def listen(data, info=None, settings="", stamped=True):
    """The sound of a byte stream that comes in pieces of an awkward size."""
    messages = []
    if info:
        messages.append(("/mic/audio_info", message("audio_common_msgs/AudioInfo", *info), at(0)))
    for start in range(0, len(data), 1001):
        piece = SimpleNamespace(data=np.frombuffer(data[start : start + 1001], np.uint8))
        time_ns = at(start / len(data))
        piece = SimpleNamespace(header=header(time_ns), audio=piece) if stamped else piece
        messages.append(("/mic/audio", piece, time_ns))
    inputs = inputs_for(f"audio: {{topic: /mic/audio{settings}}}")
    return [item.value for item in samples_of(inputs, messages, "audio")], inputs.health()["audio"]


@pytest.mark.parametrize(
    ("encoding", "values"),
    [
        ("S16LE", (TONE * 32768).astype("<i2")),
        ("S16BE", (TONE * 32768).astype(">i2")),
        ("U8", (TONE * 128 + 128).astype("u1")),
        ("F32LE", TONE.astype("<f4")),
    ],
)
def test_stereo_pcm_as_its_info_describes_it(encoding, values):
    sounds, _ = listen(values.repeat(2).tobytes(), (2, 16000, encoding, 0, "wave"))
    assert {sound.rate_hz for sound in sounds} == {16000}
    np.testing.assert_allclose(np.concatenate([sound.samples for sound in sounds]), TONE, atol=0.01)


def test_pcm_without_info_needs_its_rate_in_the_rig():
    data = (TONE * 32768).astype("<i2").tobytes()
    sounds, health = listen(data, stamped=False)
    assert not sounds and "rate_hz" in health.last_error
    sounds, _ = listen(data, settings=", rate_hz: 16000", stamped=False)
    assert sum(len(sound.samples) for sound in sounds) == 16000


@pytest.mark.parametrize("info", [None, (1, 16000, "S16LE", 128, "mp3")])
def test_mp3_with_or_without_info(info):
    encoder = av.CodecContext.create("mp3", "w")
    encoder.sample_rate, encoder.layout, encoder.format = 16000, "mono", "fltp"
    frame = av.AudioFrame.from_ndarray(TONE[None].astype(np.float32), "fltp", "mono")
    frame.sample_rate = 16000
    sounds, _ = listen(b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None))), info)
    heard = np.concatenate([sound.samples for sound in sounds])
    assert abs(np.fft.rfft(heard, 16000)).argmax() == 440
    assert heard[4000:12000].std() == pytest.approx(TONE.std(), rel=0.1)
