from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sensing import cloud

from rosbag_tools.bags import Bag
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.clouds import decode_cloud

POINTS = np.random.default_rng(0).integers(1, 100, (12, 3))


@st.composite
def point_types(draw):
    """Fields of mixed types in any order, with gaps between and after them."""
    names = draw(st.permutations(["x", "y", "z", "intensity", "ring"]))
    order = draw(st.sampled_from("<>"))
    formats, offsets, end = [], [], 0
    for _ in names:
        formats.append(order + draw(st.sampled_from(["f4", "f8", "i2", "u1", "u2", "i4"])))
        offsets.append(end + draw(st.integers(0, 5)))
        end = offsets[-1] + int(formats[-1][-1])
    size = end + draw(st.integers(0, 9))
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


@given(point_types(), st.sampled_from([1, 3, 12]), st.integers(0, 9))
def test_every_layout_gives_the_same_points(dtype, height, padding):
    points = decode_cloud(cloud(POINTS, dtype, height=height, padding=padding))
    assert points.dtype == np.float32
    np.testing.assert_array_equal(points, POINTS)


def test_beams_without_a_return_are_dropped_whatever_is_dense_says():
    points = [(0, 0, 0), (1, 0, 0), (np.nan, 1, 1), (1, np.inf, 1), (3e38, 0, 0), (0, 0, -2)]
    assert decode_cloud(cloud(points)).tolist() == [[1, 0, 0], [0, 0, -2]]


def test_an_empty_cloud_has_no_points():
    assert decode_cloud(replace(cloud(POINTS), width=0, fields=[], data=b"")).shape == (0, 3)


@pytest.mark.parametrize("row_step", [0, 7, 10_000])
def test_a_wrong_row_step_is_harmless_without_padding(row_step):
    given = replace(cloud(POINTS, height=3), row_step=row_step)
    np.testing.assert_array_equal(decode_cloud(given), POINTS)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"width": 10**7, "row_step": 12 * 10**7}, "cannot be 144 bytes"),
        ({"width": 3, "row_step": 36}, "cannot be"),
        ({"point_step": 0}, "outside"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "limit"),
        ({"width": 18, "point_step": 8}, "z lies outside"),
        ({"fields": []}, "no numeric field x"),
    ],
)
def test_contradictions_and_excess_are_refused(change, said):
    with pytest.raises(StressFusionError, match=said):
        decode_cloud(replace(cloud(POINTS), **change))


def test_a_real_dense_cloud_is_two_thirds_empty(recordings):
    with Bag(recordings / "formats/ouster-mcap/test.mcap") as bag:
        _, message, _ = next(iter(bag.messages(["/os1_cloud_node/points"])))
    assert message.is_dense
    assert len(decode_cloud(message)) / (message.width * message.height) == pytest.approx(
        0.35, 0.05
    )


def test_a_real_padded_cloud(recordings):
    with Bag(recordings / "formats/pydtk-pointcloud-ros1/records.bag") as bag:
        _, message, _ = next(iter(bag.messages(list(bag.topics))))
    np.testing.assert_array_equal(
        decode_cloud(message), message.data.view("<f4").reshape(-1, 8)[:, :3]
    )


@given(point_types())
def test_it_equals_sensor_msgs_py(dtype):
    oracle = pytest.importorskip("sensor_msgs_py.point_cloud2", exc_type=ImportError)
    from sensor_msgs.msg import PointCloud2, PointField

    made = cloud(POINTS, dtype.newbyteorder("<"), height=3)
    real = PointCloud2(height=3, width=4, point_step=made.point_step, row_step=made.row_step)
    real.fields = [
        PointField(name=item.name, offset=item.offset, datatype=item.datatype, count=1)
        for item in made.fields
    ]
    real.data = made.data.tobytes()
    expected = oracle.read_points(real).ravel()
    np.testing.assert_array_equal(
        decode_cloud(real), np.c_[expected["x"], expected["y"], expected["z"]]
    )
