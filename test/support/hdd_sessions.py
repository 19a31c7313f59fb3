"""A few sessions in the layout of HDD's benchmark arrays."""

import json

import numpy as np

NAMES = ["201702271017", "201702271123", "201702271438"]


def write_sessions(root):
    """Three sessions with left (2) and right (3) turns, whose yaw rate counts clockwise."""
    for part in ("sensor", "target"):
        (root / part).mkdir(parents=True)
    for index, name in enumerate(NAMES):
        classes = np.roll(np.tile(np.repeat([0, 2, 0, 3], 9), 4), index)
        side = (classes == 2) * 1.0 - (classes == 3)
        rows = np.tile([20.0, 0, 0, 36, 100, 0, 0, 0], (len(classes), 1))
        rows[:, 1], rows[:, 7] = 90 * side, -18 * side
        np.save(root / "sensor" / name, rows)
        np.save(root / "target" / name, classes)
    split = {"HDD": {"train_session_set": NAMES[1:], "test_session_set": NAMES[:1]}}
    (root / "split.json").write_text(json.dumps(split))
    return root
