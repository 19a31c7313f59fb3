"""Image helpers for the camera encoders: blank frames and resizing."""

from stress_fusion.sensors.samples import Array

BLANK_SPREAD = 12
"""A picture whose values all lie within this many of 255 levels shows nothing."""


def is_blank(rgb: Array) -> bool:
    """Whether a picture is one flat colour, as from a covered lens or a dead camera."""
    step = max(1, min(rgb.shape[:2]) // 64)
    pixels = rgb[::step, ::step]
    spreads = (int(pixels[..., band].max()) - int(pixels[..., band].min()) for band in range(3))
    return max(spreads) <= BLANK_SPREAD


def resize(rgb: Array, width: int, height: int) -> Array:
    """A picture at another size, without aliasing."""
    import cv2

    # Halving and then interpolating is several times quicker than averaging by a fraction.
    while rgb.shape[1] >= 2 * width and rgb.shape[0] >= 2 * height:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), interpolation=cv2.INTER_AREA)
    steep = rgb.shape[1] >= 2 * width or rgb.shape[0] >= 2 * height
    return cv2.resize(
        rgb, (width, height), interpolation=cv2.INTER_AREA if steep else cv2.INTER_LINEAR
    )
