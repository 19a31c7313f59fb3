"""Our nodes as real processes in a DDS domain of their own, and a node that watches them."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor

from rosbag_tools.bags import Bag, rig_for
from stress_fusion.model import load_model
from stress_fusion.nodes.features import tick_of
from stress_fusion.pipeline import Pipeline

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_S = 120
"""Only a failing test waits this long."""
FAST_DDS_ONLY = pytest.mark.skipif(
    "fastrtps" not in rclpy.get_rmw_implementation_identifier(), reason="this is not Fast DDS"
)

_domains = itertools.count(os.getpid() * 7)
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 4


class Process:
    """A program, with its output in a file."""

    def __init__(self, command, log_file, environment):
        self._log_file = log_file
        with log_file.open("w") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=subprocess.STDOUT,
                env=environment,
                cwd=log_file.parent,
                start_new_session=True,
                # A background job ignores SIGINT, and `ros2 launch` would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def ended(self):
        return self.popen.poll() is not None

    def proc(self, name):
        return Path(f"/proc/{self.popen.pid}/{name}").read_text()

    def stop(self, number=signal.SIGINT):
        self.popen.send_signal(number)
        return self.popen.wait(PATIENCE_S)


class RosGraph:
    """Starts processes, and collects what they publish. Use it as a context manager."""

    def __init__(self, folder):
        self.folder = folder
        domain = 1 + 22 * _WORKER + next(_domains) % 22
        os.environ["ROS_LOG_DIR"] = str(folder / "log")
        self._environment = os.environ | {"ROS_DOMAIN_ID": str(domain)}
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, domain_id=domain)
        self.node = rclpy.create_node("watcher", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.processes = []
        self.scenes = self.collect(DiagnosticArray, "/stress_fusion/scene")
        self.events = self.collect(DiagnosticArray, "/stress_fusion/events")
        self.health = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._take_health, 100)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if not process.ended:
                process.popen.send_signal(signal.SIGINT)
        for process in self.processes:
            try:
                process.popen.wait(20)
            except subprocess.TimeoutExpired:
                os.killpg(process.popen.pid, signal.SIGKILL)
            print(process.popen.args, process.log, sep="\n")
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def run(self, *command, **variables):
        log_file = self.folder / f"process_{len(self.processes)}.log"
        self.processes.append(Process(command, log_file, self._environment | variables))
        return self.processes[-1]

    def start(self, script, *options, **parameters):
        """Start a node from ``scripts/``, or from a path."""
        arguments = ["--ros-args", *options]
        for name, value in parameters.items():
            arguments += ["-p", f"{name}:={json.dumps(value, default=str)}"]
        return self.run(sys.executable, ROOT / "scripts" / script, *arguments)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def collect(self, kind, topic, qos=1000):
        """A list that grows with a topic's messages."""
        messages = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def spin(self, seconds):
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(left_s)

    def until(self, condition, meanwhile=None):
        """Spin until something is true, and give it."""
        end_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < end_s, f"it never happened; health: {self.health}"
            assert not self._failed() or condition(), "a process has failed"
            if meanwhile:
                meanwhile()
            self._executor.spin_once(0.05)
        return result

    def finish(self, process):
        """Wait for a process to end by itself, and give its exit status."""
        self.until(lambda: process.ended)
        self.spin(0.3)
        return process.popen.returncode

    def call(self, kind, service, request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        self.spin(0.2)
        answer = client.call_async(request)
        self.until(answer.done)
        return answer.result()

    def says(self, name):
        """The newest message of a diagnostic status, such as ``fusion: clock``."""
        return self.health[name].message if name in self.health else ""

    def values(self, name):
        return {pair.key: pair.value for pair in self.health[name].values}

    def until_active(self, *nodes):
        self.until(lambda: all(self.says(f"{node}: lifecycle") == "active" for node in nodes))

    @property
    def ticks(self):
        return [tick_of(scene) for scene in self.scenes]

    def _failed(self):
        return any((process.popen.poll() or 0) > 0 for process in self.processes)

    def _take_health(self, message):
        for status in message.status:
            self.health[status.name.removeprefix("stress_fusion/")] = status


def probabilities_of(scene):
    """A scene message's known probabilities, by layer and label."""
    return {
        (status.name, pair.key): float(pair.value)
        for status in scene.status
        for pair in status.values
    }


def known_layers(scene):
    return {status.name for status in scene.status if status.values}


def events_of(messages):
    """State, layer and label of each entry of some ``events`` messages."""
    return [(s.values[0].value, s.name, s.message) for item in messages for s in item.status]


def offline_scenes(bag_path, model_folder=None, rig_file=None):
    """What the pipeline says of a bag without ROS."""
    with Bag(bag_path) as bag:
        pipeline = Pipeline(rig_for(bag, rig_file), load_model(model_folder), start_ns=bag.start_ns)
        scenes = [scene for item in bag.messages(pipeline.topics) for scene in pipeline.push(*item)]
        return scenes + pipeline.finish(bag.end_ns)[0]


def assert_same_scenes(messages, scenes):
    assert [tick_of(message) for message in messages] == [scene.tick for scene in scenes]
    assert any(scene.probabilities for scene in scenes)
    for message, scene in zip(messages, scenes, strict=True):
        live = probabilities_of(message)
        offline = {
            (layer, label): value
            for layer, values in scene.probabilities.items()
            for label, value in values.items()
        }
        assert live.keys() == offline.keys()
        assert all(abs(live[key] - offline[key]) < 1e-4 for key in live), (live, offline)
