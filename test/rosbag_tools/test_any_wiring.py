"""One simulated drive gives the same events however its sensors are mounted and clocked."""

from dataclasses import replace

import pytest
from rule_model import write_rule_model
from scipy.spatial.transform import Rotation
from sensing import vector

from rosbag_tools.bags import Bag, rig_for
from rosbag_tools.bags.types import stamp
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from stress_fusion.model import load_model
from stress_fusion.pipeline import Pipeline
from stress_fusion.rig import load_rig, parse_rig
from stress_fusion.ticks import SECOND_NS

SCENARIOS = ["left_turn", "right_lane_change", "queue", "right_turn"]
IMU_AND_SPEED = "imu: /imu/data\nsignals: {speed: {topic: /vehicle/twist, field: twist.linear.x}}"


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    path = tmp_path_factory.mktemp("wiring") / "drive"
    write_bag(simulate_drive(34, None, SCENARIOS), path, ("imu", "gps", "can", "detections"))
    with Bag(path) as bag:
        return rig_for(bag, None), list(bag.messages(list(bag.topics)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_rule_model(tmp_path_factory.mktemp("model"))


def run(model, rig, messages):
    pipeline = Pipeline(rig, model, notify=lambda _: None)
    scenes = [scene for item in messages for scene in pipeline.push(*item)]
    last, running = pipeline.finish()
    events = [event for scene in scenes + last for event in scene.ended] + list(running)
    return scenes, [event for event in events if event.layer != "attention"]


@pytest.fixture(scope="module")
def whole(model, drive):
    return run(model, *drive)


@pytest.fixture(scope="module")
def by_imu(model, drive):
    return run(model, parse_rig(IMU_AND_SPEED), drive[1])


def assert_same_events(found, expected):
    found, expected = (
        sorted((item.label, item.start_ns, item.end_ns) for item in events)
        for events in (found, expected)
    )
    assert {"left_turn", "right_turn", "stop"} <= {label for label, _, _ in expected}
    assert [item[0] for item in found] == [item[0] for item in expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert ours[1:] == pytest.approx(theirs[1:], abs=0.7 * SECOND_NS)


def changed(messages, topic, change):
    return [(name, change(item) if name == topic else item, ns) for name, item, ns in messages]


@pytest.mark.parametrize("rpy", [(180, 0, 0), (90, 0, 0), (37, -58, 140)])
def test_an_imu_any_way_up_without_transforms(model, drive, by_imu, rpy):
    matrix = Rotation.from_euler("xyz", rpy, degrees=True).as_matrix()

    def turn(reading):
        gyro, accel = (
            vector(*matrix @ (part.x, part.y, part.z))
            for part in (reading.angular_velocity, reading.linear_acceleration)
        )
        return replace(reading, angular_velocity=gyro, linear_acceleration=accel)

    messages = [item for item in changed(drive[1], "/imu/data", turn) if item[0] != "/tf_static"]
    assert_same_events(run(model, parse_rig(IMU_AND_SPEED), messages)[1], by_imu[1])


@pytest.mark.parametrize("topic", ["/vehicle/twist", "/camera/front/detections"])
@pytest.mark.parametrize("offset_s", [37, -1_699_999_000, None])
def test_one_clock_far_off_or_zero(model, drive, whole, topic, offset_s):
    def shift(item):
        time = item.header.stamp
        time = stamp(0) if offset_s is None else replace(time, sec=time.sec + offset_s)
        return replace(item, header=replace(item.header, stamp=time))

    assert_same_events(run(model, drive[0], changed(drive[1], topic, shift))[1], whole[1])


def test_cutting_the_drive_short_changes_no_earlier_tick(model, drive, whole):
    scenes, _ = run(model, drive[0], drive[1][: len(drive[1]) * 3 // 5])
    assert len(scenes) > 60
    assert repr(scenes) == repr(whole[0][: len(scenes)])


@pytest.mark.parametrize("dropped", [(), ("yaw_rate",)], ids=["can", "imu"])
def test_the_example_rig_finds_no_manoeuvre_in_a_real_straight_drive(
    recordings, request, tmp_path, dropped
):
    folder = recordings / "drives" / "comma-rav4"
    lines = (request.config.rootpath / "config/rigs/raw_can.yaml").read_text().splitlines()
    kept = [line for line in lines if not line.strip().startswith(dropped)]
    (tmp_path / "rig.yaml").write_text("\n".join(kept))
    (tmp_path / "toyota_2017.dbc").symlink_to(folder / "toyota_2017.dbc")
    rig = load_rig(tmp_path / "rig.yaml")
    with Bag(folder) as bag:
        scenes, events = run(load_model(), rig, bag.messages(rig.topics))
    assert {scene.motion.yaw_rate_source for scene in scenes[1:]} == {"imu" if dropped else "can"}
    assert not events
