import math
from types import SimpleNamespace

import numpy as np
import pytest
from sensing import (
    START_NS,
    at,
    fix,
    image,
    inputs_for,
    number,
    quaternion,
    recorded_ticks,
    samples_of,
    twist,
    vector,
)

from rosbag_tools.bags.types import header
from stress_fusion.ticks import SECOND_NS, tick_at_or_after, tick_time_ns

TICK = tick_at_or_after(START_NS)
YEAR_S = 365 * 86400
GREY = np.full((4, 4), 99, np.uint8)


def place(stamp_of, rig="odometry: /v", count=200, hz=20):
    """The time in seconds given to each message, by its index, and what was said."""
    notes = []
    messages = [
        ("/v", twist(stamp_of(i / hz), i / 100), at(i / hz + 0.02 + 0.01 * (i % 3)))
        for i in range(count)
    ]
    samples = samples_of(inputs_for(rig, notes), messages, "odometry")
    return {
        round(value[0] * 100): (stamp - START_NS) / SECOND_NS for stamp, value in samples
    }, notes


def test_stamps_that_follow_the_clock_are_kept_exactly():
    times, notes = place(at)
    assert times == {i: i / 20 for i in range(200)}
    assert not notes


@pytest.mark.parametrize("offset_s", [37, -37, 1.5, -1.5, 0.6, -1_699_999_000, 3 * YEAR_S])
def test_another_clock_is_moved_onto_the_receive_clock_and_keeps_its_spacing(offset_s):
    times, notes = place(lambda t: at(t) + round(offset_s * SECOND_NS))
    assert times == pytest.approx({i: i / 20 + 0.02 for i in range(200)}, abs=1e-3)
    assert len(notes) == 1 and "/v" in notes[0]


@pytest.mark.parametrize("stamp_of", [lambda t: 0, lambda t: at(-500), lambda t: at(int(t))])
def test_zero_frozen_and_coarse_stamps_follow_the_receive_clock(stamp_of):
    times, _ = place(stamp_of)
    assert times == pytest.approx({i: i / 20 for i in range(200)}, abs=0.06)


def test_a_drifting_clock_is_followed():
    times, _ = place(lambda t: round((100 + t * 0.9995) * SECOND_NS), count=4000, hz=1)
    assert times[3999] == pytest.approx(3999.02, abs=0.01)


@pytest.mark.parametrize("wild_s", [3 * YEAR_S, -3 * YEAR_S, -5, 2])
def test_one_wild_stamp_costs_only_its_own_message(wild_s):
    times, _ = place(lambda t: at(t + wild_s * (t == 5)))
    assert times == {i: i / 20 for i in range(200) if i != 100}


def test_a_wild_first_stamp_does_not_stick():
    times, _ = place(lambda t: at(t + YEAR_S * (t == 0)))
    assert [times[i] for i in range(1, 200)] == [i / 20 for i in range(1, 200)]


def test_a_clock_that_is_set_in_mid_drive_is_found_again():
    times, _ = place(lambda t: at(t + 37 * (t > 5)))
    assert len(times) > 190
    assert times[199] == pytest.approx(199 / 20, abs=0.05)


def test_a_backlog_is_not_taken_for_fresh():
    messages = [("/v", twist(at(t), t), at(max(t, 8) if t > 2 else t)) for t in np.arange(100) / 10]
    samples = samples_of(inputs_for("odometry: /v"), messages, "odometry")
    assert all(stamp == at(value[0]) for stamp, value in samples)
    assert not any(2 < value[0] < 6.5 for _, value in samples)


@pytest.mark.parametrize(
    ("rig", "channel", "make"),
    [
        ("odometry: /v", "odometry", lambda stamp_ns: twist(stamp_ns, 5.0)),
        ("cameras: {front: /v}", "cameras.front", lambda ns: image(GREY, "mono8", stamp_ns=ns)),
    ],
)
def test_a_driver_that_repeats_its_last_message_is_not_taken_for_alive(rig, channel, make):
    notes = []
    messages = [("/v", make(at(2 if 2 < t < 8 else t)), at(t)) for t in np.arange(100) / 10]
    samples = samples_of(inputs_for(rig, notes), messages, channel)
    times_s = [(stamp_ns - START_NS) / SECOND_NS for stamp_ns, _ in samples]
    assert not [time_s for time_s in times_s if 3.7 < time_s < 8]
    assert len([time_s for time_s in times_s if time_s >= 8]) == 20
    assert "repeats an old reading" in notes[0]


def test_readings_still_count_if_only_their_stamps_stop_or_those_never_ran():
    times, notes = place(lambda t: at(min(t, 2)))
    assert len(times) == 200 and not notes
    messages = [("/v", twist(at(0), 0.0), at(t / 10)) for t in range(100)]
    assert len(samples_of(inputs_for("odometry: /v"), messages, "odometry")) == 100


def test_the_rig_can_choose_the_clock_and_shift_it():
    times, notes = place(lambda t: at(t + 37), "odometry: {topic: /v, time_offset_s: -37}")
    assert times[10] == 0.5 and not notes
    times, _ = place(at, "odometry: {topic: /v, clock: receive, time_offset_s: -0.01}")
    assert times[10] == pytest.approx(0.52)
    times, _ = place(lambda t: at(t + 0.6), "odometry: {topic: /v, clock: stamp}")
    assert times[10] == pytest.approx(1.1)
    times, notes = place(lambda t: at(t + 37), "odometry: {topic: /v, clock: stamp}")
    assert not times and "time_offset_s" in notes[0]


def test_a_bare_stamp_is_used_and_no_stamp_means_the_receive_time():
    inputs = inputs_for("signals: {speed: /a, brake: /b}")
    inputs.push("/a", SimpleNamespace(stamp=header(at(-0.1)).stamp, data=1.0), at(0))
    inputs.push("/b", number(1.0), at(-0.05))
    assert inputs.take(TICK) == {
        "signals.speed": [(at(-0.1), 1.0)],
        "signals.brake": [(at(-0.05), 1.0)],
    }


def test_a_tick_takes_what_is_stamped_by_it_and_received_by_its_deadline_once():
    inputs = inputs_for("odometry: /v")
    for speed, (stamp_s, received_s) in enumerate([(-0.1, 0.2), (0, 0.21), (0.01, 0.22)]):
        inputs.push("/v", twist(at(stamp_s), speed), at(received_s))
    speeds = [
        [item.value[0] for item in inputs.take(TICK + i).get("odometry", [])] for i in range(3)
    ]
    assert speeds == [[0], [1, 2], []]


def test_a_tick_is_complete_when_every_channel_has_passed_it():
    inputs = inputs_for("odometry: /v\ngps: /g")
    inputs.push("/v", twist(at(0.01), 1), at(0.02))
    inputs.push("/g", fix(at(0), 1.0, 2.0), at(0.02))
    assert not inputs.has_later(tick_time_ns(TICK))
    inputs.push("/g", fix(at(0.05), 1.0, 2.0), at(0.06))
    assert inputs.has_later(tick_time_ns(TICK))
    inputs.push("/v", twist(at(-0.01), 2), at(0.07))
    assert "odometry" not in inputs.take(TICK)


def test_after_a_jump_back_it_starts_again():
    inputs = inputs_for("odometry: /v")
    inputs.push("/v", twist(at(100), 1), at(100))
    inputs.reset()
    inputs.push("/v", twist(at(0), 2), at(0))
    assert list(inputs.take(TICK)["odometry"]) == [(at(0), (2, 0))]


def test_queues_are_bounded_and_stale_samples_are_not_handed_out():
    inputs, pixels = inputs_for("cameras: {front: /c}"), np.zeros((2, 2), np.uint8)
    for i in range(1000):
        inputs.push("/c", image(pixels, "mono8", stamp_ns=at(i / 1000)), at(i / 1000))
    assert inputs.health()["cameras.front"].drops == 1000 - 48
    assert inputs.take(TICK + 9) == {}


@pytest.mark.parametrize(
    "bad", [None, "text", number(math.nan), twist(at(0), math.inf, 0, math.nan)]
)
def test_a_bad_message_is_counted_and_reported_once(bad):
    notes = []
    rig = "{imu: /t, gps: /t, odometry: /t, lidar: /t, audio: /t, gps_velocity: /t, signals: "
    inputs = inputs_for(rig + "{speed: /t}, cameras: {front: {topic: /t, detections: /t}}}", notes)
    for topic in ("/t", "/t", "/tf_static", "/camera_info", "/audio_info", "/other"):
        inputs.push(topic, bad, at(0))
    assert inputs.take(TICK) == {}
    assert {(item.count, item.drops) for item in inputs.health().values()} == {(0, 2)}
    assert len(notes) == len(inputs.health()) + 3


def test_health_gives_rate_receipt_and_clock_offset():
    inputs = inputs_for("odometry: /v")
    samples_of(inputs, [("/v", twist(at(i / 50 + 37), 1), at(i / 50)) for i in range(500)], "")
    health = inputs.health()["odometry"]
    assert (health.count, health.last_received_ns, health.drops) == (500, at(499 / 50), 0)
    assert (health.rate_hz, health.clock_offset_s) == pytest.approx((50, -37))


def test_a_topic_matches_with_or_without_its_leading_slash():
    inputs = inputs_for("odometry: v\ngps: /g")
    inputs.push("/v", twist(at(0), 1), at(0))
    inputs.push("g", fix(at(0), 1.0, 2.0), at(0))
    assert set(inputs.take(TICK)) == {"odometry", "gps"}


@pytest.mark.parametrize(
    "parts", [(48.0, 9.0, -1), (math.nan, 9.0, 0), (0.0, 0.0, 0), (99.0, 9.0, 2)]
)
def test_a_fix_needs_a_status_and_a_position(parts):
    assert not samples_of(inputs_for("gps: /g"), [("/g", fix(at(0), *parts), at(0))], "gps")


@pytest.mark.parametrize("rest", [{"twist": twist(0, 0)}, {"twist": twist(0, 5)}, {}])
def test_poses_stand_in_for_what_the_twist_leaves_out(rest):
    def odometry(t):
        turn = quaternion((0, 0, math.sin(0.1 * t), math.cos(0.1 * t)))
        pose = SimpleNamespace(
            pose=SimpleNamespace(position=vector(3 * t, 4 * t), orientation=turn)
        )
        return SimpleNamespace(header=header(at(t)), pose=pose if rest else pose.pose, **rest)

    messages = [("/o", odometry(t), at(t)) for t in np.arange(30) / 10]
    samples = samples_of(inputs_for("odometry: /o"), messages, "odometry")
    np.testing.assert_allclose([item.value for item in samples[-8:]], [(5, 0.2)] * 8)


def test_odometry_of_a_sensor_that_is_upside_down_is_turned_into_base_link():
    inputs = inputs_for("odometry: {topic: /v, mount: {rpy_deg: [180, 0, 90]}}")
    inputs.push("/v", twist(at(0), 0, 5, 0.2), at(0))
    assert inputs.take(TICK)["odometry"][0].value == pytest.approx((5, -0.2))


@pytest.mark.parametrize(
    ("bag", "channels"),
    [
        ("ouster-mcap/test.mcap", {"lidar", "imu"}),
        ("embag-lidar-ros1/test.bag", {"lidar", "odometry"}),
        ("pydtk-vehicle-ros1/records.bag", {"gps"}),
        ("fiducials-camera-ros1/aruco_images.bag", {"cameras.front"}),
        ("autoware-bare-db3", {"odometry"}),
    ],
)
def test_real_recordings_with_odd_clocks_reach_their_ticks(recordings, bag, channels):
    ticks = recorded_ticks(recordings / "formats" / bag)
    assert {name for _, taken in ticks for name in taken} == channels
    for tick, taken in ticks:
        for samples in taken.values():
            assert 0 <= tick_time_ns(tick) - samples[-1].stamp_ns < SECOND_NS
