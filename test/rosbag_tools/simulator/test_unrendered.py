import numpy as np
import pytest

from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.unrendered import write_unrendered
from stress_fusion.encoders.boxes import TRAFFIC_LIGHT
from stress_fusion.encoders.layouts import CAMERA
from stress_fusion.errors import StressFusionError
from stress_fusion.training.dataset import load_dataset
from stress_fusion.training.objects import CAUSE


def write(folder, seed, sensors, scenario="queue"):
    return write_unrendered(simulate_drive(seed, scenarios=[scenario]), folder, f"d{seed}", sensors)


def test_a_seed_gives_the_same_recording(tmp_path):
    first, second = (write(tmp_path / name, 3, ["camera", "lidar", "can"]) for name in "ab")
    assert first.info == second.info == load_dataset(tmp_path / "a")[0].info


def test_motion_alone_annotates_no_cause(tmp_path):
    recording = write(tmp_path, 1, ["imu"])
    assert recording.encoders == ["imu_gps"]
    assert set(recording.info.annotated) == {"goal", "action"}
    assert recording.marks is None


def test_the_cause_is_marked_for_as_long_as_its_label(tmp_path):
    recording = write(tmp_path, 1, ["lidar", "can"])
    marked_s = (recording.marks[:, 0, 3] >= CAUSE).sum() / 3
    spans = [span for span in recording.info.spans if span.layer == "cause"]
    assert marked_s == pytest.approx(sum(span.end_s - span.start_s for span in spans), abs=1)


def test_the_detector_imagines_at_least_as_many_lights_as_the_real_one(tmp_path):
    rows = [write(tmp_path, seed, ["camera"], "bend").features("camera") for seed in range(30)]
    frames = np.ascontiguousarray(np.concatenate(rows)["values"]).view(CAMERA)
    assert (frames["boxes"]["kind"] == TRAFFIC_LIGHT).sum() / len(frames) > 74 / 52


def test_an_unknown_sensor_is_refused(tmp_path):
    with pytest.raises(StressFusionError, match="radar"):
        write(tmp_path, 1, ["radar"])
