"""The pixel-grid encoder of the HDD paper: an image network's last feature map."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from stress_fusion.encoders.base import Encoder, Feature
from stress_fusion.encoders.pictures import is_blank, resize
from stress_fusion.errors import StressFusionError
from stress_fusion.model.backbones import Export, exported
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.sensors.samples import Samples

PAPER_BACKBONE = "timm/inception_resnet_v2.tf_in1k"
SMALL_BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
KNOWN_GRIDS = {PAPER_BACKBONE: (-43, 1536), SMALL_BACKBONE: (31, 960)}
"""A margin and the channels: a side of n pixels gives ``(n + margin) // 32`` cells."""


class PixelGridEncoder(Encoder):
    """The whole newest frame, squeezed to `size` (a side, or height and width), as features.

    `shape` states the grid's height, width and channels. Without it, the layout of a backbone
    that is not in `KNOWN_GRIDS` is known only from its export.
    """

    stateless = True
    skips_frames = True

    def __init__(
        self,
        camera: str = "front",
        backbone: str = PAPER_BACKBONE,
        size: int | Sequence[int] = 299,
        shape: Sequence[int] | None = None,
    ) -> None:
        height, width = (size, size) if isinstance(size, int) else map(int, size)
        if not (32 <= height <= 2048 and 32 <= width <= 2048):
            raise ValueError("each side of size must be from 32 to 2048 pixels")
        if shape is None and backbone in KNOWN_GRIDS:
            margin, depth = KNOWN_GRIDS[backbone]
            shape = ((height + margin) // 32, (width + margin) // 32, depth)
        if shape is not None and (len(shape) != 3 or min(shape) < 1):
            raise ValueError(f"a grid of {list(shape)} is not a height, a width and channels")
        self.channels = (f"cameras.{camera}",)
        self.source = backbone
        self._size = (height, width)
        self._shape = shape

    @cached_property
    def layout(self) -> np.dtype[Any]:  # type: ignore[override]
        shape = self._shape or self.prepare().facts["shapes"]["grid"]
        return np.dtype([("grid", "f4", tuple(shape))])

    def prepare(self) -> Export:
        return exported("features", self.source, self._size)

    def load(self, channels: Collection[str], runtime: Runtime) -> None:
        runtime.check()
        runtime.limit_opencv()
        export = self.prepare()
        found, expected = export.facts["shapes"]["grid"], list(self.layout["grid"].shape)
        if found != expected:
            raise StressFusionError(
                f"{self.source} gives a grid of {found}, not {expected}. "
                "Correct the pixel_grid encoder's shape, or leave it out."
            )
        self.graph = Graph(export.graph_path, runtime)

    def encode(self, tick: int, samples: Samples) -> Feature:
        frames = samples.get(self.channels[0])
        if not frames:
            return Feature(tick)
        stamp_ns, frame = frames[-1]
        height, width = self._size
        # Twice the height is a width that leaves enough rows in a 16:9 frame.
        rgb = frame.decode(max(width, 2 * height)).rgb
        if is_blank(rgb):
            return Feature(tick)
        grid = self.graph.run({"rgb": resize(rgb, width, height)[None]})["grid"]
        return Feature(tick, stamp_ns, grid.astype(np.float32).ravel(), frame.frame_id)
