"""The road's surface and its markings, as flat four-cornered patches."""

import numpy as np

from rosbag_tools.simulator.drive import Drive
from rosbag_tools.simulator.script import LEFT, RIGHT, Stretch
from stress_fusion.sensors.samples import Array

_PIECE_M = 3.0
_SIGHT_M = (-6.0, 120.0)
FOOTWAY, KERB, ASPHALT, MARKING, RAIL = range(5)


class RoadSurface:
    """A drive's whole road. Later kinds of surface cover earlier ones."""

    def __init__(self, drive: Drive) -> None:
        self._route, script = drive.route, drive.script
        self._parts: list[tuple[Array, Array, Array]] = []
        for street, end_m in script.street_ends():
            count = max(round((end_m - street.start_m) / _PIECE_M), 1)
            cuts_m = np.linspace(street.start_m, end_m, count + 1)
            pieces_m = np.stack([cuts_m[:-1], cuts_m[1:]], axis=1)
            right_m, left_m = street.edges_m[RIGHT], street.edges_m[LEFT]
            if street.setting == "town":
                self._along(pieces_m, right_m - 3, left_m + 3, FOOTWAY)
                self._along(pieces_m, right_m - 0.2, left_m + 0.2, KERB)
            self._along(pieces_m, right_m, left_m, ASPHALT)
            lanes = sorted([0, *street.lanes])
            for lane in (lanes[0] - 1, *lanes):
                line_m = street.centre_m + (lane + 0.5) * script.lane_m
                dashed = lanes[0] <= lane < lanes[-1]
                self._along(pieces_m[:: 1 + 2 * dashed], line_m - 0.06, line_m + 0.06, MARKING)
        for crossing in script.crossings:
            street = next(s for s in reversed(script.streets) if s.start_m <= crossing.start_m)
            self._across(crossing, street.edges_m[RIGHT], street.edges_m[LEFT])
        along_m, corners, surface = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(surface, kind="stable")
        self._along_m, self._corners, self._surface = along_m[order], corners[order], surface[order]

    def near(self, along_m: float) -> tuple[Array, Array]:
        """The corners, as east + i north, and the surface of the patches ahead of a place."""
        ahead_m = self._along_m - along_m
        seen = (ahead_m > _SIGHT_M[0]) & (ahead_m < _SIGHT_M[1])
        return self._corners[seen], self._surface[seen]

    def _along(self, pieces_m: Array, right_m: float, left_m: float, surface: int) -> None:
        aside_m = np.array([right_m, left_m, left_m, right_m])
        corners = self._route.locate(pieces_m.repeat(2, axis=1), aside_m)[0]
        self._parts.append((pieces_m[:, 1], corners, np.full(len(corners), surface)))

    def _across(self, crossing: Stretch, right_m: float, left_m: float) -> None:
        width_m = crossing.end_m - crossing.start_m
        patches: list[tuple[float, ...]]
        if crossing.name == "zebra":
            patches = [(0, width_m, y, y + 0.5, MARKING) for y in np.arange(right_m, left_m - 0.5)]
        elif crossing.name == "rails":
            rails_m = (width_m / 2 - 0.7, width_m / 2 + 0.7)
            patches = [(x, x + 0.2, right_m - 60, left_m + 60, RAIL) for x in rails_m]
        else:
            patches = [(0, width_m, right_m - 60, left_m + 60, ASPHALT)]
            patches.append((-0.4, 0, right_m, left_m, MARKING))
        origin, road_rad, _ = self._route.locate(np.array(crossing.start_m), np.array(0.0))
        rows = np.array(patches)
        corners = rows[:, [0, 0, 1, 1]] + 1j * rows[:, [2, 3, 3, 2]]
        corners = origin + corners * np.exp(1j * road_rad)
        self._parts.append((np.full(len(rows), crossing.end_m), corners, rows[:, 4].astype(int)))
