"""What a map costs: indexing a large extract and one ten times its size, and `detect` with each.

The extracts are copies of San Francisco's roads, each with as many buildings as a real one has.
It needs Linux, and room for them in the temporary folder.
"""

import argparse
import gzip
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.maps.drives import Sensors, drive_along, write_log
from benchmarks.maps.simulated import SAN_FRANCISCO_DEG, line_of, random_route
from rosbag_tools.detection import detect
from stress_fusion.model.backbones import CACHE_VARIABLE
from stress_fusion.roads.cache import index_of
from stress_fusion.roads.graph import RoadMap

MAX_RATIO = 2.0
"""The target for a GPS-only `detect` with a map, over one without."""
_BUILDINGS, _DRIVES = 6000, 6
_INDEX = (
    "import sys, pathlib, stress_fusion.roads.cache as c; c.index_of(pathlib.Path(sys.argv[1]))"
)
_BARE_PASS = (
    "import sys, osmium; roads = osmium.filter.KeyFilter('highway')\n"
    "for _ in osmium.FileProcessor(sys.argv[1]).with_locations().with_filter(roads): pass"
)


def write_extract(path: Path, city: str, size_mb: int) -> None:
    """Each copy is whole degrees away from the first, and has its number in front of its ids."""
    city = re.sub(r'\b(id|ref)="(\d+)"', lambda x: f'{x[1]}="@{int(x[2]):011}"', city)
    nodes, ways = (
        re.findall(rf"<{kind} .*?</{kind}>", city, re.DOTALL) for kind in ("node", "way")
    )
    for first in range(5 * 10**10, 5 * 10**10 + 4 * _BUILDINGS, 4):
        corners = range(first, first + 4)
        nodes += [f'<node id="@{x}" lat="37.{x % 10**7:07}" lon="-122.4100000"/>' for x in corners]
        refs = "".join(f'<nd ref="@{x}"/>' for x in (*corners, first))
        ways.append(f'<way id="@{first}">{refs}<tag k="building" v="yes"/></way>')
    parts = ["\n".join(items) + "\n" for items in (nodes, ways)]
    with path.open("w", encoding="utf-8") as stream:
        stream.write('<osm version="0.6">\n')
        for part in parts:
            for copy in range(size_mb * 10**6 // sum(map(len, parts))):
                moved = part.replace('lat="37.', f'lat="{37 - copy % 30}.')
                moved = moved.replace('lon="-122.', f'lon="{copy // 30 - 122}.')
                stream.write(moved.replace('"@', f'"{copy + 1}'))
        stream.write("</osm>\n")


def cost_of(code: str, extract: Path) -> tuple[float, float, float]:
    """CPU seconds, and the peaks in MB of its own memory and of that with its mapped files."""
    process, peaks_kb = subprocess.Popen([sys.executable, "-c", code, extract]), Counter[str]()
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        time.sleep(0.1)
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks_kb |= Counter({k: int(kb) for k, kb in re.findall(r"(\w+):\s*(\d+) kB", status)})
    cpu_s = ended[2].ru_utime + ended[2].ru_stime
    return cpu_s, peaks_kb["RssAnon"] / 1000, peaks_kb["VmHWM"] / 1000


def detect_ratio(logs: list[Path], extract: Path) -> float:
    """The CPU time of `detect` with the map over that without, both without Python's start."""
    spent_s = dict.fromkeys([extract, None], 0.0)
    for log, map_file in product(logs, spent_s):
        with TemporaryDirectory() as out:
            started_s = time.process_time()
            detect(log, out, map_file=map_file)
            spent_s[map_file] += time.process_time() - started_s
    return spent_s[extract] / spent_s[None]


def main() -> None:
    """Run the command. It fails if the target is missed."""
    parser = argparse.ArgumentParser("python -m benchmarks.maps.cost", description=__doc__)
    parser.add_argument("--data", type=Path, default="../shared/data", help="holds maps/")
    parser.add_argument("--size", type=int, default=200, metavar="MB", help="of the smaller one")
    options, ratios = parser.parse_args(), []
    city = options.data / "maps" / "san-francisco-2024.osm.gz"
    with TemporaryDirectory() as name:
        os.environ[CACHE_VARIABLE], folder, roads = name, Path(name), RoadMap(city)
        logs = [folder / f"{seed}.csv" for seed in range(_DRIVES)]
        for seed, log in enumerate(logs):
            edges = random_route(
                roads, roads.edges_near(SAN_FRANCISCO_DEG, 1000), random.Random(seed)
            )
            sensors = Sensors(odometry=False, drift_m=5, noise_m=1)
            write_log(log, drive_along(line_of(edges)), edges[0].start_deg, sensors, seed)
        detect_ratio(logs[:1], city)  # The first run imports what it needs.
        print("| Extract | osmium | Indexing | Memory | With files | Index | Opening | `detect` |")
        print("|---" * 8 + "|")
        for size_mb in (options.size, 10 * options.size):
            write_extract(
                extract := folder / "large.osm",
                gzip.decompress(city.read_bytes()).decode(),
                size_mb,
            )
            cpu_s, own_mb, resident_mb = cost_of(_INDEX, extract)
            bare_s = cost_of(_BARE_PASS, extract)[0]
            started_s = time.process_time()
            RoadMap(extract).edges_near(SAN_FRANCISCO_DEG, 50)
            opening_ms = 1000 * (time.process_time() - started_s)
            ratios.append(detect_ratio(logs, extract))
            print(
                f"| {size_mb} MB | {bare_s:.1f} s | {cpu_s:.1f} s | "
                f"{own_mb:.0f} MB | {resident_mb:.0f} MB | "
                f"{index_of(extract).stat().st_size / 1e6:.0f} MB | {opening_ms:.0f} ms | "
                f"{ratios[-1]:.2f} times |"
            )
    if max(ratios) > MAX_RATIO:
        sys.exit(f"With a map, detect takes over {MAX_RATIO:g} times as long.")


if __name__ == "__main__":
    main()
