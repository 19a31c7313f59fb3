"""A drive's route in metres from its start, so that a report does not say where it was."""

from typing import NamedTuple

import numpy as np

from rosbag_tools.results.ticks import Trace
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_S

EARTH_RADIUS_M = 6_371_000


class Route(NamedTuple):
    """A place for every tick."""

    source: str
    east_m: Array
    north_m: Array


def route_of(trace: Trace) -> Route | None:
    """From GPS, or by dead reckoning if that covers much more of the drive."""
    fixed = np.isfinite(trace.fixes_deg).all(axis=1)
    reckoned = np.isfinite(trace.speed_mps + trace.yaw_rate_radps)
    if fixed.any() and 2 * fixed.sum() >= reckoned.sum():
        latitude, longitude = np.radians(trace.fixes_deg[fixed]).T
        east = (np.unwrap(longitude) - longitude[0]) * np.cos(latitude[0])
        north = latitude - latitude[0]
        # A fix is held for several ticks, and was true at the first of them.
        new = np.append(True, (np.diff(east) != 0) | (np.diff(north) != 0))
        new |= np.abs(trace.speed_mps[fixed]) < 0.1
        east_m, north_m = (
            np.interp(trace.time_s, trace.time_s[fixed][new], angle[new] * EARTH_RADIUS_M)
            for angle in (east, north)
        )
        return Route("from GPS, north up", east_m, north_m)
    if not reckoned.any():
        return None
    turn = np.nan_to_num(trace.yaw_rate_radps).astype(np.float64) * TICK_S
    heading = np.cumsum(turn) - turn / 2
    step_m = np.nan_to_num(trace.speed_mps) * TICK_S
    return Route(
        "by dead reckoning",
        np.cumsum(-step_m * np.sin(heading)),
        np.cumsum(step_m * np.cos(heading)),
    )
