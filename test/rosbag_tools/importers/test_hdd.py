"""No real HDD file was available: these sessions follow the layout that public loaders read."""

import os

import numpy as np
import pytest
from command_line import run
from elan_files import write_tiers
from imported import samples_of, write_video

from rosbag_tools.labels.reader import read_labels
from stress_fusion.errors import StressFusionError

SESSION = "2017_02_27_ITS1/201702271017"
START_S = 1_488_219_447


def write_csv(path, names, seconds, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [
        ",".join([f"{START_S + t:.6f}", "2017-02-27T10:17:27", *map(str, values)])
        for t, *values in zip(seconds, *columns, strict=True)
    ]
    path.write_text("\n".join([f"# unix_timestamp,iso_timestamp,{names}", *rows]))


def write_release(root, sign, gps=True):
    """A left bend at 10 m/s and 0.2 rad/s. The video starts after 1 s and drops 2 s of frames."""
    session, t = root / "release_2019_07_08" / SESSION, np.arange(0, 8, 0.1)
    one = np.ones(len(t))
    north, east = 50 * (1 - np.cos(0.2 * t)), 50 * np.sin(0.2 * t)
    tables = {
        "vel": ("vel", 36 * one),
        "yaw": ("yaw", sign * np.degrees(0.2) * one),
        "steer": ("steer_angle,steer_speed", -90 * one, -one),
        "accel_pedal": ("pedalangle(percent)", 20 * one),
        "brake_pedal": ("pedalpressure(kPa)", 3 * one),
        "turn_signal": ("lturn,rturn", one, 0 * one),
    }
    if gps:
        tables["rtk_pos"] = ("lng,lat", 37 + north / 111_320, -122 + east / 88_900)
    for name, (names, *columns) in tables.items():
        write_csv(session / f"general/csv/{name}.csv", names, t, *columns)
    write_video(session / "camera/center/2017-02-27-10-17-27_new_0.75.mp4", 120)
    frames = np.arange(120)
    later = root / "release_2019_07_25" / SESSION / "camera/center/png_timestamp.csv"
    write_csv(later, "path", 1 + frames / 30 + 2 * (frames >= 45), frames)
    tiers = {"主動的駕駛行為 Operation_Goal-oriented": [(1000, 3000, "左轉 left turn")]}
    write_tiers(root / "release_2019_07_08/EAF/2017-02-27-10-17-27.eaf", tiers)
    return session


@pytest.mark.parametrize(("sign", "gps"), [(1, True), (-1, True), (1, False)])
def test_a_session_comes_out_in_si_left_positive_and_in_real_time(tmp_path, sign, gps):
    run("import", "hdd", write_release(tmp_path, sign, gps), "--out", tmp_path / "bag")
    samples = samples_of(tmp_path / "bag")
    assert {key[8:]: rows[0][1] for key, rows in samples.items() if "signals" in key} == {
        "speed": pytest.approx(10),
        "yaw_rate": pytest.approx(0.2),
        "steering_wheel_angle": pytest.approx(np.pi / 2),
        "steering_wheel_rate": pytest.approx(np.radians(1)),
        "accelerator": pytest.approx(0.2),
        "brake": 3000,
        "turn_signal": 1,
    }
    assert not gps or samples["gps"][0][1] == (37, -122)
    assert [samples["cameras.front"][i][0] for i in (0, -1)] == pytest.approx([1, 6.92], abs=0.05)
    assert read_labels(tmp_path / "bag/labels.csv") == [(2, 6, "goal", "left_turn")]


def test_a_folder_name_and_video_tags_that_are_not_utf8(tmp_path):
    session = write_release(tmp_path / os.fsdecode(b"donn\xe9es"), 1)
    video = next(session.rglob("*.mp4"))
    video.write_bytes(video.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    run("import", "hdd", session, "--out", tmp_path / "bag")
    assert samples_of(tmp_path / "bag")["cameras.front"][-1][0] == pytest.approx(6.92, abs=0.05)
    assert read_labels(tmp_path / "bag/labels.csv") == [(2, 6, "goal", "left_turn")]


def test_without_frame_times_nothing_is_guessed(tmp_path):
    write_release(tmp_path, 1)
    next(tmp_path.rglob("png_timestamp.csv")).unlink()
    with pytest.raises(StressFusionError, match=r"png_timestamp\.csv"):
        run("import", "hdd", tmp_path, "--out", tmp_path / "bag")
