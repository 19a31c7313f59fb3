import json

import numpy as np
import pytest
from toy_drives import FIRST_TICK, can_values, toy_recording

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import StressFusionError
from stress_fusion.training import dataset
from stress_fusion.training.dataset import FeatureArrays, load_dataset, write_recording

CAN = DRIVING_ENCODERS["can"]


def test_features_read_back_with_their_stamps_and_validity(tmp_path):
    values = can_values(speed=[1, 2, 3, 4])
    values[1] = np.nan
    ticks = FIRST_TICK + np.array([0, 1, 2, 100])
    arrays = FeatureArrays(CAN, values, stamps_ns=np.array([5, 6, 7, 8]))
    write_recording(tmp_path, "a", ticks, {"can": arrays}, [], {}, marks=np.ones((4, 2, 4)))
    (recording,) = load_dataset(tmp_path)
    rows = recording.features("can")
    assert rows["tick"].tolist() == ticks[[0, 2, 3]].tolist()
    assert rows["stamp_ns"].tolist() == [5, 7, 8]
    np.testing.assert_array_equal(rows["values"], values[[0, 2, 3]])
    assert not rows.flags.owndata and not rows.flags.writeable
    assert recording.drives == [slice(0, 3), slice(3, 4)]
    assert recording.marks.shape == (4, 2, 4)


def test_a_replaced_recording_is_read_anew_and_leaves_nothing_behind(tmp_path):
    for speed in (1, 2):
        features = {"can": FeatureArrays(CAN, can_values(speed=[speed]))}
        recording = write_recording(tmp_path, "a", [0], features, [], {})
        assert recording.features("can")["values"][0, 0] == speed
    assert len(list(recording.folder.iterdir())) == 2


def test_a_failed_write_leaves_the_recording_as_it_was(tmp_path, monkeypatch):
    before = toy_recording(tmp_path, 1)

    def full(self, feature):
        raise OSError("No space left on device")

    monkeypatch.setattr(dataset.FeatureWriter, "add", full)
    with pytest.raises(OSError):
        toy_recording(tmp_path, 1, ticks=100)
    (after,) = load_dataset(tmp_path)
    assert after.info == before.info and len(after.features("can")) == 240
    assert len(list(after.folder.iterdir())) == 2


def test_damage_and_other_formats_are_named(tmp_path):
    with pytest.raises(StressFusionError, match="not a dataset"):
        load_dataset(tmp_path)
    recording = toy_recording(tmp_path, 1)
    next(recording.folder.glob("*.bin")).write_bytes(b"cut")
    with pytest.raises(StressFusionError, match="cut short"):
        recording.features("can")
    path = recording.folder / "recording.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(StressFusionError, match="format 99"):
        load_dataset(tmp_path)
