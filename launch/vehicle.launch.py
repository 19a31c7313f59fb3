"""Runs stress_fusion on live topics.

This file imports nothing of stress_fusion, because ``ros2`` runs on the system's Python and
the nodes may have an environment of their own.
"""

import signal
import subprocess
from pathlib import Path

from ament_index_python.packages import get_package_prefix
from launch.actions import (
    DeclareLaunchArgument,
    OpaqueFunction,
    SetLaunchConfiguration,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

PACKAGE = "stress_fusion"
USER_ERROR = 2

ARGUMENTS = {
    "rig": ("", "A rig file; without one, inputs are found by type"),
    "model": ("", "A model folder; without one, the default model"),
    "map": ("", "An OpenStreetMap extract; without one, the rig's, if it has one"),
    "composed": ("false", "Run the whole pipeline in one process"),
    "overlay": ("false", "Also publish an annotated image, the cause's points and markers"),
    "use_sim_time": ("false", "Follow /clock"),
    "namespace": (PACKAGE, "The namespace of the nodes and their outputs"),
    "device": ("cpu", "Where the backbones run: cpu, cuda or tensorrt"),
    "precision": ("auto", "Of the backbones: fp32, bf16, int8, or auto"),
    "vision_msgs": ("true", "Also publish classifications and boxes as vision_msgs"),
    "autostart": ("true", "Configure and activate without a lifecycle manager"),
    "respawn": ("true", "Restart a node that dies"),
    "params_file": ("", "A ROS parameter file for the nodes' other parameters"),
}


def generate_launch_description():
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=default, description=description)
                for name, (default, description) in ARGUMENTS.items()
            ),
            OpaqueFunction(function=start),
        ]
    )


def start(context):
    def text(name, default=None):
        return LaunchConfiguration(name, default=default).perform(context)

    def path(name):
        return str(Path(text(name)).expanduser().absolute()) if text(name) else ""

    def flag(name, default=None):
        value = text(name, default).lower()
        if value not in ("true", "false", "1", "0"):
            raise RuntimeError(f"{name}:={value} should be true or false.")
        return value in ("true", "1")

    checked = {"rig": path("rig"), "model": path("model"), "map": path("map")}
    checked |= {"device": text("device"), "precision": text("precision")}
    encoders = plan(checked)
    if encoders is None:
        return []
    if path("params_file") and not Path(path("params_file")).is_file():
        raise RuntimeError(f"There is no parameter file {path('params_file')}.")

    # replay.launch.py sets this one.
    replay = flag("stress_fusion_replay", "false")
    flags = {name: flag(name) for name in ("use_sim_time", "vision_msgs", "autostart")}
    parameters = [{**checked, **flags, "replay": replay}, *filter(None, [path("params_file")])]
    encoding = ["pipeline_node"] if flag("composed") else encoders
    names = encoding + ["fusion"] * (not flag("composed")) + ["overlay"] * flag("overlay")
    nodes = [
        Node(
            package=PACKAGE,
            executable=name,
            namespace=text("namespace") or "/",
            parameters=parameters,
            output="screen",
            respawn=flag("respawn"),
            respawn_delay=1.0,
            on_exit=ending(name, fatal=lambda status: replay or status == USER_ERROR),
        )
        for name in names
    ]
    return [SetLaunchConfiguration("stress_fusion_nodes", " ".join(encoding)), *nodes]


def plan(settings):
    """Check the settings once, before any node starts, and give the model's encoder nodes.

    After a Ctrl-C it gives None.
    """
    program = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "plan")
    options = [f"--{name}={value}" for name, value in settings.items()]
    result = subprocess.run([program, *options], capture_output=True, text=True, check=False)
    if result.returncode == -signal.SIGINT or result.stderr.rstrip().endswith("KeyboardInterrupt"):
        return None
    if result.returncode:
        raise RuntimeError(result.stderr.strip())
    return result.stdout.split()


def ending(name, fatal):
    """End the launch with a failure if a node ends in a way that a restart does not mend."""

    def on_exit(event, context):
        if fatal(event.returncode) and not context.is_shutdown:
            raise RuntimeError(f"{name} ended early; its message is above.")

    return on_exit
