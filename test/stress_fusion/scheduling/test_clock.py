from hypothesis import given
from hypothesis import strategies as st

from stress_fusion.scheduling.clock import MAX_LEAD_TICKS, Gate
from stress_fusion.ticks import SECOND_NS, tick_time_ns

WAIT_NS = SECOND_NS // 2


def gate_at(tick):
    gate = Gate(WAIT_NS)
    assert not gate.set_time(tick_time_ns(tick))
    return gate


def test_nothing_passes_before_the_clock_is_known():
    gate = Gate(WAIT_NS)
    assert not gate.overdue()
    assert not gate.complete(0)


def test_a_tick_waits_until_just_after_its_deadline():
    gate = gate_at(100)
    gate.set_time(gate.deadline_ns)
    assert not gate.overdue()
    gate.set_time(gate.deadline_ns + 1)
    assert list(gate.overdue()) == [100]


def test_a_tick_that_completes_after_its_deadline_does_not_pass_again():
    gate = gate_at(100)
    gate.set_time(tick_time_ns(102))
    assert list(gate.overdue()) == [100]
    assert not gate.complete(100)
    assert list(gate.complete(102)) == [101, 102]


def test_news_from_the_far_future_moves_nothing():
    gate = gate_at(100)
    assert not gate.complete(101 + MAX_LEAD_TICKS)
    assert list(gate.complete(100)) == [100]


def test_a_jump_starts_afresh_and_a_small_correction_does_not():
    gate = gate_at(100)
    gate.complete(100)
    assert not gate.set_time(tick_time_ns(100) - SECOND_NS // 10)
    assert gate.tick == 101
    for tick in (40, 4000):
        assert gate.set_time(tick_time_ns(tick))
        assert not gate.overdue()
        assert list(gate.complete(tick)) == [tick]


@given(st.lists(st.tuples(st.integers(0, 3 * SECOND_NS), st.integers(-5, 10)), max_size=40))
def test_every_tick_passes_once_and_in_order(steps):
    gate, now_ns, passed = gate_at(100), tick_time_ns(100), []
    for step_ns, lead in steps:
        now_ns += step_ns
        gate.set_time(now_ns)
        passed += [*gate.complete(gate.tick + lead), *gate.overdue()]
        assert gate.deadline_ns >= now_ns
    assert passed == list(range(100, gate.tick))
