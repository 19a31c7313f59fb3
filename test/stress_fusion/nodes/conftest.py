import pytest
from probe_model import write_probe_model

pytest.importorskip("rclpy")


@pytest.fixture
def graph(tmp_path):
    from ros_graph import RosGraph

    with RosGraph(tmp_path) as graph:
        yield graph


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    return write_probe_model(tmp_path_factory.mktemp("probe"))


@pytest.fixture(scope="session")
def motion_probe(tmp_path_factory):
    return write_probe_model(tmp_path_factory.mktemp("motion_probe"), ("imu_gps", "can"))


@pytest.fixture(scope="session")
def short_drive(tmp_path_factory):
    """Eight simulated seconds without a camera, with headerless signals and their rig."""
    from rosbag_tools.simulator.drive import simulate_drive
    from rosbag_tools.simulator.record import write_bag

    bag = tmp_path_factory.mktemp("bags") / "drive"
    write_bag(simulate_drive(1, 8), bag, ("lidar", "imu", "gps", "can"))
    return bag
