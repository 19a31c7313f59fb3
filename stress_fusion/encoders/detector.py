"""A pretrained object detector, on pictures of any shape."""

import math
from functools import lru_cache

import numpy as np

from stress_fusion.encoders.boxes import FAMILY, kinds_of, new_boxes
from stress_fusion.encoders.layouts import OBJECT_CLASSES
from stress_fusion.encoders.pictures import resize
from stress_fusion.errors import StressFusionError
from stress_fusion.model.backbones import exported
from stress_fusion.runtime import Graph, Runtime
from stress_fusion.sensors.samples import Array, Picture

CELL_PX = 32
"""The backbone's stride. A part of a cell counts as a whole one, which would shift the boxes."""
TRAINED_CELLS = 20
"""Along the short side of DETR's training pictures, which was 480 to 800 pixels."""
SOFTMAX_DETECTORS = ("detr", "yolos")
"""Their last class is "nothing". The later DETR variants score each class on its own."""
MIN_BAND_CELLS = 7
"""In a lower picture, the heights of DETR's boxes are too far out to be corrected."""
ASPECT_WEIGHT = 8
"""When a size is chosen, 1% of stretch is as bad as this many percent of pixels not used."""
Band = tuple[float, float]
"""The top and bottom of some rows of a picture, as shares of its height."""


@lru_cache(maxsize=16)
def input_size(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    """The width and height in whole cells, within a budget, that is most like a picture's shape.

    Padding is no way to keep the shape: DETR notices it, and shifts its boxes.
    """
    cells = max(1, pixels // CELL_PX**2)

    def cost(grid: tuple[int, int]) -> float:
        stretch = abs(math.log(grid[0] / grid[1] * size[1] / size[0]))
        return ASPECT_WEIGHT * stretch - math.log(grid[0] * grid[1])

    grids = ((x, y) for x in range(1, cells + 1) for y in range(1, cells // x + 1))
    columns, rows = min(grids, key=cost)
    return columns * CELL_PX, rows * CELL_PX


class Detector:
    """Finds the objects of `OBJECT_CLASSES` with a DETR-style network."""

    def __init__(self, source: str, runtime: Runtime) -> None:
        runtime.check()
        export = exported("detection", source)
        self._model_type = export.facts["model_type"]
        self._is_kind = np.zeros((export.facts["shapes"]["logits"][1], len(OBJECT_CLASSES)))
        for index, name in export.facts["classes"].items():
            self._is_kind[int(index), list(kinds_of(name)[:1])] = 1
        if not self._is_kind.any():
            raise StressFusionError(
                f"The detector {source} knows none of: {', '.join(OBJECT_CLASSES)}. "
                "Choose another, or name its classes in id2label of its config.json."
            )
        self.graph = Graph(export.graph_path, runtime, holds_in_int8=self._model_type == "detr")

    def detect(
        self, picture: Picture, size: tuple[int, int], min_score: float, band: Band = (0, 1)
    ) -> Array:
        """Rows of `BOX` in the pixels of the published image, duplicates included.

        It looks at little more than a `band` of the picture, at an `input_size`.
        """
        width, height = size
        rows = _whole_cells(band, height)
        rgb = resize(picture.rgb, width, height)[rows]
        outputs = self.graph.run({"rgb": rgb[None]})
        kinds, scores = self._classify(outputs["logits"][0].astype(np.float64))
        centre, half = outputs["boxes"][0, :, :2], outputs["boxes"][0, :, 2:] / 2
        corners = np.hstack([centre - half, centre + half])
        if self._model_type == "detr":
            corners = _centred(_unflattened(corners, len(rgb), height), rgb.shape[1::-1])
        corners = np.clip(corners, 0, 1)
        corners[:, 1::2] = (rows.start + corners[:, 1::2] * len(rgb)) / height
        corners *= np.tile(picture.published_size, 2)
        return new_boxes(corners, kinds, scores)[scores >= min_score]

    def _classify(self, logits: Array) -> tuple[Array, Array]:
        """Each query's likeliest class, and the probability of that class's family."""
        if self._model_type not in SOFTMAX_DETECTORS:
            by_kind = ((1 + np.tanh(logits / 2))[:, :, None] / 2 * self._is_kind).max(axis=1)
            return by_kind.argmax(axis=1), by_kind.max(axis=1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        by_kind = odds / odds.sum(axis=1, keepdims=True) @ self._is_kind
        kinds = by_kind.argmax(axis=1)
        return kinds, (by_kind * (FAMILY[kinds, None] == FAMILY)).sum(axis=1)


def _whole_cells(band: Band, height: int) -> slice:
    """The rows of an input that hold a band in their middle."""
    cells = max(math.ceil((band[1] - band[0]) * height / CELL_PX), MIN_BAND_CELLS)
    count = min(cells * CELL_PX, height)
    first = min(max(round((sum(band) * height - count) / 2), 0), height - count)
    return slice(first, first + count)


def _unflattened(corners: Array, rows: int, height: int) -> Array:
    """Undo how much flatter DETR draws small things in some rows than in the whole picture."""
    growth = (corners[:, 3] - corners[:, 1]) * ((height / rows) ** 0.45 - 1)
    return corners + np.minimum(growth, CELL_PX / 4 / rows)[:, None] * (0, -0.5, 0, 0.5)


def _centred(corners: Array, size: tuple[int, ...]) -> Array:
    """Undo the shift, down and to the right, of DETR's boxes on a small picture.

    It knows a cell's place by the cell's far edge, and allows for that only as far as it had to
    in training. Against its own boxes on large pictures, the shift is a quarter of the difference
    in cell size, and fades towards the picture's far edges.
    """
    shift = np.tile(np.maximum(CELL_PX / np.array(size) - 1 / TRAINED_CELLS, 0) / 4, 2)
    return corners - shift * np.clip((1 - corners) / 0.2, 0, 1)
