"""The same messages in every storage format, written by other people's writers."""

import numpy as np
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin
from rosbags.rosbag2 import Writer as Ros2Writer
from rosbags.typesys import Stores, get_typestore

from rosbag_tools.bags.types import TYPES, header, message

START_NS = 1_700_000_000 * 10**9
STEP_NS = 10**8
NOETIC = get_typestore(Stores.ROS1_NOETIC)


def twist(stamp_ns, speed, yaw_rate=0.0):
    linear = message("geometry_msgs/Vector3", speed, 0.0, 0.0)
    angular = message("geometry_msgs/Vector3", 0.0, 0.0, yaw_rate)
    body = message("geometry_msgs/Twist", linear, angular)
    return message("geometry_msgs/TwistStamped", header(stamp_ns, "base_link"), body)


def drive(count=50, first=0, noise_bytes=200):
    """A twist whose speed is its number, and a blob that does not compress, in turn."""
    rows, rng = [], np.random.default_rng(first)
    for number in range(first, first + count):
        log_ns = START_NS + number * STEP_NS
        blob = rng.integers(1, 256, noise_bytes, np.uint8)
        image = message("sensor_msgs/CompressedImage", header(log_ns), "noise", blob)
        rows += [("/twist", twist(log_ns, float(number)), log_ns), ("/blob", image, log_ns + 1)]
    return rows


def speeds(bag, *span):
    return [int(item.twist.linear.x) for _, item, _ in bag.messages(["/twist"], *span)]


def write_ros2(folder, rows, storage="mcap", compression="none"):
    writer = Ros2Writer(folder, version=9, storage_plugin=StoragePlugin[storage.upper()])
    writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, item, log_ns in rows:
            kind = item.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=TYPES)
            writer.write(connections[topic], log_ns, TYPES.serialize_cdr(item, kind))
    return folder


def write_ros1(path, rows, compression=None, chunk_bytes=4000):
    writer = Ros1Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(Ros1Writer.CompressionFormat[compression.upper()])
    with writer:
        connections = {}
        for topic, item, log_ns in rows:
            kind = item.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=NOETIC)
            writer.write(connections[topic], log_ns, _ros1(item))
    return path


def write_mcap(path, rows, compression="none", ros1=False, **options):
    options = {"chunk_size": 4000, "compression": CompressionType[compression.upper()], **options}
    with path.open("wb") as file:
        writer, channels = McapWriter(file, **options), {}
        writer.start("ros1" if ros1 else "ros2")
        for topic, item, log_ns in rows:
            kind = item.__msgtype__
            if topic not in channels:
                text = (NOETIC if ros1 else TYPES).generate_msgdef(kind, 1 if ros1 else 2)[0]
                name, language = (
                    (kind.replace("/msg", ""), "ros1msg") if ros1 else (kind, "ros2msg")
                )
                schema = writer.register_schema(name, language, text.encode())
                channels[topic] = writer.register_channel(topic, "ros1" if ros1 else "cdr", schema)
            data = _ros1(item) if ros1 else TYPES.serialize_cdr(item, kind)
            writer.add_message(channels[topic], log_ns, bytes(data), log_ns)
        writer.finish()
    return path


def _ros1(item):
    return TYPES.cdr_to_ros1(TYPES.serialize_cdr(item, item.__msgtype__), item.__msgtype__)


FORMATS = {
    "mcap": lambda at, rows: write_ros2(at / "drive", rows),
    "mcap, file compressed": lambda at, rows: write_ros2(at / "drive", rows, "mcap", "file"),
    "mcap, messages compressed": lambda at, rows: write_ros2(at / "drive", rows, "mcap", "message"),
    "mcap, plain chunks": lambda at, rows: write_mcap(at / "drive.mcap", rows),
    "mcap, zstd chunks": lambda at, rows: write_mcap(at / "drive.mcap", rows, "zstd"),
    "mcap, lz4 chunks": lambda at, rows: write_mcap(at / "drive.mcap", rows, "lz4"),
    "mcap, no chunks": lambda at, rows: write_mcap(at / "drive.mcap", rows, use_chunking=False),
    "mcap, no summary": lambda at, rows: write_mcap(at / "drive.mcap", rows, repeat_schemas=False),
    "mcap, ROS 1": lambda at, rows: write_mcap(at / "drive.mcap", rows, ros1=True),
    "db3": lambda at, rows: write_ros2(at / "drive", rows, "sqlite3"),
    "db3, file compressed": lambda at, rows: write_ros2(at / "drive", rows, "sqlite3", "file"),
    "db3, messages compressed": lambda at, rows: write_ros2(
        at / "drive", rows, "sqlite3", "message"
    ),
    "ROS 1": lambda at, rows: write_ros1(at / "drive.bag", rows),
    "ROS 1, bz2": lambda at, rows: write_ros1(at / "drive.bag", rows, "bz2"),
    "ROS 1, lz4": lambda at, rows: write_ros1(at / "drive.bag", rows, "lz4"),
}
