"""Labels and boxes on a front image, for the overlay node and the video."""

import math
from collections.abc import Mapping, Sequence

import cv2

from stress_fusion.scene import SceneObject
from stress_fusion.sensors.samples import Array

Colour = tuple[int, int, int]

CAUSE_RGB: Colour = (235, 64, 52)
ATTENTION_RGB: Colour = (255, 193, 7)
_PANEL_RGB: Colour = (24, 28, 36)
_WHITE: Colour = (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_scene(
    rgb: Array,
    active: Mapping[str, Sequence[str]],
    cause: SceneObject | None = None,
    attention: Sequence[SceneObject] = (),
    published_size: tuple[int, int] | None = None,
) -> Array:
    """A copy of the image with the known layers' labels and the objects' boxes on it.

    Boxes are in pixels of the published image; give its size if `rgb` is a reduced one.
    """
    canvas = rgb.copy()
    height, width = canvas.shape[:2]
    published_width, published_height = published_size or (width, height)
    scale = (width / published_width, height / published_height)
    for item in attention:
        if cause is None or item.track != cause.track:
            _draw_object(canvas, item, scale, ATTENTION_RGB, _PANEL_RGB)
    if cause is not None:
        _draw_object(canvas, cause, scale, CAUSE_RGB, _WHITE)
    top = 0
    for layer, labels in active.items():
        text = f"{layer}: {', '.join(labels) or '-'}".replace("_", " ")
        top = _draw_tag(canvas, text, (0, top), _PANEL_RGB, _WHITE)
    return canvas


def _draw_object(
    canvas: Array, item: SceneObject, scale: tuple[float, float], fill: Colour, ink: Colour
) -> None:
    if item.box is None:
        return
    x1, y1, x2, y2 = (round(value * scale[i % 2]) for i, value in enumerate(item.box))
    cv2.rectangle(canvas, (x1, y1), (x2, y2), fill, max(2, canvas.shape[1] // 500))
    text = item.kind.replace("_", " ")
    if math.isfinite(item.range_m):
        text += f" {item.range_m:.0f} m"
    _draw_tag(canvas, text, (x1, y1), fill, ink, above=True)


def _draw_tag(
    canvas: Array,
    text: str,
    corner: tuple[int, int],
    fill: Colour,
    ink: Colour,
    *,
    above: bool = False,
) -> int:
    """Write on a filled tag that stays inside the image, and give the tag's lower edge."""
    size = max(0.4, canvas.shape[1] / 2000)
    weight = max(1, round(1.5 * size))
    (width, _), _ = cv2.getTextSize(text, _FONT, size, weight)
    margin, height = round(8 * size), round(38 * size)
    left = max(0, min(corner[0], canvas.shape[1] - width - 2 * margin))
    top = max(0, corner[1] - height * above)
    cv2.rectangle(canvas, (left, top), (left + width + 2 * margin, top + height), fill, cv2.FILLED)
    origin = (left + margin, top + round(0.75 * height))
    cv2.putText(canvas, text, origin, _FONT, size, ink, weight, cv2.LINE_AA)
    return top + height
