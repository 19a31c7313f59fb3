import numpy as np
import pytest
from command_line import run
from imported import samples_of

from stress_fusion.errors import StressFusionError


def write_drive(folder):
    for sensor in ("oxts", "velodyne_points"):
        (folder / sensor / "data").mkdir(parents=True)
        (folder / sensor / "timestamps.txt").write_text(
            "2011-09-26 13:04:32.000000000\n\n2011-09-26 13:04:32.200000000\n"
        )
    row = np.zeros(30)
    row[[0, 1, 8, 13, 19, 22]] = 49, 8, 5, 9.8, 0.1, 0.1
    for number in (0, 2):
        np.savetxt(folder / f"oxts/data/{number:010}.txt", [row])
        np.float32([[number + 5, 1, 0, 0]]).tofile(
            folder / f"velodyne_points/data/{number:010}.bin"
        )


def test_a_folder_of_drives_with_a_frame_missing_and_no_calibration(tmp_path):
    for name in ("a_sync", "b_sync"):
        write_drive(tmp_path / "raw/day" / name)
    assert "no calib_" in run("import", "kitti", tmp_path / "raw", "--out", tmp_path / "bags")
    samples = samples_of(tmp_path / "bags/b_sync")
    assert samples["signals.speed"] == [(0, 5), (0.2, 5)]
    assert samples["imu"][0][1].yaw_rate_radps == pytest.approx(0.1)
    assert samples["lidar"][1][1].decode().tolist() == [[7, 1, 0]]
    assert "is kept" in run("import", "kitti", tmp_path / "raw", "--out", tmp_path / "bags")


def test_a_damaged_drive_is_named_and_leaves_no_bag(tmp_path):
    write_drive(tmp_path / "a_sync")
    (tmp_path / "a_sync/velodyne_points/data/0000000002.bin").write_bytes(b"123")
    with pytest.raises(StressFusionError, match=r"0000000002\.bin is cut off"):
        run("import", "kitti", tmp_path / "a_sync", "--out", tmp_path / "bag")
    assert not (tmp_path / "bag").exists()


def test_the_real_layout_agrees_with_an_independent_conversion(recordings, tmp_path):
    run("import", "kitti", recordings / "formats/kitti-raw", "--out", tmp_path / "bag")
    ours, theirs = samples_of(tmp_path / "bag"), samples_of(recordings / "drives/kitti-0005")
    camera, expected = (found["cameras.front"][0][1].calibration for found in (ours, theirs))
    assert (camera.size, camera.intrinsics) == (expected.size, pytest.approx(expected.intrinsics))
    assert camera.pose == pytest.approx(expected.pose, abs=0.01)
    assert ours["lidar"][0][1].origin == pytest.approx(theirs["lidar"][0][1].origin, abs=1e-3)
    assert ours["gps"][0][1] == pytest.approx(theirs["gps"][0][1])
    assert ours["signals.speed"][0][1] == pytest.approx(3.5148, abs=1e-3)
