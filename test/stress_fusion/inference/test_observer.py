from dataclasses import replace

import numpy as np
import pytest
from scenery import CALIBRATED, POSE, RED, Thing, box_of, camera, can, drive, halting, lidar

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.boxes import new_boxes
from stress_fusion.encoders.camera import pack
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.inference.observer import Observer, observation_shapes
from stress_fusion.sensors.lens import lens_of
from stress_fusion.sensors.samples import Calibration
from stress_fusion.tracking.detections import KINDS, blank_detections
from stress_fusion.tracking.geometry import PlanarMotion, PredictedPath
from stress_fusion.tracking.tokens import OBJECT, SPACE
from stress_fusion.tracking.tracker import MAX_TRACKS, Tracker

CAR = Thing("car", 12, 0)


def observe(ticks, wanted=("motion", "objects", "space")):
    observer = Observer(DRIVING_ENCODERS, wanted)
    return [observer.step(tick, features) for tick, features in ticks]


def tracks_in(**features):
    return observe([(0, features)])[0].tracks


def kinds(tracks):
    return sorted(KINDS[kind] for kind in tracks["kind"])


def test_the_lidar_gives_a_box_its_range():
    (track,) = tracks_in(camera=camera(0, [CAR._replace(x_m=13.5)]), lidar=lidar(0, [CAR]))
    assert KINDS[track["kind"]] == "vehicle"
    assert track["state"][:2] == pytest.approx([12, 0], abs=0.1)


@pytest.mark.parametrize("calibration, error", [(CALIBRATED, 0.05), (Calibration(), 0.25)])
def test_a_camera_alone_tells_the_range(calibration, error):
    (track,) = tracks_in(camera=camera(0, [Thing("person", 15, -3)], calibration))
    assert track["state"][0] == pytest.approx(15, rel=error)
    assert track["state"][1] == pytest.approx(-3, abs=0.4)


def test_a_rider_and_their_bicycle_are_one_cyclist():
    rider = [Thing("person", 10, 1), Thing("bicycle", 10, 1), Thing("person", 10, -4)]
    assert kinds(tracks_in(camera=camera(0, rider))) == ["cyclist", "pedestrian"]


@pytest.mark.parametrize("box", [(20, 700, 1500, 899), (0, 3, 1599, 899)], ids=["bonnet", "cabin"])
def test_our_own_vehicle_is_not_an_object(box):
    (track,) = tracks_in(camera=camera(0, [CAR], extra=[box]))
    assert track["box"] == pytest.approx(box_of(CAR))


def test_a_fisheye_and_oblong_pixels_place_an_object_as_a_plain_camera_does():
    person = Thing("person", 9, -4)
    (plain,) = tracks_in(camera=camera(0, [person]))
    fisheye = (0, 0, 0, 0, np.nan)
    x1, y1, x2, y2 = (box_of(person) - (800, 450) * 2) / 1250
    edges = [[x1, (y1 + y2) / 2], [(x1 + x2) / 2, y1], [x2, (y1 + y2) / 2], [(x1 + x2) / 2, y2]]
    corners = lens_of(fisheye).distort(np.array(edges))[range(4), [0, 1, 0, 1]]
    boxes = new_boxes((corners * (600, 1000, 600, 1000) + (800, 450) * 2)[None], np.array([0]), 1)
    values = pack(boxes, (1600, 900), Calibration(None, (600, 1000, 800, 450), fisheye, POSE))
    (track,) = tracks_in(camera=Feature(0, 0, values))
    assert track["state"] == pytest.approx(plain["state"], abs=0.1)
    assert track["aspect"] == pytest.approx(plain["aspect"], rel=0.05)


def test_a_full_tracker_keeps_the_person_in_front():
    crowd = blank_detections(MAX_TRACKS + 1)
    crowd["kind"], crowd["half_width"], crowd["covariance"] = 0, 0.3, 0.01 * np.eye(2)
    crowd["position"] = [(10 + 2 * (n // 4), 8 + 3 * (n % 4), 1) for n in range(len(crowd))]
    crowd["position"][-1] = 8, 0, 1
    tracker = Tracker()
    for found in (crowd[:-1], crowd[:-1], crowd):
        tracker.step(PlanarMotion(0, 0), PredictedPath(), found, None, False)
    assert len(tracker.tracks) == MAX_TRACKS
    assert tracker.tracks["state"][-1, :2].tolist() == [8, 0]


@pytest.mark.parametrize(("colour", "count"), [(RED, 1), ((np.nan,) * 3, 1), ((0.1, 0, 0), 0)])
def test_a_signal_whose_lamps_are_seen_unlit_is_no_object(colour, count):
    assert len(tracks_in(camera=camera(0, [Thing("traffic_light", 20, -3, colour)]))) == count


@pytest.mark.parametrize(("name", "side"), [("camera_left", 1), ("camera_right", -1)])
def test_a_side_camera_without_a_mounting_looks_to_its_side(name, side):
    beside = camera(0, [Thing("person", 11.7, 0)], replace(CALIBRATED, pose=None))
    (track,) = tracks_in(camera=camera(0, []), **{name: beside})
    assert track["state"][:2] == pytest.approx([6.5, side * 8.7], abs=0.7)


def test_a_side_camera_adds_objects_without_a_front_box():
    left = np.column_stack([[[0, -1, 0], [1, 0, 0], [0, 0, 1]] @ POSE[:, :3], POSE[:, 3]])
    beside = camera(0, [Thing("person", 7.7, 0)], replace(CALIBRATED, pose=left))
    (track,) = tracks_in(camera=camera(0, []), camera_left=beside)
    assert track["state"][:2] == pytest.approx([1.7, 6], abs=0.4)
    assert np.isnan(track["box"]).all()


def test_a_car_that_keeps_pace_on_a_motorway_keeps_its_track():
    ahead = [Thing("car", 30, 0), Thing("car", 22, 3.5)]
    seen = observe((t, {"can": can(t, 30), "camera": camera(t, ahead)}) for t in range(12))
    assert {int(track) for item in seen for track in item.tracks["id"]} == {0, 1}
    assert seen[-1].tracks["state"][:, 2] == pytest.approx(30, abs=2)


def test_a_light_that_has_left_the_image_is_remembered_while_we_stand():
    light = Thing("traffic_light", 4, -1, RED)
    last = observe(drive(halting(6, stand_s=30), [light], ["camera"]))[-1]
    assert kinds(last.tracks) == ["traffic_light"]
    assert last.tracks["state"][0, :2] == pytest.approx([4, -1], abs=1.5)
    assert last.arrays["objects"][0, OBJECT.index("red")] == 1
    assert np.isnan(last.tracks["box"]).all()


def test_a_box_outlasts_one_missed_frame_and_a_track_not_many():
    frames = [[CAR]] * 6 + [[]] * 6
    seen = observe((t, {"can": can(t, 0), "camera": camera(t, f)}) for t, f in enumerate(frames))
    assert seen[6].tracks["box"][0] == pytest.approx(box_of(CAR), abs=2)
    assert len(seen[-1].tracks) == 0


@pytest.mark.parametrize(("van_y_m", "is_kept"), [(0, True), (3.5, False)])
def test_a_car_that_is_hidden_behind_a_nearer_one_keeps_its_track(van_y_m, is_kept):
    far, van = Thing("car", 30, 0), Thing("car", 10, van_y_m)
    views = [[far]] * 6 + [[van]] * 7 + [[far]]
    seen = observe((n, {"camera": camera(n, things)}) for n, things in enumerate(views))
    assert (seen[0].tracks["id"][0] in seen[-1].tracks["id"]) == is_kept


def test_a_late_feature_is_carried_forward_by_our_motion():
    (_, late) = observe(
        [(0, {"can": can(0, 9)}), (1, {"can": can(1, 9), "lidar": lidar(0, [CAR])})]
    )
    assert late.tracks["state"][0, 0] == pytest.approx(9, abs=0.1)


def test_a_feature_stands_for_a_second():
    ticks = [(0, {"can": can(0, 5)})] + [(tick, {"can": Feature(tick)}) for tick in range(1, 6)]
    assert ["speed" in item.present for item in observe(ticks)] == [True] * 4 + [False] * 2


def test_the_grid_tells_which_lane_is_blocked():
    space = observe([(0, {"lidar": lidar(0, [Thing("car", 12, 3.2)])})])[0].arrays["space"]
    assert dict(zip(SPACE, space, strict=True)) == pytest.approx(
        {"left_lane": 0.55, "own_lane": 0, "right_lane": 0, "lidar_known": 1, "camera_known": 0},
        abs=0.01,
    )


def test_raw_values_come_with_a_mask_of_what_is_known():
    arrays = observe([(0, {"can": can(0, 5)})], ["can", "can_known", "lidar_known"])[0].arrays
    assert arrays["can"][:3].tolist() == [5, 0, 0]
    assert arrays["can_known"][:3].tolist() == [1, 1, 0]
    assert not arrays["lidar_known"].any()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(5))
def test_corrupt_features_leave_every_array_finite(seed):
    rng, shapes = np.random.default_rng(seed), observation_shapes(DRIVING_ENCODERS)
    ticks = list(drive(halting(5), [CAR, Thing("person", 9, 2)]))
    for _, features in ticks:
        for feature in features.values():
            spoilt = rng.random(len(feature.values)) < 0.03
            feature.values[spoilt] = rng.choice([np.nan, np.inf, -1e30, 0, 1e6])
    for item in observe(ticks, list(shapes)):
        assert {name: array.shape for name, array in item.arrays.items()} == shapes
        assert all(np.isfinite(array).all() for array in item.arrays.values())
