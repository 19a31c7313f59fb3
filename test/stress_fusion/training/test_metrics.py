import math

import numpy as np
import pytest

from stress_fusion.labels import Span
from stress_fusion.model.manifest import LabelSpec, LayerSpec
from stress_fusion.training.dataset import write_recording
from stress_fusion.training.evaluation.metrics import (
    Prediction,
    average_precision,
    flat_scores,
    pair_events,
    score,
)

LAYERS = {"goal": LayerSpec(labels={"left_turn": LabelSpec(needs=[["can"]])})}


def prediction(tmp_path, name, events, probabilities, annotated=("left_turn",)):
    spans = [Span(first / 3, end / 3, "goal", label) for first, end, label in events]
    ticks = range(len(probabilities))
    recording = write_recording(tmp_path, name, ticks, {}, spans, {"goal": annotated})
    return Prediction(recording, LAYERS, {"goal": np.array(probabilities)[:, None]})


def test_average_precision_by_hand():
    true = np.array([True, False, True, False])
    assert average_precision(true, np.array([0.9, 0.8, 0.7, 0.1])) == pytest.approx(5 / 6)
    assert average_precision(true, np.full(4, np.nan)) == 0.5
    assert math.isnan(average_precision(np.zeros(4, bool), np.zeros(4)))


def test_events_are_paired_with_the_truth_once():
    turn, stop, first, again = range(1, 4), range(8, 9), range(1, 2), range(3, 5)
    pairs = pair_events([turn, stop], [first, again], lambda true, event: event.start in true)
    assert pairs == [(turn, first), (None, again), (stop, None)]


def test_events_are_matched_once_and_timed_by_their_announcement(tmp_path):
    told = np.zeros(90)
    told[10:13], told[13:20] = 0.3, 0.9  # Dated back to 10, but announced at 14.
    told[25:28] = 0.9  # The same turn again.
    told[40:44] = 0.9  # Nothing.
    told[80:85] = 0.9  # Nobody knows.
    events = [(10, 30, "left_turn"), (60, 66, "left_turn"), (78, 90, "unknown")]
    result = score([prediction(tmp_path, "a", events, told)])["goal"]
    found = result.labels["left_turn"].events
    assert (found.precision, found.recall, found.f1) == (1 / 3, 1 / 2, 2 / 5)
    assert found.delay_s == pytest.approx(4 / 3)
    assert result.confusion.tolist() == [[48, 4], [16, 10]]


def test_only_annotated_recordings_count_and_an_unclaimed_label_scores_as_random(tmp_path):
    events = [(0, 2, "left_turn"), (2, 3, "merge")]
    labelled = prediction(tmp_path, "a", events, [0.8, 0.8, 0, np.nan], ["left_turn", "merge"])
    other = prediction(tmp_path, "b", [], [0.9] * 4, ["u_turn"])
    scores = score([labelled, other])
    assert flat_scores(scores) == {"goal.mAP": 62.5, "goal.left_turn.AP": 100, "goal.merge.AP": 25}
    assert scores["goal"].labels["left_turn"].unknown == 0.25
    assert scores["goal"].labels["left_turn"].events.precision == 1
