"""The section that measures the nodes beside sensors at their full rates."""

from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np

from rosbag_tools.bench import Figure, Settings
from rosbag_tools.bench.live_run import LiveLog, has_raw_can, run_live
from stress_fusion.errors import StressFusionError
from stress_fusion.nodes.plan import hosts

LIDAR_PERIOD_MS = 100
COMPARISON_S = 120
"""The longest that the bare receiver runs."""


def live(settings: Settings) -> Iterator[Figure]:
    """Missed and late ticks, memory, CPU and delay, for each arrangement with one camera."""
    bare = None
    for name, log in _runs(settings, cameras=1):
        bare = bare or run_live(settings, {}, 1, min(60 * settings.live_minutes, COMPARISON_S))
        for figure in (missed(log), late(log), memory(log), cpu(log, bare), delay(log)):
            yield figure._replace(name=f"{name}: {figure.name}")


def three_cameras(settings: Settings) -> Iterator[Figure]:
    """Whether HDD's three cameras, LiDAR, IMU and CAN fit this computer."""
    for name, log in _runs(settings, cameras=3):
        for figure in (missed(log), late(log), memory(log), cores(log)):
            yield figure._replace(name=f"{name}: {figure.name}")


def _runs(settings: Settings, cameras: int) -> Iterator[tuple[str, LiveLog]]:
    """The composed node, and separate nodes where they can run."""
    if not find_spec("rclpy"):
        raise StressFusionError("The live sections need ROS 2. Source it, or leave them out.")
    arrangements = {"composed": {"pipeline_node": "pipeline:PipelineNode"}}
    if find_spec("message_filters"):
        encoders = dict.fromkeys(hosts(settings.model), "encoder:EncoderNode")
        arrangements["separate"] = encoders | {"fusion": "fusion:FusionNode"}
    for arrangement, nodes in arrangements.items():
        name = f"Live, {arrangement}, {cameras} camera{'s' * (cameras > 1)}"
        log = run_live(settings, nodes, cameras, 60 * settings.live_minutes)
        if not len(log.column("scene", "tick")):
            raise StressFusionError(f"{name}: no scene came. Is this computer overloaded?")
        yield name, log


def missed(log: LiveLog) -> Figure:
    """The gaps in what a subscriber saw."""
    ticks = log.column("scene", "tick")
    rates = [
        f"{name.removeprefix('input ')} {log.column(name, 'rate_hz').mean():.1f}"
        for name in log.names("input ")
    ]
    detail = f"{len(ticks)} ticks; rates in Hz: {', '.join(rates)}"
    return Figure("missed ticks", np.ptp(ticks) + 1 - len(set(ticks)), detail, at_most=0)


def late(log: LiveLog) -> Figure:
    """The ticks that did not get every encoder's own feature."""
    at_deadline = _growth(log, "fusion", "ticks_at_deadline")
    skipped = sum(_growth(log, name, "skipped_ticks") for name in log.names("encoder "))
    median_ms, worst_ms = np.percentile(log.column("scene", "delay_ms"), (50, 100))
    return Figure(
        "late features",
        at_deadline + skipped,
        f"{at_deadline:.0f} ticks went out at their deadline, without some encoder; "
        f"the encoders skipped {skipped:.0f}; a subscriber had each scene after "
        f"{median_ms:.0f} ms in the median, and {worst_ms:.0f} ms at worst",
        at_most=0,
    )


def cores(log: LiveLog) -> Figure:
    """How much of the processor the nodes take."""
    networks, rest = log.cores("models_s"), log.cores("outside_s")
    detail = f"the networks take {networks:.1%} of a core, and all else {rest:.1%}"
    return Figure("cores", networks + rest, detail, at_most=2)


def memory(log: LiveLog) -> Figure:
    """Resident memory in the last tenth of the log, against the first."""
    columns = [log.column(name, "memory_mb") for name in log.names("usage ")]
    tenths = [np.array_split(column, min(10, len(column))) for column in columns]
    first_mb, last_mb = (sum(np.mean(parts[end]) for parts in tenths) for end in (0, -1))
    return Figure(
        "memory at the end against the start",
        last_mb / first_mb,
        f"{first_mb:.0f} MB, then {last_mb:.0f} MB resident",
        at_most=1.05,
    )


def cpu(log: LiveLog, bare: LiveLog) -> Figure:
    """All but the networks: receiving, decoding, the LiDAR's geometry, tracking, publishing."""
    ours, theirs = log.cores("outside_s"), bare.cores("outside_s")
    return Figure(
        "CPU outside the networks against a bare receiver",
        ours / theirs,
        f"{ours:.1%} of a core against {theirs:.1%}; the networks take another "
        f"{log.cores('models_s'):.1%}"
        + ("" if has_raw_can() else "; can_msgs is absent, so a twist stood in for CAN"),
        at_most=1.5,
    )


def delay(log: LiveLog) -> Figure:
    """From the tick to a subscriber in another process."""
    means_ms = [log.column(name, "time_mean_ms") for name in log.names("encoder ")]
    slowest_ms = max((np.median(column) for column in means_ms if len(column)), default=0)
    median_ms, worst_ms = np.percentile(log.column("scene", "delay_ms"), (50, 99))
    return Figure(
        "99th percentile of delay against its allowance",
        worst_ms / (LIDAR_PERIOD_MS + 1.5 * slowest_ms),
        f"{worst_ms:.0f} ms from tick to subscriber (median {median_ms:.0f} ms), against "
        f"{LIDAR_PERIOD_MS} ms plus 1.5 times the slowest encoder's {slowest_ms:.0f} ms",
        at_most=1,
    )


def _growth(log: LiveLog, name: str, counter: str) -> float:
    counts = log.column(name, counter)
    return float(np.ptp(counts)) if len(counts) else 0.0
