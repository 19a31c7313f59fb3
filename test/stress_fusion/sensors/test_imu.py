import numpy as np
import pytest
from sensing import Trip, at, bump, imu, inputs_for, recorded_ticks, samples_of, transforms

MOUNTS = [(0, 0, 0), (180, 0, 0), (90, 0, 0), (0, -90, 0), (0, 180, 90), (37, -58, 140)]


def level_accel(motion):
    return np.hypot(motion.accel_x_mps2, motion.accel_y_mps2)


def town():
    def yaw_rate(t):
        return 0.4 * bump(t, 8, 14) - 0.4 * bump(t, 20, 26)

    return Trip(30, lambda t: 8, yaw_rate)


def worst(motion, after_s=0):
    return abs(motion.yaw_rate_radps - motion.true_yaw_rate)[motion.time_s > after_s].max()


@pytest.mark.parametrize("scale", [1.0, 1 / 9.81])
@pytest.mark.parametrize("rpy", MOUNTS)
def test_gravity_levels_any_mounting_in_either_unit(rpy, scale):
    trip = town()
    motion = trip.run("imu: /imu", trip.imu(rpy, scale=scale))
    assert worst(motion) < 0.01
    assert level_accel(motion).max() == pytest.approx(8 * 0.4, abs=0.2)


@pytest.mark.parametrize("rpy", MOUNTS[1:4])
@pytest.mark.parametrize("source", ["transform", "rig", "orientation"])
def test_without_gravity_the_mounting_or_the_orientation_levels_it(rpy, source):
    trip = town()
    tf = [("/tf_static", transforms(("base_link", "imu_link", (0, 0, 1), rpy)), at(0))]
    rig = (
        f"imu: {{topic: /imu, mount: {{rpy_deg: {list(rpy)}}}}}" if source == "rig" else "imu: /imu"
    )
    stream = trip.imu(rpy, gravity=0, oriented=source == "orientation")
    assert worst(trip.run(rig, tf if source == "transform" else [], stream)) < 0.01


def test_with_nothing_to_level_by_the_yaw_rate_is_unknown():
    trip, notes = town(), []
    motion = trip.run("imu: /imu", trip.imu((180, 0, 0), gravity=0), notes=notes)
    assert np.isnan(motion.yaw_rate_radps).all()
    assert len(notes) == 1 and "'mount'" in notes[0]


def test_a_late_gps_in_a_swerve_does_not_overrule_gravity():
    def swerve(late_s):
        return Trip(
            20, lambda t: 8, lambda t: 0.4 * (bump(t - late_s, 6, 9) - bump(t - late_s, 9, 12))
        )

    assert worst(swerve(0).run("imu: /imu\ngps: /gps", swerve(0).imu(), swerve(3).fixes(10))) < 0.02


@pytest.mark.parametrize("gravity", [0, -9.81])
def test_the_first_turn_that_gps_sees_shows_which_way_is_up(gravity):
    trip = town()
    motion = trip.run("imu: /imu\ngps: /gps", trip.imu((170, 10, 0), gravity), trip.fixes(1, 0.1))
    assert set(motion.yaw_rate_source[motion.time_s > 17]) == {"imu"}
    assert worst(motion, after_s=17) < 0.02


def test_gravity_overrules_a_transform_that_would_swap_left_and_right():
    trip, notes = town(), []
    tf = [("/tf_static", transforms(("base_link", "imu_link", (0, 0, 1), (0, 0, 0))), at(0))]
    assert worst(trip.run("imu: /imu", tf, trip.imu((180, 0, 0)), notes=notes)) < 0.01
    assert "contradicts" in notes[0]


def test_a_steady_1_mps2_without_gravity_is_not_1_g():
    trip = Trip(8, lambda t: 5, lambda t: 0.2)
    motion = trip.run("imu: /imu", trip.imu((180, 0, 0), gravity=0, oriented=True))
    assert worst(motion) < 0.01
    assert level_accel(motion) == pytest.approx(1, abs=0.15)


def test_long_accelerations_and_bends_hardly_tilt_it():
    trip = Trip(100, lambda t: np.clip(2 * (t - 20), 0, 30), lambda t: 0.06 * ((t > 40) & (t < 90)))
    motion = trip.run("imu: /imu", trip.imu((37, -58, 140)))
    assert level_accel(motion)[[100, 265]] == pytest.approx([2, 1.8], abs=0.35)
    assert level_accel(motion)[-15:].mean() < 0.35


def test_a_sensor_that_is_turned_over_is_levelled_anew():
    trip = town()
    stream = trip.imu()[:480] + trip.imu((180, 0, 0))[480:]
    assert worst(trip.run("imu: /imu", stream), after_s=19) < 0.02


def test_a_gyro_in_degrees_and_a_nan_among_its_samples():
    gyros = [(0, 0, 90), (np.nan, 0, 90), (0, 0, 90)]
    messages = [("/i", imu(at(0.1), gyro, (0, 0, 9.8)), at(0.1)) for gyro in gyros]
    samples = samples_of(inputs_for("imu: {topic: /i, gyro_unit: deg/s}"), messages, "imu")
    np.testing.assert_allclose([item.value[0] for item in samples], [np.pi / 2, np.nan, np.pi / 2])


def test_a_real_imu_at_rest_without_gravity_is_levelled_by_its_orientation(recordings):
    notes = []
    ticks = recorded_ticks(recordings / "formats/novatel-ros1/ins2.bag", notes=notes)
    values = np.array([item.value for _, taken in ticks for item in taken["imu"]])
    assert len(values) > 500 and abs(values).mean() < 0.02
    assert len(notes) == 1 and "neither angular velocity nor acceleration" in notes[0]
