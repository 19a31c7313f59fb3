"""Which lamp of a traffic light is lit."""

import numpy as np

from stress_fusion.sensors.samples import Array


def lamp_colours(rgb: Array, corners: Array) -> Array:
    """Evidence from 0 to 1 of a lit red, amber and green lamp in a box of a picture."""
    import cv2

    x1, y1, x2, y2 = np.maximum(corners, 0).astype(int)
    hue, saturation, value = cv2.split(
        cv2.cvtColor(rgb[y1 : y2 + 1, x1 : x2 + 1], cv2.COLOR_RGB2HSV)
    )
    lit = (saturation > 90) & (value > 170)
    masks = (hue < 8) | (hue > 165), (hue >= 8) & (hue < 32), (hue > 52) & (hue < 97)
    shares = np.array([(lit & mask).mean() for mask in masks])
    return np.clip(shares / 0.04, 0, 1) * (shares < 0.4)
