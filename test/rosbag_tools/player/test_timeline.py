from rosbag_tools.player import timeline
from rosbag_tools.player.timeline import CLOCK, Pace, with_clock
from stress_fusion.ticks import SECOND_NS


def times(records, **options):
    steps = with_clock([("a", b"", ns) for ns in records], 0, 100, 20, **options)
    return [ns if topic == CLOCK else topic for topic, _, ns in steps]


def test_the_clock_steps_between_the_messages_up_to_the_end():
    assert times([0, 45]) == [0, "a", 20, 40, "a", 60, 80, 100, 100]


def test_a_long_gap_is_jumped_over():
    assert times([5, 90], max_gap_ns=50) == [0, "a", 90, "a", 100]


def test_the_pace_follows_the_rate_and_makes_up_only_a_short_delay(monkeypatch):
    now_s = 50.0
    monkeypatch.setattr(timeline.time, "monotonic", lambda: now_s)
    pace = Pace(2.0, 10 * SECOND_NS)
    assert [pace.wait_s(second * SECOND_NS) for second in (7, 8, 9)] == [0, 0.5, 1]
    now_s = 80.0
    assert [pace.wait_s(second * SECOND_NS) for second in (10, 12, 14)] == [0, 0, 1]
    assert pace.wait_s(100 * SECOND_NS) == 0
