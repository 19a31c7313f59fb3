"""Bags that other people's tools wrote."""

from command_line import run

from rosbag_tools.bags import Bag, find_bags, rig_for
from rosbag_tools.tables.reader import read_table
from stress_fusion.errors import StressFusionError
from stress_fusion.rig import load_rig


def test_each_is_described_or_refused_by_name(recordings, tmp_path):
    refused = []
    for count, path in enumerate(find_bags([recordings / "formats"])):
        try:
            output = run("inspect", path, "--write-rig", tmp_path / f"{count}.yaml")
        except StressFusionError as error:
            assert path.name in str(error)
            refused.append(path.name)
        else:
            assert "names no input yet" in output or load_rig(tmp_path / f"{count}.yaml").channels
    assert refused == ["lichtblick-camera-mcap", "rosbag2-empty-db3"]


def test_detect_runs_on_each_that_has_a_usable_sensor(recordings, tmp_path):
    usable = {}
    for path in find_bags([recordings / "formats"]):
        try:
            with Bag(path) as bag:
                rig_for(bag)
        except StressFusionError:
            continue
        usable[bag.name] = path
    run("detect", *usable.values(), "--out", tmp_path, "--workers", 1)
    assert len(usable) == 10
    assert all(read_table(tmp_path / name / "ticks.csv").rows for name in usable)
