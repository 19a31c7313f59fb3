"""One live run: some nodes as processes, beside drivers that publish at full size and rate."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rosbag_tools.bench import Settings
from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.samples import Array

NAMESPACE = "/stress_fusion_bench"
PROFILE = "config/fastdds_camera.xml"
WARM_UP_S = 15
START_TIMEOUT_S = 900
"""Long enough to export a backbone."""
CAMERA_YAWS_DEG = {"front": 0, "left": 60, "right": -60}
SIGNALS = ("speed", "yaw_rate", "steering_wheel_angle", "accelerator")
_LOAD = "rosbag_tools.bench.live_nodes"


class LiveLog(NamedTuple):
    """The lines of JSON that the watcher and the metered nodes printed after the warm-up."""

    lines: list[dict[str, Any]]

    def names(self, prefix: str) -> list[str]:
        """The distinct names with this prefix."""
        return sorted({line["name"] for line in self.lines if line["name"].startswith(prefix)})

    def column(self, name: str, key: str) -> Array:
        """One value of all the lines of one name."""
        return np.array([x[key] for x in self.lines if x["name"] == name and key in x], float)

    def cores(self, key: str) -> float:
        """How many cores the nodes together spent on ``models_s`` or ``outside_s``."""
        return sum(
            float(np.ptp(self.column(name, key)) / np.ptp(self.column(name, "time_s")))
            for name in self.names("usage ")
        )


def has_raw_can() -> bool:
    """Whether the drivers can send CAN frames. If not, a twist stands in for them."""
    return find_spec("can_msgs") is not None


def run_live(settings: Settings, nodes: Mapping[str, str], cameras: int, seconds: float) -> LiveLog:
    """Run some nodes, or else the bare receiver."""
    log = settings.folder / "live.jsonl"
    log.write_bytes(b"")
    parameters = {
        "rig": _write_rig(settings.folder, cameras),
        "model": settings.model.folder,
        "vision_msgs": True,
        **vars(settings.runtime),
        "threads": settings.node_threads,
    }
    arguments = ["--ros-args", "-r", f"__ns:={NAMESPACE}", "--log-level", "error"]
    for key, value in parameters.items():
        arguments += ["-p", f"{key}:={json.dumps(value, default=str)}"]
    with log.open("a") as output, ExitStack() as stack:

        def start(target: str, name: str, metered: bool, **variables: str) -> Any:
            code = "from stress_fusion.nodes.start import run"
            if metered:
                code = "from rosbag_tools.bench.meter import run_metered as run"
            command = [sys.executable, "-c", f"{code}; run({target!r}, {name!r})", *arguments]
            environment = variables | os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
            process = stack.enter_context(subprocess.Popen(command, stdout=output, env=environment))
            stack.callback(process.terminate)
            return process

        targets = {name: f"stress_fusion.nodes.{item}" for name, item in nodes.items()}
        targets = targets or {"receiver": f"{_LOAD}:Receiver"}
        processes = [
            start(f"{_LOAD}:Drivers", "drivers", False, FASTRTPS_DEFAULT_PROFILES_FILE=_profile()),
            start(f"{_LOAD}:Watcher", "watcher", False),
            *(start(target, name, True) for name, target in targets.items()),
        ]
        awaited = ["drivers", *(f"usage {name}" for name in targets)]
        if nodes:
            awaited += ["scene", *(f"encoder {name}" for name in settings.model.manifest.encoders)]
        _warm_up(log, awaited, processes)
        skipped = len(_read(log))
        time.sleep(seconds)
        _raise_if_ended(processes)
        return LiveLog(_read(log)[skipped:])


def _write_rig(folder: Path, cameras: int) -> Path:
    rig: dict[str, Any] = {
        "cameras": {
            name: {
                "topic": f"{NAMESPACE}/{name}/image",
                "mount": {"xyz": [1.5, 0, 1.4], "rpy_deg": [0, 0, yaw_deg]},
            }
            for name, yaw_deg in list(CAMERA_YAWS_DEG.items())[:cameras]
        },
        "lidar": {"topic": f"{NAMESPACE}/points", "mount": {"xyz": [0, 0, 1.8]}},
        "imu": f"{NAMESPACE}/imu",
    }
    if has_raw_can():
        rows = [
            f' SG_ {name} : {16 * place}|16@1- (0.01,0) [0|0] "" X\n'
            for place, name in enumerate(SIGNALS)
        ]
        dbc = 'VERSION ""\nBU_: X\nBO_ 1 MOTION: 8 X\n' + "".join(rows)
        (folder / "live.dbc").write_text(dbc, encoding="utf-8")
        bus = {"topic": f"{NAMESPACE}/can", "dbc": "live.dbc"}
        rig["signals"] = {name: {**bus, "signal": name} for name in SIGNALS}
    else:
        rig["odometry"] = f"{NAMESPACE}/twist"
    path = folder / "live-rig.yaml"
    path.write_text(json.dumps(rig), encoding="utf-8")
    return path


def _profile() -> str:
    """In a checkout, or where pip or colcon installed it."""
    parents = Path(__file__).resolve().parents
    places = [parents[2] / PROFILE, *(up / "share/stress_fusion" / PROFILE for up in parents)]
    for place in places:
        if place.is_file():
            return str(place)
    raise StressFusionError(f"{PROFILE} is missing. Install stress_fusion again.")


def _warm_up(log: Path, names: Collection[str], processes: Sequence[Any]) -> None:
    """Wait for a line of each name, and then some more."""
    end_s = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < end_s:
        time.sleep(0.5)
        _raise_if_ended(processes)
        if set(names) <= {line["name"] for line in _read(log)}:
            time.sleep(WARM_UP_S)
            return
    raise StressFusionError("The nodes did not start to publish. Their messages are above.")


def _raise_if_ended(processes: Sequence[Any]) -> None:
    if any(process.poll() is not None for process in processes):
        raise StressFusionError("A node of the live section ended. Its message is above.")


def _read(log: Path) -> list[dict[str, Any]]:
    """Whole lines of ours. Fast DDS writes its complaints to the same stream."""
    lines = log.read_text(encoding="utf-8").split("\n")[:-1]
    return [json.loads(line) for line in lines if line.startswith("{")]
