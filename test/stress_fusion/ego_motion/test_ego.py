import cmath

import numpy as np
import pytest

from stress_fusion.ego_motion.token import MOTION, MotionTokenizer
from stress_fusion.scene import Motion


def tokens(motions):
    ego = MotionTokenizer()
    return dict(zip(MOTION, np.array([ego.token(motion) for motion in motions]).T, strict=True))


def test_what_is_unknown_is_zero_and_flagged():
    assert not MotionTokenizer().token(Motion()).any()


def test_a_yaw_rate_that_no_vehicle_has_is_bridged():
    rates = tokens(Motion(20, rate) for rate in (0.1, -4, 0.9, 0.2))["yaw_rate"]
    assert rates == pytest.approx([0.1, 0.1, 0.1, 0.2])


@pytest.mark.parametrize(
    "spreads, coarse",
    [((0, 0.04, 0.03), True), ((0.05, 0.04, 0.03), False), ((0, 0.002, 0), False)],
    ids=["rounded course", "shaking gyro", "fine steps"],
)
def test_only_a_yaw_rate_in_large_steps_is_coarse(spreads, coarse):
    driving = [Motion(10, 0, spread) for spread in spreads * 10]
    assert tokens(driving + [Motion(0, 0, 0)] * 300)["yaw_rate_coarse"][-1] == coarse


@pytest.mark.parametrize("speed_mps", [6, 30])
def test_an_imu_alone_implies_the_speed_however_it_points(speed_mps):
    rates = 0.03 * np.sin(np.arange(60) / 3)
    accels = 1j * speed_mps * rates * cmath.exp(2j) + 0.3
    motions = [
        Motion(yaw_rate_radps=rate + 0.01, accel_x_mps2=accel.real, accel_y_mps2=accel.imag)
        for rate, accel in zip(rates, accels, strict=True)
    ]
    assert tokens(motions)["implied_speed"][-1] == pytest.approx(speed_mps, rel=0.05)
