"""The section that measures the nodes, as processes, beside sensors at their full rates."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.bench import Figure, Settings
from stress_fusion.errors import StressFusionError
from stress_fusion.nodes.plan import hosts
from stress_fusion.rig.schema import OUTSIDE_CAMERAS

NAMESPACE = "/stress_fusion_bench"
PROFILE = "config/fastdds_camera.xml"
LIDAR_PERIOD_MS = 100
WARM_UP_S = 15
START_TIMEOUT_S = 900
"""Long enough to export a backbone."""
COMPARISON_S = 60
"""The longest that the bare receiver and the other arrangements run."""


class _Usage(NamedTuple):
    outside_s: float
    """CPU time of the executors and of DDS."""
    encoders_s: float
    memory_mb: float


class _Run(NamedTuple):
    seconds: float
    usage: _Usage
    """CPU over the run, and memory at its end."""
    first_memory_mb: float
    lines: list[dict[str, Any]]

    def column(self, name: str, key: str) -> list[float]:
        return [float(line[key]) for line in self.lines if line["name"] == name and key in line]


def live(settings: Settings) -> Iterator[Figure]:
    """Missed ticks, memory, CPU and delay: composed with one camera, then the alternatives."""
    if not find_spec("rclpy"):
        raise StressFusionError(
            "The live section needs ROS 2. Source it, or leave that section out."
        )
    seconds = 60 * settings.live_minutes
    short_s = min(seconds, COMPARISON_S)
    composed = {"pipeline_node": "pipeline:PipelineNode"}
    arrangements = [("composed, 1 camera", composed, 1, seconds)]
    if find_spec("message_filters"):
        separate = dict.fromkeys(hosts(settings.model), "encoder:EncoderNode")
        arrangements += [
            ("separate, 1 camera", separate | {"fusion": "fusion:FusionNode"}, 1, short_s)
        ]
    arrangements += [("composed, 3 cameras", composed, 3, short_s)]
    bare = {cameras: _measure(settings, {}, cameras, short_s) for cameras in (1, 3)}
    for name, nodes, cameras, run_s in arrangements:
        yield from _figures(name, _measure(settings, nodes, cameras, run_s), bare[cameras], cameras)


def _figures(name: str, run: _Run, bare: _Run, cameras: int) -> Iterator[Figure]:
    def target(value: float) -> float | None:
        return value if cameras == 1 else None

    ticks, delays_ms = run.column("scene", "tick"), run.column("scene", "delay_ms")
    if not ticks:
        raise StressFusionError(f"Live, {name}: no scene came. Is this computer overloaded?")
    late = np.ptp(run.column("fusion", "ticks_at_deadline") or [0])
    rate_hz = np.mean(run.column("input cameras.front", "rate_hz") or [0])
    yield Figure(
        f"Live, {name}: missed ticks",
        np.ptp(ticks) + 1 - len(set(ticks)),
        f"{len(ticks)} ticks in {run.seconds:.0f} s, of which {late:.0f} went out at their "
        f"deadline, without some encoder; front images arrived at {rate_hz:.1f} Hz",
        at_most=0,
    )
    yield Figure(
        f"Live, {name}: memory at the end against the start",
        run.usage.memory_mb / run.first_memory_mb,
        f"{run.first_memory_mb:.0f} MB, then {run.usage.memory_mb:.0f} MB resident",
        at_most=1.05,
    )
    ours, theirs = (item.usage.outside_s / item.seconds for item in (run, bare))
    yield Figure(
        f"Live, {name}: CPU outside the encoders against a bare receiver",
        ours / theirs,
        f"{ours:.0%} of a core against {theirs:.0%}; the encoders take another "
        f"{run.usage.encoders_s / run.seconds:.0%}",
        at_most=target(1.5),
    )
    encoders = {line["name"] for line in run.lines if line["name"].startswith("encoder ")}
    slowest_ms = max(
        [0, *(np.median(run.column(item, "time_mean_ms") or [0]) for item in encoders)]
    )
    median_ms, worst_ms = np.percentile(delays_ms, (50, 99))
    yield Figure(
        f"Live, {name}: 99th percentile of delay against its allowance",
        worst_ms / (LIDAR_PERIOD_MS + 1.5 * slowest_ms),
        f"{worst_ms:.0f} ms from tick to subscriber (median {median_ms:.0f} ms), against "
        f"{LIDAR_PERIOD_MS} ms plus 1.5 times the slowest encoder's {slowest_ms:.0f} ms",
        at_most=target(1),
    )


def _measure(settings: Settings, nodes: Mapping[str, str], cameras: int, seconds: float) -> _Run:
    """Run some nodes, or else the bare receiver, beside the drivers."""
    rig, log = settings.folder / "live-rig.yaml", settings.folder / "live.jsonl"
    content = {
        "cameras": {name: f"{NAMESPACE}/{name}/image" for name in OUTSIDE_CAMERAS[:cameras]},
        "lidar": {"topic": f"{NAMESPACE}/points", "mount": {"xyz": [0, 0, 1.8]}},
        "imu": f"{NAMESPACE}/imu",
        "odometry": f"{NAMESPACE}/twist",
    }
    rig.write_text(json.dumps(content), encoding="utf-8")
    parameters = {"rig": rig, "model": settings.model.folder, **vars(settings.runtime)}
    with ExitStack() as stack:

        def start(target: str, name: str, output: Any = None, **variables: str) -> Any:
            code = f"from stress_fusion.nodes.process import run; run({target!r}, {name!r})"
            command = [sys.executable, "-c", code, "--ros-args", "-r", f"__ns:={NAMESPACE}"]
            for key, value in parameters.items():
                command += ["-p", f"{key}:={json.dumps(value, default=str)}"]
            environment = variables | os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
            command += ["--log-level", "error"]
            process = stack.enter_context(subprocess.Popen(command, stdout=output, env=environment))
            stack.callback(process.terminate)
            return process

        load = "rosbag_tools.player.load"
        helpers = [
            start(f"{load}:Drivers", "drivers", FASTRTPS_DEFAULT_PROFILES_FILE=str(_profile())),
            start(f"{load}:Watcher", "watcher", stack.enter_context(log.open("w"))),
        ]
        measured = [start(f"stress_fusion.nodes.{item}", name) for name, item in nodes.items()]
        measured = measured or [start(f"{load}:Receiver", "receiver")]
        if nodes:
            _warm_up(log, settings.model.manifest.encoders, helpers + measured)
        else:
            time.sleep(WARM_UP_S)
        skipped, before = len(_read(log)), _usage(measured)
        time.sleep(seconds)
        _check(helpers + measured)
        outside_s, encoders_s, memory_mb = _usage(measured)
        usage = _Usage(outside_s - before.outside_s, encoders_s - before.encoders_s, memory_mb)
        return _Run(seconds, usage, before.memory_mb, _read(log)[skipped:])


def _profile() -> Path:
    """In a checkout, or where pip or colcon installed it."""
    parents = Path(__file__).resolve().parents
    places = [parents[2] / PROFILE, *(up / "share/stress_fusion" / PROFILE for up in parents)]
    for place in places:
        if place.is_file():
            return place
    raise StressFusionError(f"{PROFILE} is missing. Install stress_fusion again.")


def _warm_up(log: Path, encoders: Collection[str], processes: Sequence[Any]) -> None:
    """Wait until every encoder has loaded and scenes come, and then some more."""
    end_s = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < end_s:
        time.sleep(1)
        _check(processes)
        names = {line["name"] for line in _read(log)}
        if "scene" in names and {f"encoder {name}" for name in encoders} <= names:
            time.sleep(WARM_UP_S)
            return
    raise StressFusionError("The nodes did not start to publish. Their messages are above.")


def _check(processes: Sequence[Any]) -> None:
    if any(process.poll() is not None for process in processes):
        raise StressFusionError("A node of the live section ended. Its message is above.")


def _read(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text(encoding="utf-8").split("\n")[:-1]]


def _usage(processes: Sequence[Any]) -> _Usage:
    """DDS names its threads. Those with the process's own name, but for the first, encode."""
    outside_s = encoders_s = memory_mb = 0.0
    for process in processes:
        folder = Path(f"/proc/{process.pid}")
        own_name = (folder / "comm").read_text()
        for thread in (folder / "task").iterdir():
            cpu_s = int((thread / "schedstat").read_text().split()[0]) / 1e9
            if thread.name != folder.name and (thread / "comm").read_text() == own_name:
                encoders_s += cpu_s
            else:
                outside_s += cpu_s
        memory_mb += int(re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[0]) / 1024
    return _Usage(outside_s, encoders_s, memory_mb)
