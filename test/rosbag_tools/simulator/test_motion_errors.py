import numpy as np
import pytest

from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.motion_errors import measured


@pytest.fixture(scope="module")
def drive():
    return simulate_drive(1, scenarios=["left_turn", "idle", "back_up"])


@pytest.fixture(scope="module")
def vehicles(drive):
    rngs = map(np.random.default_rng, range(80))
    return [{item.name: item for item in measured(drive, ["can"], rng)} for rng in rngs]


def test_every_yaw_rate_sees_the_turn(drive, vehicles):
    (turn,) = (span for span in drive.labels if span.label == "left_turn")
    times_s = np.arange(turn.start_s, turn.end_s, 0.1)
    true = drive.sample(times_s, drive.yaw_rate_radps).mean()
    for twist in (vehicle["odometry"] for vehicle in vehicles):
        rates = np.interp(times_s, twist.times_s, twist.columns[1])
        assert rates[abs(rates) < 1.5].mean() == pytest.approx(true, rel=0.35)


def test_some_yaw_rates_come_in_whole_degrees(vehicles):
    steps = [vehicle["odometry"].columns[1] / np.radians(5) for vehicle in vehicles]
    assert 0.05 < np.mean([np.allclose(item, item.round()) for item in steps]) < 0.3


def test_speed_is_signed_in_some_vehicles_and_never_by_gps(drive, vehicles):
    assert 0.15 < np.mean([x["odometry"].columns[0].min() < -0.5 for x in vehicles]) < 0.6
    rngs = map(np.random.default_rng, range(10))
    channels = [item for rng in rngs for item in measured(drive, ["gps"], rng)]
    assert min(x.columns[0].min() for x in channels if x.name == "gps_velocity") == 0


def test_half_the_vehicles_have_a_turn_signal_and_some_of_those_blink(drive, vehicles):
    signals = [x["signals.turn_signal"].columns[0] for x in vehicles if len(x) > 1]
    switches = np.array([np.count_nonzero(np.diff(signal)) for signal in signals])
    steady = np.count_nonzero(np.diff(drive.turn_signal))
    assert 25 < len(signals) < 55
    assert 0.1 < np.mean(switches > steady) < 0.5 < np.mean(switches == steady)
