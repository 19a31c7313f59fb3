"""The nodes' parameters, with their descriptions and ranges."""

from typing import Any, NamedTuple

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from stress_fusion.errors import StressFusionError


class Parameter(NamedTuple):
    """One parameter. Its type is that of its default."""

    name: str
    default: Any
    description: str
    limits: tuple[Any, Any] | None = None


AUTOSTART = Parameter("autostart", True, "Configure and activate without a lifecycle manager")
RIG = Parameter("rig", "", "A rig file; if empty, inputs are found by type")
MODEL = Parameter("model", "", "A model folder; if empty, the default model")
REPLAY = Parameter("replay", False, "Take the rig, messages and time from the player, in lockstep")
STALE = Parameter("stale_s", 3.0, "After this silence an input is reported", (0.1, 600.0))

ENCODING = (
    Parameter("device", "cpu", "Where the backbones run: cpu, cuda or tensorrt"),
    Parameter("precision", "auto", "Of the backbones: fp32, bf16, int8, or auto"),
    Parameter("threads", 1, "Threads for each backbone", (1, 64)),
)
FUSING = (
    Parameter("map", "", "An OpenStreetMap extract; if empty, the rig's, if it has one"),
    Parameter("vision_msgs", False, "Also publish classifications and boxes as vision_msgs"),
    Parameter(
        "encoder_wait_s",
        0.39,
        "How long a tick waits for a slow encoder, beyond the rig's latency",
        (0.0, 5.0),
    ),
)


def declare(node: Node, *parameters: Parameter) -> None:
    """Declare parameters. A wrong value from the command line or a file is the user's error."""
    for name, default, description, limits in parameters:
        descriptor = ParameterDescriptor(description=description)
        if limits and isinstance(default, int):
            descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1])]
        elif limits:
            span = FloatingPointRange(from_value=limits[0], to_value=limits[1])
            descriptor.floating_point_range = [span]
        try:
            node.declare_parameter(name, default, descriptor)
        except ParameterException as error:
            within = f" from {limits[0]} to {limits[1]}" if limits else ""
            raise StressFusionError(
                f"The parameter {name} takes a value like {default!r}{within}."
            ) from error
