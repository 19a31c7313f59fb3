"""How often the lit lamp is read right, on cut-out traffic lights.

python benchmarks/lamp_colours.py FOLDER    (with the folders red, yellow and green in it)
"""

from pathlib import Path

import cv2
import numpy as np
import typer

from stress_fusion.encoders.lights import lamp_colours

LIT = 0.3
BOX = np.array([0.1, 0.04, 0.9, 0.96])
"""The light within its cut-out."""


def main(folder: Path, height: int | None = None) -> None:
    """Print what each colour was read as, with the lights shrunk to a height if one is given."""
    for colour in ("red", "yellow", "green"):
        readings = []
        for path in sorted((folder / colour).glob("*.jpg")):
            rgb = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].copy()
            if height:
                scale = height / len(rgb)
                rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            evidence = lamp_colours(rgb, BOX * np.tile(rgb.shape[1::-1], 2))
            readings.append(np.argmax([*evidence, LIT]))
        print(f"{colour:6} read as red, amber, green, unlit: {np.bincount(readings, minlength=4)}")


if __name__ == "__main__":
    typer.run(main)
