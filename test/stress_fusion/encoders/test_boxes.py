import numpy as np
import pytest

from stress_fusion.encoders.boxes import distinct, from_named, kinds_of
from stress_fusion.encoders.layouts import MAX_BOXES, OBJECT_CLASSES
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.samples import Box

NAMES = {
    "person": ["person", "PEDESTRIAN", "Person_sitting", "human.pedestrian.adult", " pErSoN "],
    "bicycle": ["bicycle", "BICYCLE", "bike", "vehicle.bicycle"],
    "person bicycle": ["Cyclist", "TYPE_CYCLIST"],
    "motorcycle": ["motorbike", "MOTORCYCLE", "motor"],
    "car": ["Car", "Van", "vehicle", "vehicle.emergency.police"],
    "truck": ["TRAILER", "Truck", "vehicle.truck"],
    "bus": ["Tram", "vehicle.bus.rigid"],
    "stop_sign": ["stop sign", "STOP_SIGN", "StopSign", "stop"],
    "traffic_light": ["traffic light", "TrafficLight", "traffic-light-red", "green_light"],
    "": ["UNKNOWN", "DontCare", "carrot", "traffic sign", "bus stop", "traffic_cone", "N/A", ""],
}


def names(boxes):
    return [OBJECT_CLASSES[int(kind)] for kind in boxes["kind"]]


@pytest.mark.parametrize("expected", NAMES)
def test_common_class_names(expected):
    for name in NAMES[expected]:
        assert [OBJECT_CLASSES[kind] for kind in kinds_of(name)] == expected.split(), name


def test_only_a_name_that_tells_a_colour_gives_one():
    named = [
        Box(name, 1, 0, 0, 9, 9) for name in ("TrafficLight_Yellow", "traffic light", "red car")
    ]
    np.testing.assert_array_equal(from_named(named)["colour"], [[0, 1, 0], *[[np.nan] * 3] * 2])


@pytest.mark.parametrize(
    ("given", "expected"), [((0, 0), (1, 1)), ((90, 40), (0.9, 0.4)), ((np.nan, 0.5), (1, 0.5))]
)
def test_unset_and_percent_scores(given, expected):
    boxes = from_named([Box("car", score, 0, 0, 9, 9) for score in given])
    assert boxes["score"] == pytest.approx(expected)


def test_numbered_classes_are_not_guessed():
    with pytest.raises(StressFusionError, match="classes:"):
        from_named([Box("2", 1, 0, 0, 9, 9)])


def test_duplicates_and_broken_boxes_go_but_a_rider_and_a_neighbour_stay():
    named = [
        Box("truck", 0.7, 102, 100, 200, 182),
        Box("car", 0.9, 100, 100, 200, 180),
        Box("car", 0.8, 160, 100, 260, 180),
        Box("cyclist", 0.6, 100, 100, 200, 180),
        Box("traffic light", 0.55, 0, 0, 20, 60),
        Box("traffic light", 0.5, 2, 0, 18, 20),
        Box("bus", 1, 5, 5, 5, 9),
        Box("bus", 1, np.nan, 5, 8, 9),
    ]
    assert names(distinct(from_named(named))) == [
        "car",
        "car",
        "person",
        "bicycle",
        "traffic_light",
    ]


def test_a_crowd_of_specks_does_not_push_out_what_is_near():
    specks = [Box("car", 0.99, 10 * x, 0, 10 * x + 8, 8) for x in range(2 * MAX_BOXES)]
    boxes = distinct(from_named([*specks, Box("person", 0.6, 0, 0, 80, 200)]))
    assert len(boxes) == MAX_BOXES
    assert "person" in names(boxes)
