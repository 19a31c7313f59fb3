import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stress_fusion.encoders.base import Feature
from stress_fusion.nodes.features import from_image, to_image
from stress_fusion.nodes.pipeline import LocalArrivals
from stress_fusion.ticks import SECOND_NS, tick_time_ns

VALUES = np.array([1.5, np.nan, -3], np.float32)


@given(st.integers(0, 6 * 10**9), st.integers(-3600 * SECOND_NS, SECOND_NS))
def test_a_feature_keeps_its_tick_and_its_source_time_to_the_nanosecond(tick, offset_ns):
    stamp_ns = tick_time_ns(tick) + offset_ns
    feature = from_image(to_image(Feature(tick, stamp_ns, VALUES, "camera")))
    assert (feature.tick, feature.stamp_ns, feature.frame_id) == (tick, stamp_ns, "camera")
    np.testing.assert_array_equal(feature.values, VALUES)


def test_what_is_not_a_valid_feature_is_invalid():
    assert from_image(to_image(Feature(7))) == Feature(7)
    for change in ({"encoding": "rgb8"}, {"data": b"12345"}, {"data": b"\xff" * 32}):
        image = to_image(Feature(7, 0, VALUES))
        for name, value in change.items():
            setattr(image, name, value)
        assert from_image(image) == Feature(7)


@pytest.mark.parametrize("filtered", [False, True], ids=["local", "message_filters"])
def test_arrivals_find_complete_ticks_and_late_features_also_after_a_jump(filtered):
    arrivals, wrap = LocalArrivals(["fast", "slow"]), lambda feature: feature
    if filtered:
        pytest.importorskip("message_filters")
        from stress_fusion.nodes.fusion import FilteredArrivals

        arrivals, wrap = FilteredArrivals(["fast", "slow"]), to_image

    def add(name, tick, values=VALUES):
        return arrivals.add(name, wrap(Feature(tick, tick_time_ns(tick), values)))

    assert not any(add("fast", tick) for tick in range(100, 200))
    assert add("slow", 197) == [197]
    assert add("slow", 198, None) == [198]
    newest = {name: feature.tick for name, feature in arrivals.newest(198).items()}
    assert newest == {"fast": 198, "slow": 197}
    arrivals.clear()
    assert add("fast", 5) + add("slow", 5) == [5]
