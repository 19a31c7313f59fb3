import cv2
import numpy as np
import pytest
import street_video as video

from stress_fusion.encoders.boxes import CAR, new_boxes, overlaps
from stress_fusion.encoders.footage import Footage
from stress_fusion.encoders.keyframes import Keyframes

STREET = video.view(0j, 0.1)


def follow(frames, true_box=lambda _: (0, 0, 1, 1), phase=0, first_tick=0):
    """The ticks at which a faultless detector ran, the bands that it saw, and each tick's boxes."""
    footage, keyframes, bands, boxes = Footage(), Keyframes(phase), {}, []
    for tick, samples in enumerate(video.ticks(frames), first_tick):

        def detect(band, tick=tick):
            bands[tick] = band
            return new_boxes(np.array([true_box(tick)]), np.array([CAR]), 0.9)

        shot = footage.take(samples["cameras.front"], video.WIDTH, has_stopped=False)
        boxes.append(keyframes.step(tick, shot, detect)["corners"])
    return list(bands), list(bands.values()), boxes


def pasted(corners):
    x1, y1, x2, y2 = corners
    grey = STREET.copy()
    grey[y1:y2, x1:x2] = cv2.resize(video.OTHER[:96, :96], (x2 - x1, y2 - y1))
    return grey


def test_boxes_follow_a_vehicle_that_crosses_and_nears():
    def place(frame):
        return 40 + 5 * frame, 100 - frame // 2, 100 + 7 * frame, 140 + frame

    runs, _, boxes = follow([pasted(place(n)) for n in range(28)], lambda tick: place(3 * tick))
    assert runs == [0, 3, 6, 9]
    for tick, carried in enumerate(boxes):
        assert overlaps(np.array([place(3 * tick)]), carried)[0].item() > 0.85


def test_a_box_follows_a_thin_thing_that_jumps_across_its_background():
    def place(frame):
        return 100 + 9 * frame, 90, 116 + 9 * frame, 150

    _, _, boxes = follow([pasted(place(n)) for n in range(7)], lambda tick: place(3 * tick))
    assert boxes[-1] == pytest.approx(np.array([place(6)]), abs=1.5)


def test_the_ticks_of_the_detector_depend_on_the_camera_and_not_on_the_start():
    frames = list(video.drive((3, 5, 0)))
    assert follow(frames, first_tick=100)[0] == [100, 102, 105, 108]
    assert follow(frames, first_tick=100, phase=1)[0] == [100, 103, 106]


@pytest.mark.parametrize("tick", [4, 5, 6])
def test_a_still_scene_rests_the_detector_until_a_distant_person_steps_out(tick):
    person = STREET.copy()
    person[100:118, 250:255] //= 2
    assert follow([STREET] * 3 * tick + [person])[0] == [0, tick]


def test_the_detector_is_spared_a_bare_sky_and_bonnet():
    grey = STREET.copy()
    grey[:66], grey[176:] = 200, 40
    ((top, bottom),) = follow([grey])[1]
    assert 0.15 < top < 0.3
    assert 0.55 < bottom < 0.9
