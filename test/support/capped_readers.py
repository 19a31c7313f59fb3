"""Each way in which a text reaches us, to be called in a process with a cap on its memory."""

import resource
import tempfile
from pathlib import Path

from bag_formats import START_NS, drive, speeds, write_ros2
from mcap.writer import Writer

from rosbag_tools.bags import Bag, BagWriter, find_bags, rig_for
from rosbag_tools.bags.qos import is_latched, portable
from rosbag_tools.bench.measure import memory_mb
from rosbag_tools.datasets.hdd_arrays import read_split_file
from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.rig import load_rig
from stress_fusion.training.recipe import load_recipe

SPARE_MB = 500


def written(path, text):
    path.write_text(text)
    return path


def stored_rig(name, folder, text):
    with BagWriter(folder / name) as writer:
        writer.store_rig(text)
        writer.write(*drive(1)[0])
    rig_for(Bag(writer.path))


def metadata(folder, text):
    path = write_ros2(folder / "drive", drive(2))
    written(path / "metadata.yaml", text)
    bag = Bag(*find_bags([folder]))
    assert speeds(bag) == [0, 1]
    return bag.notes[0]


def qos(folder, text):
    return is_latched(text), portable(text)


def rig(folder, text):
    load_rig(written(folder / "rig.yaml", text))


def manifest(folder, text):
    load_model(written(folder / "manifest.yaml", text).parent)


def recipe(folder, text):
    load_recipe(written(folder / "recipe.yaml", text))


def override(folder, text):
    load_recipe(overrides=[f"options={text}"])


def split_file(folder, text):
    read_split_file(written(folder / "split.json", text))


def definition_in_bag(folder, text, msg_files=()):
    writer = Writer(str(folder / "a.mcap"))
    writer.start("ros2")
    schema = writer.register_schema("car/msg/Report", "ros2msg", text.encode())
    writer.add_message(writer.register_channel("/a", "cdr", schema), START_NS, b"\0\1\0\0", 0)
    writer.finish()
    list(Bag(folder / "a.mcap", msg_files).messages(["/a"]))


def definition_in_files(folder, text):
    for part in f"Report\n{text}".split(f"\n{'=' * 80}\nMSG: car/"):
        name, _, fields = part.partition("\n")
        written(folder / f"{name}.msg", fields)
    definition_in_bag(folder, "", [folder])


def cap_memory():
    size = int(memory_mb("VmSize") + SPARE_MB) << 20
    resource.setrlimit(resource.RLIMIT_AS, (size, size))


def outcome(reader, text):
    with tempfile.TemporaryDirectory() as folder:
        try:
            return reader(Path(folder), text)
        except StressFusionError as error:
            return str(error)
