from hypothesis import given
from hypothesis import strategies as st

from stress_fusion.ticks import tick_at_or_after, tick_at_or_before, tick_time_ns


@given(st.integers(0, 2**33), st.integers(-1, 1))
def test_a_time_lies_between_its_ticks(tick, offset_ns):
    time_ns = tick_time_ns(tick) + offset_ns
    assert tick_at_or_after(time_ns) == tick + (offset_ns > 0)
    assert tick_at_or_before(time_ns) == tick - (offset_ns < 0)
