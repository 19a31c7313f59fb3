import json
import math

import numpy as np
import pytest

from benchmarks.scoreboard import baseline
from benchmarks.scoreboard.__main__ import main
from benchmarks.scoreboard.drives import LANE_CHANGES, TURNS, crossing, import_columns, standstills
from benchmarks.scoreboard.headings import yaw_rate
from benchmarks.scoreboard.outcomes import Outcome
from benchmarks.scoreboard.scores import figures, frame_scores, judge_lane_changes, judge_stops
from benchmarks.scoreboard.sources import openlka
from benchmarks.scoreboard.tables import markdown
from rosbag_tools.labels.reader import read_labels
from stress_fusion.labels import Span

TIMES_S = np.arange(1080) / 3


def outcome(stands=(), labels=(), events=(), columns=()):
    ticks = {"time_s": TIMES_S, "speed_mps": np.ones(len(TIMES_S)), **dict(columns)}
    return Outcome("drive", list(stands), list(labels), list(events), ticks)


def stop(start_s, end_s):
    return Span(start_s, end_s, "action", "stop")


def change(start_s, end_s, side="left"):
    return Span(start_s, end_s, "goal", f"{side}_lane_change")


def counts(verdicts):
    return tuple(map(len, verdicts))


def test_standstills_run_from_their_first_sample_to_their_last():
    speeds = np.array([0, 0, 3, 0.1, -0.1, 0, -2, 0.5, 0])
    assert standstills(np.arange(9), speeds) == [stop(0, 1), stop(3, 5), stop(8, 8)]


@pytest.mark.parametrize(
    ("events", "found_missed_false"),
    [
        ([stop(10, 20.1)], (1, 0, 0)),
        ([stop(10.2, 21)], (0, 1, 0)),
        ([stop(9, 20)], (0, 1, 0)),
        ([stop(9, 15), stop(15, 21)], (0, 1, 0)),
        ([stop(1, 4), stop(29, 32), stop(40, 45)], (0, 1, 1)),
    ],
    ids=["whole", "late", "short", "split", "first, brief and moving"],
)
def test_a_standstill_needs_one_stop_that_holds_all_its_ticks(events, found_missed_false):
    stands = [stop(0, 5), stop(9.9, 20.1), stop(30, 31)]
    assert counts(judge_stops(outcome(stands, events=events))) == found_missed_false


@pytest.mark.parametrize(
    ("events", "found_missed_false"),
    [
        ([change(21.9, 25)], (1, 0, 0)),
        ([change(22.1, 25)], (0, 1, 1)),
        ([change(19, 21, "right")], (0, 1, 1)),
        ([change(17, 19), change(20, 23)], (1, 0, 1)),
        ([change(49, 51, "right")], (0, 1, 0)),
    ],
    ids=["overlaps", "late", "wrong side", "twice", "doubtful"],
)
def test_a_lane_change_counts_once_within_two_seconds_of_the_crossing(events, found_missed_false):
    drive = outcome(labels=[change(15, 25), crossing(50, None)], events=events)
    assert counts(judge_lane_changes(drive)) == found_missed_false


def test_figures_give_rates_and_a_dash_for_what_is_unknown():
    events = [change(19, 21), change(90, 93), Span(5, 6, "style", "harsh_braking")]
    labels = [crossing(time_s, "left") for time_s in (20, 40, 60)]
    known = {"style.harsh_cornering": np.zeros(len(TIMES_S))}
    result = figures([outcome(labels=labels, events=events, columns=known)], LANE_CHANGES)
    text = markdown({"road": result})
    assert "| road | 1 of 3 | 2 | 0.50 | 0.33 | 0.40 |" in text
    assert "| road | - | 20.0 | 10.0 | - | 0.0 |" in text
    assert "AP" not in text


def test_lane_changes_that_are_unknown_have_no_f1():
    result = figures([outcome(labels=[crossing(20, "left")])], LANE_CHANGES)
    assert math.isnan(result["lane_changes_f1"])


def test_the_baseline_learns_goals_that_show_plainly():
    starts_s = range(10, 350, 20)
    kinds = [(TURNS + LANE_CHANGES)[number % 4] for number in range(len(starts_s))]
    labels = [Span(at, at + 5, "goal", kind) for at, kind in zip(starts_s, kinds, strict=True)]
    rates = sum(outcome().during(span) * (1 + number % 4) for number, span in enumerate(labels))
    drive = outcome(labels=labels, columns={"yaw_rate_radps": rates})
    assert frame_scores([drive])["map"] < 10
    assert frame_scores(baseline.cross_validate([drive] * 3))["map"] > 99


def test_a_wild_sample_at_the_wrap_does_not_reach_the_yaw_rate():
    times_s = np.arange(40) / 10
    headings = np.angle(np.exp(1j * (2.8 + 0.2 * times_s)))
    headings[np.argmax(headings < 0)] = -2.5
    assert yaw_rate(times_s, headings)[1] == pytest.approx(0.2)


def test_labels_move_to_the_clock_of_the_bag(tmp_path):
    labels = [crossing(time_s, "left") for time_s in (50, 101, 105)]
    import_columns(
        tmp_path / "bag", np.arange(100.0, 111), {"speed (m/s)": np.ones(11)}, [], labels
    )
    assert read_labels(tmp_path / "bag/labels.csv") == [change(0, 3), change(3, 7)]


@pytest.mark.parametrize(
    ("middles_m", "speed", "expected"),
    [
        ([0, 0.9, -0.9, 0], 20, [crossing(4, "left")]),
        ([0, -0.9, 0.9, 0], 20, [crossing(4, "right")]),
        ([0, 0.9, -0.9, 0], 5, [crossing(4, None)]),
        ([0, 0.5, 0.9, 0.3], 20, []),
    ],
    ids=["left", "right", "slow", "drift"],
)
def test_a_jump_of_the_lane_lines_is_a_lane_change(middles_m, speed, expected):
    middle = np.repeat(middles_m, 20)
    table = np.rec.fromarrays(
        [np.arange(80) / 10, middle - 1.7, middle + 1.7, [speed] * 80, ["off"] * 80],
        names="t,left_line,right_line,speed,lane_change_state",
    )
    assert openlka.lane_changes(table) == expected


def test_the_command_scores_what_is_present_and_skips_the_rest(recordings, tmp_path, capsys):
    folders = [f"--data={recordings}", f"--elsewhere={tmp_path}", f"--work={tmp_path}"]
    arguments = [*folders, "--source=kitti", "--source=uah", f"--json={tmp_path / 'figures.json'}"]
    main(arguments)
    printed = capsys.readouterr()
    assert "| kitti | 1 | 0.00 | 0 of 0 | 0 |" in printed.out
    assert "uah: skipped" in printed.err
    written = json.loads((tmp_path / "figures.json").read_text())
    assert list(written) == ["kitti"]
    assert written["kitti"]["lane_changes_f1"] is None
    with pytest.raises(SystemExit, match="exists"):
        main(arguments)
