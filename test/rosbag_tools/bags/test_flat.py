import dataclasses
from functools import partial

import numpy as np
import pytest
from bag_formats import START_NS, write_mcap
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rosbag_tools.bags import Bag
from rosbag_tools.bags.flat import MIN_MESSAGES, deserialize_flat
from rosbag_tools.bags.types import TYPES, header, message

KINDS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
KINDS += ["float32", "float64"]
TWIST = "geometry_msgs/msg/TwistStamped"


def twist(frame_id, speed=1.0):
    vector = partial(message, "geometry_msgs/Vector3")
    body = message("geometry_msgs/Twist", vector(speed, 2.0, 3.0), vector(4.0, 5.0, 6.0))
    return message("geometry_msgs/TwistStamped", header(1_500_000_000, frame_id), body)


@given(
    st.lists(st.tuples(st.sampled_from(KINDS), st.integers(0, 3)), max_size=6),
    st.text("ab/_", max_size=9),
)
def test_any_flat_layout_reads_as_rosbags_reads_it(fields, frame_id):
    lines = [f"{kind}{f'[{n}]' if n else ''} f{i}" for i, (kind, n) in enumerate(fields)]
    store, name = get_typestore(Stores.EMPTY), "test/msg/Flat"
    store.register(
        {n: TYPES.fielddefs[n] for n in ("builtin_interfaces/msg/Time", "std_msgs/msg/Header")}
    )
    store.register(get_types_from_msg("\n".join(["std_msgs/Header header", *lines]), name))
    batch = []
    for seed in range(MIN_MESSAGES):
        values = [
            np.arange(i + seed, i + seed + 3).astype(kind) for i, (kind, _) in enumerate(fields)
        ]
        values = [v[:n] if n else v[0].item() for v, (_, n) in zip(values, fields, strict=True)]
        sent = store.types[name](header(seed, frame_id), *values)
        batch.append(bytes(store.serialize_cdr(sent, name)))
    for ours, data in zip(deserialize_flat(store, name, batch), batch, strict=True):
        theirs = store.deserialize_cdr(data, name)
        assert repr(dataclasses.asdict(ours)) == repr(dataclasses.asdict(theirs))


def serialised(item, **options):
    return bytes(TYPES.serialize_cdr(item, item.__msgtype__, **options))


@pytest.mark.parametrize("frames", [["base_link"], ["ü"], ["a", "b"], ["a", "x" * 300]])
def test_frames_are_not_mixed_up(frames, tmp_path):
    sent = [twist(frame, float(speed)) for speed, frame in enumerate(MIN_MESSAGES * frames)]
    rows = [("/twist", item, START_NS) for item in sent]
    bag = Bag(write_mcap(tmp_path / "a.mcap", rows, chunk_size=1 << 20))
    assert [item for _, item, _ in bag.messages(["/twist"])] == sent


def test_another_byte_order_is_left_to_rosbags():
    little, big = (serialised(twist("a"), little_endian=order) for order in (True, False))
    assert list(deserialize_flat(TYPES, TWIST, MIN_MESSAGES * [little]))[-1] == twist("a")
    assert deserialize_flat(TYPES, TWIST, MIN_MESSAGES * [big]) is None
    assert deserialize_flat(TYPES, TWIST, MIN_MESSAGES * [little, big]) is None


@pytest.mark.parametrize("size", [0, 2, 10, 18, 30, -1, -8, 200])
def test_a_wrong_size_is_left_to_rosbags(size):
    data = serialised(twist("base_link"))[:size].ljust(size, b"\0")
    assert deserialize_flat(TYPES, TWIST, MIN_MESSAGES * [data]) is None


def test_a_sequence_is_left_to_rosbags():
    item = message("sensor_msgs/CompressedImage", header(0), "png", np.zeros(4, np.uint8))
    assert deserialize_flat(TYPES, item.__msgtype__, MIN_MESSAGES * [serialised(item)]) is None
