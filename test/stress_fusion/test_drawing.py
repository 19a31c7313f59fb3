import numpy as np

from stress_fusion.drawing import ATTENTION_RGB, CAUSE_RGB, draw_scene
from stress_fusion.scene import SceneObject

BLACK = np.zeros((200, 400, 3), np.uint8)


def car(track, box):
    return SceneObject(track, "vehicle", 10.0, 0.0, box, 0.9)


def test_boxes_are_scaled_to_a_reduced_image_and_the_cause_wins():
    cause, other = car(1, (200, 200, 400, 300)), car(2, (500, 200, 700, 300))
    drawn = draw_scene(BLACK, {}, cause, [cause, other, car(3, None)], (800, 400))
    assert tuple(drawn[150, 150]) == CAUSE_RGB
    assert tuple(drawn[150, 300]) == ATTENTION_RGB
    assert not drawn[125, 150].any()
    assert not BLACK.any()


def test_labels_are_written_in_the_corner():
    drawn = draw_scene(BLACK, {"goal": ("left_turn",), "action": ()})
    assert drawn[:40, :150].max() > 200
    assert not drawn[60:].any()
