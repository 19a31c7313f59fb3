from collections import Counter
from pathlib import Path

import pytest

from rosbag_tools.datasets.splits import Splitting, assign_splits, overlap
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import Span
from stress_fusion.training.dataset import Recording, RecordingInfo


def recording(name, **info):
    return Recording(Path(str(name)), RecordingInfo(start_ns=0, runs=[], **{"split": None} | info))


def road(latitude_deg, first=0, length=100):
    """Eastwards, a position about every 11 m."""
    return [(latitude_deg, (first + step) * 1e-4) for step in range(length)]


@pytest.mark.parametrize(
    ("count", "expected"), [(1, [1, 0, 0]), (2, [2, 0, 0]), (3, [2, 0, 1]), (20, [13, 3, 4])]
)
def test_shares(count, expected):
    dealt = Counter(
        assign_splits([recording(index) for index in range(count)], Splitting()).values()
    )
    assert [dealt[name] for name in ("train", "validation", "test")] == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_only_example_of_a_label_stays_in_training(seed):
    rare = recording("rare", spans=[Span(0, 1, "goal", "u_turn")])
    dealt = assign_splits([rare, recording("a"), recording("b")], Splitting(seed=seed))
    assert dealt["rare"] == "train" and "test" in dealt.values()


def test_three_bags_with_a_rare_label_each_still_give_a_test_set():
    labels = {"a": ["roundabout"], "b": ["merge"], "c": ["u_turn", "left_turn"]}
    recordings = [recording(n, spans=[Span(0, 1, "goal", x) for x in labels[n]]) for n in labels]
    assert assign_splits(recordings, Splitting()) == {"a": "train", "b": "test", "c": "train"}


def test_a_new_recording_follows_its_group():
    recordings = [recording("a", group="ann", split="test"), recording("b", group="ann")]
    assert assign_splits(recordings, Splitting()) == {"ann": "test"}


def test_overlap_is_the_share_of_the_route_that_training_knows():
    training = [recording("a", track=road(0))]
    assert overlap([recording("b", track=road(0, first=54))], training) == 0.5
    assert overlap([recording("c", track=road(0.001))], training) == 0


@pytest.mark.parametrize("seed", range(3))
def test_geography_holds_out_a_whole_town(seed):
    city = [recording(f"city {index}", track=road(0, 10 * index)) for index in range(9)]
    town = [recording(f"town {index}", track=road(1, 10 * index)) for index in range(3)]
    dealt = assign_splits(city + town, Splitting(0.25, 0, by_geography=True, seed=seed))
    assert {name for name, split in dealt.items() if split == "test"} == {x.name for x in town}


def test_geography_needs_positions():
    with pytest.raises(StressFusionError, match="No recording has GPS"):
        assign_splits([recording(index) for index in range(5)], Splitting(by_geography=True))
