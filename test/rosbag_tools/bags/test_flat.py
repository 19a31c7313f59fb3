import dataclasses
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from rosbag_tools.bags.flat import with_shortcut
from rosbag_tools.bags.types import TYPES, header, message

KINDS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
KINDS += ["float32", "float64"]


def readers(store, name):
    calls = []

    def general(data):
        calls.append(data)
        return store.deserialize_cdr(data, name)

    return with_shortcut(store, name, general), partial(store.deserialize_cdr, typename=name), calls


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
    read, oracle, calls = readers(store, name)
    for seed in (1, 2):
        values = [
            np.arange(i + seed, i + seed + 3).astype(kind) for i, (kind, _) in enumerate(fields)
        ]
        values = [v[:n] if n else v[0].item() for v, (_, n) in zip(values, fields, strict=True)]
        data = store.serialize_cdr(store.types[name](header(seed, frame_id), *values), name)
        ours, theirs = (dataclasses.asdict(reader(data)) for reader in (read, oracle))
        assert repr(ours) == repr(theirs)
    assert len(calls) == 1


@pytest.mark.parametrize("little_endian", [True, False])
@pytest.mark.parametrize(
    "frames", [["base_link"], ["a", "b", "ü", "x" * 300], list("abcdefghijklmnopqrst")]
)
def test_frames_and_byte_orders_are_not_mixed_up(frames, little_endian):
    name = "geometry_msgs/msg/TwistStamped"
    read, _, _ = readers(TYPES, name)
    for speed, frame in enumerate(2 * ["first", *frames]):
        sent = twist(frame, float(speed))
        assert read(TYPES.serialize_cdr(sent, name, little_endian=little_endian)) == sent


@pytest.mark.parametrize("size", [0, 10, 30, -1, 200])
def test_a_wrong_size_is_still_refused(size):
    name = "geometry_msgs/msg/TwistStamped"
    read, _, _ = readers(TYPES, name)
    data = bytes(TYPES.serialize_cdr(twist("base_link"), name))
    read(memoryview(data))
    with pytest.raises(SerdeError):
        read(memoryview(data[:size].ljust(size, b"\0")))


@pytest.mark.parametrize("name", ["sensor_msgs/Image", "nav_msgs/Odometry", "std_msgs/Float32"])
def test_other_types_keep_the_general_reader(name):
    assert with_shortcut(TYPES, name.replace("/", "/msg/"), print) is print
