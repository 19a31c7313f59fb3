import numpy as np
import pytest
from hdd_sessions import NAMES, write_sessions
from PIL import Image

from rosbag_tools.datasets.hdd_arrays import Session
from stress_fusion.encoders.base import fields
from stress_fusion.encoders.can import CAN
from stress_fusion.errors import StressFusionError
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.papers.hdd.pixel_grid import PixelGridEncoder
from stress_fusion.runtime import Runtime
from stress_fusion.training.dataset import load_dataset
from stress_fusion.training.targets import truth


@pytest.fixture
def hdd(tmp_path):
    return write_sessions(tmp_path / "hdd")


def build(cli, hdd):
    options = ["--recipe=hdd-sensors", "--workers=1", "--split-file", hdd / "split.json"]
    cli("dataset", hdd, "--out", hdd.parent / "set", *options)
    return load_dataset(hdd.parent / "set")


def test_arrays_become_si_features_with_left_positive(cli, hdd):
    recordings = build(cli, hdd)
    assert [item.info.split for item in recordings] == ["test", "train", "train"]
    first = recordings[0]
    turns = truth(first, "goal", ["left_turn", "right_turn", "merge"])
    assert (turns @ [2, 3, 10]).tolist() == np.load(hdd / "target" / f"{NAMES[0]}.npy").tolist()
    can = fields(first.features("can")["values"][9], CAN)
    names = ["speed", "yaw_rate", "steering_wheel_angle", "accelerator", "brake"]
    assert [can[name] for name in names] == pytest.approx([10, np.pi / 10, np.pi / 2, 0.2, 1e5])


def test_a_copy_with_other_columns_is_refused(cli, hdd):
    path = hdd / "sensor" / f"{NAMES[1]}.npy"
    np.save(path, np.load(path)[:, ::-1])
    with pytest.raises(StressFusionError, match=f"{NAMES[1]}.npy should have 8 columns"):
        build(cli, hdd)


def test_each_row_gets_its_frame(hdd, monkeypatch):
    folder, seen = hdd / "camera" / NAMES[0], []
    folder.mkdir(parents=True)
    for row in range(144):
        Image.new("RGB", (16, 9), (row,) * 3).save(folder / f"{row + 346:05}.jpg")

    def encode(self, tick, samples):
        seen.append(samples["cameras.front"][0].value.decode(None).rgb[0, 0, 0])

    monkeypatch.setattr(PixelGridEncoder, "load", lambda *_: None)
    monkeypatch.setattr(PixelGridEncoder, "encode", encode)
    specs = {"pixel_grid": EncoderSpec(kind="pixel_grid")}
    list(Session(hdd, NAMES[0]).encode(specs, Runtime(), print))
    assert seen == list(range(144))
    for path in sorted(folder.iterdir())[:50]:
        path.unlink()
    with pytest.raises(StressFusionError, match="94 frames for 144 rows"):
        list(Session(hdd, NAMES[0]).encode(specs, Runtime(), print))
