import numpy as np
from scenery import Thing, camera

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.inference.observer import Observer
from stress_fusion.tracking.detections import PEDESTRIAN, SIGN, VEHICLE
from stress_fusion.training.objects import ATTENDED, CAUSE, object_targets


def test_marks_find_their_tracks_and_no_other():
    things = [Thing("car", 10, 0), Thing("person", 12, 2), Thing("car", 11, -3.5)]
    seen = Observer(DRIVING_ENCODERS, ["objects"]).step(0, {"camera": camera(0, things)})
    marks = [
        (VEHICLE, 11, 0, CAUSE + ATTENDED),
        (PEDESTRIAN, 12, 2, ATTENDED),
        (SIGN, 11, -3, CAUSE),
    ]
    targets = object_targets(np.array([*marks, [np.nan] * 4]), seen)
    assert targets["cause_objects"][:3].tolist() == [1, 0, 0]
    assert targets["attention_objects"][:3].tolist() == [1, 1, 0]
    assert np.isnan(targets["cause_objects"][3:]).all()
    assert np.isnan(object_targets(None, seen)["attention_objects"]).all()
