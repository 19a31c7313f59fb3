"""A node that prints, each second, its memory and the CPU time in and outside its networks."""

import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rosbag_tools.bench.measure import memory_mb
from stress_fusion.nodes.start import run
from stress_fusion.runtime import Graph
from stress_fusion.sensors.samples import Array

_in_graphs_s: defaultdict[int, float] = defaultdict(float)
"""By thread, so that none needs a lock."""


def run_metered(node_class: str, name: str) -> None:
    """Run a node as its script would."""
    plain = Graph.run

    def timed(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
        started_s = time.thread_time()
        outputs = plain(graph, inputs)
        _in_graphs_s[threading.get_ident()] += time.thread_time() - started_s
        return outputs

    Graph.run = timed  # type: ignore[assignment]
    threading.Thread(target=_report, args=[name], daemon=True).start()
    run(node_class, name)


def print_line(line: Mapping[str, object]) -> None:
    """As JSON, and in one write, because several processes share the stream."""
    os.write(1, f"{json.dumps(line)}\n".encode())


def _report(name: str) -> None:
    while True:
        time.sleep(1)
        models_s = sum(_in_graphs_s.copy().values()) + _pools_s()
        line = {
            "name": f"usage {name}",
            "time_s": time.monotonic(),
            "models_s": models_s,
            "outside_s": time.process_time() - time.thread_time() - models_s,
            "memory_mb": memory_mb("VmRSS"),
        }
        print_line(line)


def _pools_s() -> float:
    """Of the runtimes' own threads: those that Python did not start, and DDS did not name."""
    process, total_ns = Path("/proc/self"), 0
    python = {str(thread.native_id) for thread in threading.enumerate()}
    own_name = (process / "comm").read_text()
    for thread in (process / "task").iterdir():
        with suppress(OSError):  # It has just ended.
            if thread.name not in python and (thread / "comm").read_text() == own_name:
                total_ns += int((thread / "schedstat").read_text().split()[0])
    return total_ns / 1e9
