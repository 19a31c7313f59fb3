"""Plays a bag through stress_fusion, tick by tick, and exits at its end.

It also takes the arguments of vehicle.launch.py.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

FIXED = {
    "stress_fusion_replay": "true",
    "use_sim_time": "true",
    "autostart": "true",
    "respawn": "false",
}


def generate_launch_description():
    vehicle = PythonLaunchDescriptionSource(str(Path(__file__).with_name("vehicle.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play: a folder or a file"),
            DeclareLaunchArgument(
                "rate", default_value="1.0", description="At most this many times real time"
            ),
            OpaqueFunction(function=check),
            IncludeLaunchDescription(vehicle, launch_arguments=FIXED.items()),
            OpaqueFunction(function=play),
        ]
    )


def check(context):
    bag, rate = (LaunchConfiguration(name).perform(context) for name in ("bag", "rate"))
    if not Path(bag).expanduser().exists():
        raise RuntimeError(f"There is no bag {bag}. Name its folder or file with bag:=.")
    try:
        float(rate)
    except ValueError:
        raise RuntimeError(f"rate:={rate} should be a number, such as 2 or 0.5.") from None


def play(context):
    def text(name):
        return LaunchConfiguration(name).perform(context)

    if "stress_fusion_nodes" not in context.launch_configurations:
        return []  # Ctrl-C came before the nodes started.

    def on_exit(event, context):
        if event.returncode and not context.is_shutdown:
            raise RuntimeError("The player ended early; its message is above.")
        return Shutdown(reason="the bag has ended")

    parameters = {"bag": text("bag"), "rig": text("rig"), "rate": float(text("rate"))}
    player = Node(
        package="stress_fusion",
        executable="player",
        namespace=text("namespace") or "/",
        parameters=[{**parameters, "lockstep": text("stress_fusion_nodes")}],
        output="screen",
        on_exit=on_exit,
    )
    return [player]
