import shutil

import pytest
from command_line import run

from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag


@pytest.fixture(scope="session")
def cli():
    """Runs a command, and gives what it printed on one line. Its errors are raised."""
    return lambda *arguments: " ".join(run(*arguments).split())


@pytest.fixture(scope="session")
def short_bags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bags")
    for seed in range(3):
        drive = simulate_drive(seed + 2, 12, ["left_turn"])  # The first does turn in time.
        write_bag(drive, folder / f"drive-{seed}", ("can", "gps"))
        rows = "start_s,end_s,layer,label\n1,3,goal,left_turn\n5,9,action,stop\n"
        (folder / f"drive-{seed}" / "labels.csv").write_text(rows)
    return folder


@pytest.fixture
def bags(short_bags, tmp_path):
    """A folder of three short bags, each with a left turn and a stop in its labels."""
    return shutil.copytree(short_bags, tmp_path / "bags")
