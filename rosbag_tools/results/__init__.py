"""The store of what `detect` writes: each recording's identity, drafts and corrections."""

from rosbag_tools.results.recording import Results, read_results

__all__ = ["Results", "read_results"]
