import pytest
from bag_formats import FORMATS, START_NS, STEP_NS, drive, speeds, twist, write_mcap

from rosbag_tools.bags import Bag
from rosbag_tools.bags.types import message
from rosbag_tools.detection import detect

HOUR_NS = 3600 * 10**9


def logged_at(rows, times):
    return [(topic, item, times.get(at, log_ns)) for at, (topic, item, log_ns) in enumerate(rows)]


def twists(times):
    return [("/twist", twist(log_ns, float(n)), log_ns) for n, log_ns in enumerate(times)]


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "strays",
    [
        {40: 0},
        {40: START_NS + 9000 * HOUR_NS},
        {2: 5, 40: START_NS - 2 * HOUR_NS, 60: 2 * START_NS},
    ],
    ids=["zero", "late", "several"],
)
def test_stray_log_times_move_nothing_and_cost_nothing(kind, strays, tmp_path):
    rows = drive()
    with Bag(FORMATS[kind](tmp_path, logged_at(rows, strays))) as bag:
        assert (bag.start_ns, bag.end_ns) == (START_NS, rows[-1][2])
        (note,) = bag.notes
        assert f"{len(strays)} message(s) have a stray log time" in note
        assert speeds(bag) == list(range(50))
        assert speeds(bag, START_NS + 21 * STEP_NS, START_NS + 22 * STEP_NS) == [21, 22]
        assert bag.notes == [note]


@pytest.mark.parametrize("chunk_size", [1, 4000, 1 << 20])
@pytest.mark.parametrize("place", [0, 50, 100])
def test_static_transforms_logged_at_zero_come_at_the_start(place, chunk_size, tmp_path):
    rows = drive()
    rows.insert(place, ("/tf_static", message("tf2_msgs/TFMessage", []), 0))
    bag = Bag(write_mcap(tmp_path / "a.mcap", rows, chunk_size=chunk_size))
    assert bag.start_ns == START_NS
    assert [log_ns for _, _, log_ns in bag.messages(["/tf_static"])] == [START_NS]
    assert speeds(bag) == list(range(50))


@pytest.mark.parametrize(
    "times",
    [
        range(0, 50 * STEP_NS, STEP_NS),
        [0, *range(50 * STEP_NS, 99 * STEP_NS, STEP_NS)],
        [START_NS + n // 25 * 30 * HOUR_NS + n * STEP_NS for n in range(75)],
        [START_NS + n // 8 * 30 * HOUR_NS + n * STEP_NS for n in range(16)],
        range(START_NS, START_NS + 20 * HOUR_NS, 2 * HOUR_NS),
    ],
    ids=["simulator", "simulator with slow sensors", "long gaps", "short halves", "sparse"],
)
@pytest.mark.parametrize("kind", ["mcap", "mcap, plain chunks", "db3", "ROS 1"])
def test_true_log_times_are_kept(kind, times, tmp_path):
    bag = Bag(FORMATS[kind](tmp_path, twists(times)))
    assert [log_ns for _, _, log_ns in bag.messages(["/twist"])] == list(times)
    assert (bag.start_ns, bag.end_ns, bag.notes) == (times[0], times[-1], [])


def test_a_zero_from_before_the_simulators_clock_arrived(tmp_path):
    times = range(6000 * STEP_NS, 6050 * STEP_NS, STEP_NS)
    bag = Bag(write_mcap(tmp_path / "a.mcap", twists([0, 0, *times])))
    assert (bag.start_ns, speeds(bag)) == (times[0], list(range(52)))


def test_a_log_time_of_zero_leaves_the_results_as_they_were(tmp_path):
    rows = [
        ("/twist", twist(log_ns, 8.0, 0.4 * (100 <= n < 140)), log_ns)
        for n, log_ns in enumerate(range(START_NS, START_NS + 250 * STEP_NS, STEP_NS))
    ]
    stray = ("/tf_static", message("tf2_msgs/TFMessage", []), 0)
    for name, first in ("clean", (*stray[:2], START_NS)), ("stray", stray):
        results = detect(write_mcap(tmp_path / f"{name}.mcap", [first, *rows]), tmp_path / name)
        assert "left_turn" in [row.span.label for row in results.events]
    for file in ("ticks.csv", "events.csv"):
        clean, stray = (next((tmp_path / name).rglob(file)) for name in ("clean", "stray"))
        assert clean.read_bytes() == stray.read_bytes()
