from hypothesis import given
from hypothesis import strategies as st

from stress_fusion.scheduling.clock import MAX_LEAD_TICKS, TickClock
from stress_fusion.ticks import SECOND_NS, tick_time_ns

WAIT_NS = SECOND_NS // 2


def clock_at(tick):
    clock = TickClock(WAIT_NS)
    assert not clock.set_time(tick_time_ns(tick))
    return clock


def test_nothing_passes_before_the_clock_is_known():
    clock = TickClock(WAIT_NS)
    assert not clock.close_overdue()
    assert not clock.close(0)


def test_a_tick_waits_until_just_after_its_deadline():
    clock = clock_at(100)
    clock.set_time(clock.deadline_ns)
    assert not clock.close_overdue()
    clock.set_time(clock.deadline_ns + 1)
    assert list(clock.close_overdue()) == [100]


def test_a_tick_that_completes_after_its_deadline_does_not_pass_again():
    clock = clock_at(100)
    clock.set_time(tick_time_ns(102))
    assert list(clock.close_overdue()) == [100]
    assert not clock.close(100)
    assert list(clock.close(102)) == [101, 102]


def test_news_from_the_far_future_moves_nothing():
    clock = clock_at(100)
    assert not clock.close(101 + MAX_LEAD_TICKS)
    assert list(clock.close(100)) == [100]


def test_a_jump_starts_afresh_and_a_small_correction_does_not():
    clock = clock_at(100)
    clock.close(100)
    assert not clock.set_time(tick_time_ns(100) - SECOND_NS // 10)
    assert clock.tick == 101
    for tick in (40, 4000):
        assert clock.set_time(tick_time_ns(tick))
        assert not clock.close_overdue()
        assert list(clock.close(tick)) == [tick]


@given(st.lists(st.tuples(st.integers(0, 3 * SECOND_NS), st.integers(-5, 10)), max_size=40))
def test_every_tick_passes_once_and_in_order(steps):
    clock, now_ns, passed = clock_at(100), tick_time_ns(100), []
    for step_ns, lead in steps:
        now_ns += step_ns
        clock.set_time(now_ns)
        passed += [*clock.close(clock.tick + lead), *clock.close_overdue()]
        assert clock.deadline_ns >= now_ns
    assert passed == list(range(100, clock.tick))
