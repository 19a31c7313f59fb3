"""A camera, and nodes that read it without a network."""

from array import array

import numpy as np
from sensor_msgs.msg import Image

_SCRIPT = """
import time
from stress_fusion.encoders import camera
from stress_fusion.encoders.boxes import from_named
from stress_fusion.nodes.start import run
from stress_fusion.sensors.samples import Box

class Detector:
    def __init__(self, *_):
        pass

    def detect(self, *_):
        time.sleep({seconds})
        return from_named([Box("car", 0.99, 140, 85, 180, 120)])

camera.Detector = Detector
run("stress_fusion.nodes.{node}", "{name}")
"""
_STRIPES = np.tile(np.arange(240, dtype=np.uint8), 720)
_random = np.random.default_rng(0)


def with_stand_in_detector(graph, seconds, node="pipeline:PipelineNode", name="pipeline_node"):
    """The script of a node whose detector takes this long, and always sees a car ahead."""
    return graph.write("stand_in.py", _SCRIPT.format(seconds=seconds, node=node, name=name))


def noisy_image():
    """With noise, because a camera that repeats one frame counts as stuck."""
    noise = _random.integers(8, size=_STRIPES.size, dtype=np.uint8)
    pixels = array("B", (_STRIPES + noise).tobytes())
    return Image(height=180, width=320, step=960, encoding="rgb8", data=pixels)
