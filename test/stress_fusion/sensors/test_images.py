import array
import struct
import tracemalloc
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensing import image

from rosbag_tools.bags import Bag
from rosbag_tools.bags.types import header, message
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.images import decode_image, decode_thermal

ORDERS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 0], "bgra": [2, 1, 0, 1], "mono": 0}
PATTERNS = ["rggb", "bggr", "gbrg", "grbg"]
RED = np.full((8, 12, 3), (200, 30, 10), np.uint8)


def compressed(pixels, extension=".jpg", text="jpeg"):
    data = cv2.imencode(extension, pixels)[1].ravel()
    return message("sensor_msgs/CompressedImage", header(0), text, data)


def mosaic(rgb, pattern):
    pixels = np.empty(rgb.shape[:2], rgb.dtype)
    for index, colour in enumerate(pattern):
        cells = np.s_[index // 2 :: 2, index % 2 :: 2]
        pixels[cells] = rgb[..., "rgb".index(colour)][cells]
    return pixels


@given(
    st.sampled_from(list(ORDERS)),
    st.sampled_from([8, 16]),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
    st.integers(0, 7),
    st.booleans(),
    st.sampled_from([np.asarray, bytes, list, lambda data: array.array("B", bytes(data))]),
)
def test_every_layout_gives_the_same_picture(order, bits, shape, padding, big_endian, container):
    rgb = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    rgb[0, 0] = 255
    pixels = rgb[..., ORDERS[order]]
    pixels = pixels if bits == 8 else np.maximum(pixels.astype(np.uint16) * 257, 9) - np.uint16(9)
    given = image(pixels, f"{order}{bits}", padding=padding, big_endian=big_endian)
    picture = decode_image(replace(given, data=container(given.data)))
    assert picture.published_size == shape[::-1]
    np.testing.assert_array_equal(picture.rgb, rgb[..., [0, 0, 0]] if order == "mono" else rgb)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_red_patch_is_red_in_every_bayer_pattern(pattern):
    pixels, name = mosaic(RED, pattern), f"bayer_{pattern}"
    for stored in (
        image(pixels, f"{name}8", padding=3),
        image(pixels.astype(np.uint16) * 257, f"{name}16", big_endian=True),
        compressed(pixels, ".png", f"{name}8; png compressed "),
    ):
        np.testing.assert_array_equal(decode_image(stored).rgb, RED)


@pytest.mark.parametrize(
    ("encoding", "pair"), [("yuv422", [90, 81, 240, 81]), ("yuv422_yuy2", [81, 90, 81, 240])]
)
def test_a_red_patch_is_red_in_packed_yuv(encoding, pair):
    pixels = np.tile(np.array(pair, np.uint8), (4, 3)).reshape(4, 6, 2)
    assert decode_image(image(pixels, encoding, padding=4)).rgb[2, 3] == pytest.approx(
        [255, 0, 0], abs=2
    )


@pytest.mark.parametrize(("encoding", "pair"), [("nv12", [90, 240]), ("nv21", [240, 90])])
def test_a_red_patch_is_red_in_planar_yuv(encoding, pair):
    planes = np.vstack([np.full((4, 6), 81), np.tile(pair, (2, 3))]).astype(np.uint8)
    rgb = decode_image(replace(image(planes, encoding, padding=2), height=4)).rgb
    assert rgb[2, 3] == pytest.approx([255, 0, 0], abs=2)


@pytest.mark.parametrize(
    ("values", "encoding"),
    [
        (np.array([0, 13107, 65535], np.uint16), "16UC1"),
        (np.array([0, 819, 4095], np.uint16), "mono16"),
        (np.array([np.nan, 0.2, 1], np.float32), "32FC1"),
    ],
)
def test_deep_values_are_scaled_and_do_not_wrap(values, encoding):
    assert decode_image(image(values[None], encoding)).rgb[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize("text", ["jpeg", "png", "rgb8; jpeg compressed rgb8", ""])
@pytest.mark.parametrize("extension", [".jpg", ".png"])
def test_the_payload_is_trusted_over_the_format(text, extension):
    rgb = decode_image(compressed(RED[..., ::-1], extension, text)).rgb
    np.testing.assert_allclose(rgb.astype(int), RED, atol=3)


@pytest.mark.parametrize(("min_width", "width"), [(None, 640), (321, 640), (320, 320), (1, 80)])
def test_a_jpeg_is_reduced_but_never_below_what_is_needed(min_width, width):
    picture = decode_image(compressed(np.zeros((480, 640, 3), np.uint8)), min_width)
    assert picture.rgb.shape == (width * 3 // 4, width, 3)
    assert picture.published_size == (640, 480)


def test_a_step_left_at_zero_is_worked_out():
    np.testing.assert_array_equal(decode_image(replace(image(RED, "rgb8"), step=0)).rgb, RED)


def claiming(extension, side):
    """A tiny file whose header claims another size."""
    given = compressed(RED, extension)
    data = bytearray(given.data)
    if extension == ".jpg":
        struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, side, side)
    else:
        struct.pack_into(">II", data, 16, side, side)
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return replace(given, data=bytes(data))


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (replace(image(RED, "rgb8"), height=4000, width=4000, step=12000), "cannot be 288 bytes"),
        (replace(image(RED, "rgb8"), height=4), "cannot be"),
        (replace(image(RED, "rgb8"), step=2**31), "cannot be"),
        (replace(image(RED, "rgb8"), encoding="mono8", step=12), "cannot be"),
        (replace(image(RED, "rgb8"), width=2**31), "limit"),
        (replace(image(RED, "rgb8"), width=0), "empty"),
        (replace(image(RED, "rgb8"), encoding="h264"), "not supported"),
        (image(np.zeros((3, 3, 2), np.uint8), "yuv422"), "cannot be 3x3"),
        (claiming(".jpg", 8000), "cannot be"),
        (claiming(".png", 8000), "cannot be"),
        (claiming(".jpg", 60000), "limit"),
        (claiming(".png", 60000), "limit"),
        (replace(compressed(RED), data=b"\0\0\0\1 a video packet"), "H.264"),
        (replace(compressed(RED), data=compressed(RED, ".png").data[:50]), "damaged"),
    ],
)
def test_contradictions_and_excess_are_refused_before_allocating(bad, said):
    decode_image(compressed(RED))  # so that no import is measured
    with pytest.raises(StressFusionError, match=said):
        decode_image(bad)
    tracemalloc.start()
    with pytest.raises(StressFusionError):
        decode_image(bad)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_an_8k_image_is_within_the_limit():
    assert decode_image(compressed(np.zeros((4320, 7680), np.uint8)), 900).rgb.shape[1] == 960


@pytest.mark.parametrize(
    ("given", "scale", "offset"),
    [
        (image(np.full((2, 2), 30315, np.uint16), "mono16"), None, None),
        (compressed(np.full((2, 2), 30315, np.uint16), ".png"), None, None),
        (image(np.full((2, 2), 153, np.uint8), "mono8"), None, None),
        (image(np.full((2, 2), 30, np.float32), "32FC1"), None, None),
        (image(np.full((2, 2), 1300, np.uint16), "16UC1"), 0.1, -100),
    ],
)
def test_thermal_images_come_in_degrees(given, scale, offset):
    np.testing.assert_allclose(decode_thermal(given, scale, offset).rgb, np.full((2, 2), 30), 1e-4)


def test_a_false_colour_thermal_image_is_refused():
    with pytest.raises(StressFusionError, match="no temperatures"):
        decode_thermal(image(RED, "rgb8"), None, None)


def test_real_compressed_images_equal_their_raw_twins(recordings):
    def pictures(path, suffix=""):
        with Bag(recordings / "formats" / path) as bag:
            messages = bag.messages(list(bag.topics))
            return {
                topic.removesuffix(suffix): decode_image(item).rgb for topic, item, _ in messages
            }

    raw = pictures("cras-raw-images-ros1/raw.bag")
    twins = pictures("cras-compressed-ros1/compressed.bag", "/compressed")
    depth = pictures("cras-compressed-ros1/compressedDepth.bag", "/compressedDepth")
    assert len(raw) == 4 and twins.keys() == raw.keys() and len(depth) == 1
    for topic, rgb in [*twins.items(), *depth.items()]:
        assert abs(rgb.astype(int) - raw[topic]).mean() < (1e-9 if "depth" in topic else 6)


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [
        *[(f"{order}{bits}", np.size(ORDERS[order])) for order in ORDERS for bits in (8, 16)],
        *[(f"bayer_{pattern}8", 1) for pattern in PATTERNS],
        ("yuv422", 2),
        ("yuv422_yuy2", 2),
    ],
)
def test_it_equals_cv_bridge(encoding, channels):
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    from sensor_msgs.msg import Image

    kind = np.uint16 if encoding.endswith("16") else np.uint8
    pixels = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (8, 12, channels), kind)
    given = image(pixels, encoding)
    real = Image(height=8, width=12, encoding=encoding, step=given.step, data=given.data.tobytes())
    expected = bridge.imgmsg_to_cv2(real, "rgb8")
    np.testing.assert_allclose(decode_image(real).rgb.astype(int), expected, atol=kind is np.uint16)
