"""Reading MCAP, sqlite3 and ROS 1 bags, and writing standard ones."""

from rosbag_tools.bags.bag import Bag, Topic
from rosbag_tools.bags.rigs import rig_for
from rosbag_tools.bags.search import find_bags
from rosbag_tools.bags.writer import BagWriter

__all__ = ["Bag", "BagWriter", "Topic", "find_bags", "rig_for"]
