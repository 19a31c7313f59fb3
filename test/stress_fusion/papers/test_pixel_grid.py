import numpy as np
import pytest

from stress_fusion.errors import StressFusionError
from stress_fusion.papers.hdd.pixel_grid import SMALL_BACKBONE, PixelGridEncoder
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Calibration, Frame, Picture, Sample

SMALL = {"backbone": SMALL_BACKBONE, "size": [96, 160]}


def encode(encoder, rgb):
    frame = Frame(lambda _: Picture(rgb, rgb.shape[1::-1]), Calibration(), "optical")
    return encoder.encode(0, {"cameras.front": [Sample(3, frame)]}).values


def test_the_layout_is_known_without_an_export(tmp_path, monkeypatch):
    monkeypatch.setenv("STRESS_FUSION_CACHE", str(tmp_path))
    assert PixelGridEncoder().layout["grid"].shape == (8, 8, 1536)
    assert PixelGridEncoder(**SMALL).layout["grid"].shape == (3, 5, 960)
    assert PixelGridEncoder(backbone="a/b", shape=[7, 7, 512]).layout["grid"].shape == (7, 7, 512)
    assert not list(tmp_path.iterdir())


def test_the_grid_follows_the_picture_at_either_precision():
    exact, fast = PixelGridEncoder(**SMALL), PixelGridEncoder(**SMALL)
    exact.load(exact.channels, Runtime(precision="fp32"))
    fast.load(fast.channels, Runtime())
    rgb = np.full((360, 640, 3), 120, np.uint8)
    assert encode(exact, rgb) is None
    rgb[100:260, 40:200] = (220, 30, 30)
    values = encode(exact, rgb)
    assert values.nbytes == exact.layout.itemsize
    assert np.corrcoef(values, encode(fast, rgb))[0, 1] > 0.97
    assert np.corrcoef(values, encode(exact, rgb[:, ::-1].copy()))[0, 1] < 0.8


def test_a_wrong_shape_or_size_is_named():
    with pytest.raises(StressFusionError, match=r"\[3, 5, 960\], not \[8, 8, 960\]"):
        PixelGridEncoder(**SMALL, shape=[8, 8, 960]).load([], Runtime())
    with pytest.raises(ValueError, match="size"):
        PixelGridEncoder(size=100_000)
