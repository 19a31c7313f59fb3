import math

import pytest
from command_line import run
from imported import samples_of

from rosbag_tools.bags import Bag
from rosbag_tools.tables.reader import read_table
from stress_fusion.errors import StressFusionError

NOON_NS = 1_709_294_400 * 10**9


@pytest.fixture
def imported(tmp_path):
    def convert(text, *options):
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        run("import", "csv", tmp_path / "log.csv", "--out", tmp_path / "bag", *options)
        return samples_of(tmp_path / "bag")

    return convert


@pytest.mark.parametrize(
    ("header", "cell", "signal", "value"),
    [
        ("speed (km/h)", "36", "speed", 10),
        ("Vehicle Speed [mph]", "10", "speed", 4.4704),
        ("speed_mps", "10", "speed", 10),
        ("Speed (OBD)(km/h)", "36", "speed", 10),
        ("GPS Speed (Meters/second)", "10", "speed", 10),
        ("speed_km_per_h", "36", "speed", 10),
        ("YawRate (°/s)", "-90", "yaw_rate", -math.pi / 2),
        ("yaw_rate_deg_s", "90", "yaw_rate", math.pi / 2),
        ("Steering angle °", "180", "steering_wheel_angle", math.pi),
        ("Throttle %", "25", "accelerator", 0.25),
        ("brake (bar)", "2", "brake", 2e5),
        ("brake", "TRUE", "brake", 1),
        ("indicator", "Right", "turn_signal", -1),
        ("HR", "70", "heart_rate", 70),
        ("EDA (µS)", "3", "skin_conductance", 3),
        ("skin temp (°F)", "86", "skin_temperature", 30),
    ],
)
def test_plain_headers_need_no_options(imported, header, cell, signal, value):
    samples = imported(f"time,{header},note\n0,{cell},a\n0.5,,b\n1,{cell},c\n")
    assert samples == {f"signals.{signal}": [(0, pytest.approx(value)), (1, pytest.approx(value))]}


@pytest.mark.parametrize(
    ("header", "first", "second", "start_ns"),
    [
        ("time", "2024-03-01T12:00:00Z", "2024-03-01T12:00:00.5Z", NOON_NS),
        ("Date Time", "2024-03-01 17:30:00+05:30", "2024-03-01 07:00:00.500-0500", NOON_NS),
        ("time", "01.03.2024 12:00:00", "01.03.2024 12:00:00,5", NOON_NS),
        ("timestamp", "1709294400", "1709294400.5", NOON_NS),
        ("timestamp", "1709294400000", "1709294400500", NOON_NS),
        ("stamp", "1709294400000000000", "1709294400500000000", NOON_NS),
        ("time", "45352.5", "45352.500005787", NOON_NS),
        ("time_ms", "7000", "7500", None),
        ("time", "23:59:59.75", "00:00:00.25", None),
    ],
)
def test_ways_of_writing_time(imported, tmp_path, header, first, second, start_ns):
    samples = imported(f"{header};speed (m/s)\n{first};1\n{second};2\n")
    assert samples["signals.speed"] == [(0, 1), (0.5, 2)]
    assert start_ns in (None, Bag(tmp_path / "bag").start_ns)


def test_columns_are_named_flipped_and_left_out(imported):
    choices = ["time=Zeit:ms", "speed=:km/h", "yaw_rate=Gier:-rad/s", "heart_rate="]
    samples = imported(
        "Zeit,speed,Gier,hr\n0,36,0.5,70\n", *(part for c in choices for part in ("--column", c))
    )
    assert samples == {"signals.speed": [(0, 10)], "signals.yaw_rate": [(0, -0.5)]}


def test_a_rate_stands_in_for_times(imported):
    assert imported("hr\n70\n71\n", "--rate", 4) == {"signals.heart_rate": [(0, 70), (0.25, 71)]}


def test_detect_needs_no_options_for_what_was_imported(imported, tmp_path):
    imported(
        "\n".join(["time,speed (km/h),yaw rate (deg/s)", *(f"{n / 10},36,9" for n in range(30))])
    )
    run("detect", tmp_path / "bag", "--out", tmp_path / "results", "--workers", 1)
    ticks = read_table(tmp_path / "results/bag/ticks.csv")
    last = [ticks.numbers(ticks.require(name))[-1] for name in ("speed_mps", "yaw_rate_radps")]
    assert last == pytest.approx([10, math.radians(9)], abs=0.01)


def test_a_phones_gps_and_imu(imported):
    header = "t,lat,lon,gyro x (deg/s),gyro y (deg/s),gyro z (deg/s),acc x (g),acc y (g),acc z (g)"
    rows = [f"{n / 4},{49 + n // 4 / 1e4},8,0,0,-10,0,0,-1" for n in range(8)]
    samples = imported("\n".join([header, *rows]))
    assert samples["gps"] == [(0, (49, 8)), (1, (49.0001, 8))]
    assert samples["imu"][-1][1].yaw_rate_radps == pytest.approx(math.radians(10))


def test_an_iphone_that_lies_face_up_turns_left_when_the_car_does(imported):
    gyro = [f"gyroRotation{axis}(rad/s)" for axis in "XYZ"]
    header = ",".join(["t", *gyro, *(f"accelerometerAcceleration{axis}(G)" for axis in "XYZ")])
    samples = imported("\n".join([header, *(f"{n / 10},0,0,0.2,0,0,-1" for n in range(8))]))
    assert samples["imu"][-1][1].yaw_rate_radps == pytest.approx(0.2)


def test_gyro_and_accelerometer_in_rows_of_their_own_with_one_unit_for_all_axes(imported):
    rows = [f"{n / 10},,,,0,0,9.8\n{n / 10 + 0.01},0,0,10,,," for n in range(8)]
    samples = imported("\n".join(["t,gx,gy,gz,ax,ay,az", *rows]), "--column", "gyro_x=:deg/s")
    rates = [inertia.yaw_rate_radps for _, inertia in samples["imu"]]
    assert rates == pytest.approx([math.radians(10)] * 8)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("time,speed\n0,50", "'speed' does not say its unit.*--column speed=:UNIT.*km/h"),
        ("time,throttle\n0,50", "does not say its unit"),
        ("time,speed (rpm)\n0,50", "'rpm' is not a unit of speed"),
        ("time,hr\n0,70\n100,70", "advances by 100 a row"),
        ("t,gx,gy,gz,ax,ay,az\n1e15,0,0,0,0,0,1\n1.00000002e15,0,0,0,0,0,1", "advances by 2e"),
        ("time,hr\n01/02/2024 10:00,70", "row 2: .* reads only one way"),
        ("time,hr\n0,70\n1,70\n2,70\n0,70", "row 5: time goes back"),
        ("time,hr\n0,70\n,70", "row 3: it has no time"),
        ("time,hr,HR\n0,70,71", "columns 2 and 3 could both be heart_rate"),
        ("time,indicator\n0,2", "left, right or off"),
        ("time,rpm\n0,2", "no column is a known signal"),
        ("hr\n70", "no time column"),
        ("time,hr\n", "no rows"),
    ],
)
def test_nothing_doubtful_is_guessed(imported, tmp_path, text, problem):
    with pytest.raises(StressFusionError, match=problem):
        imported(text)
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
