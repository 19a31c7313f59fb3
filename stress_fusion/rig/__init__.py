"""The rig: which topic feeds which channel, from a file or found by type and name."""

from stress_fusion.rig.discovery import discover_rig
from stress_fusion.rig.entries import Entry
from stress_fusion.rig.files import dump_rig, load_rig, parse_rig
from stress_fusion.rig.schema import Rig
from stress_fusion.rig.topics import check_topics, expected_type

__all__ = [
    "Entry",
    "Rig",
    "check_topics",
    "discover_rig",
    "dump_rig",
    "expected_type",
    "load_rig",
    "parse_rig",
]
