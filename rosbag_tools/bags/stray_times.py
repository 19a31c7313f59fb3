"""Finding log times that lie far outside a recording, such as a single 0."""

from collections.abc import Collection, Iterable

from rosbag_tools.bags.storage import Storage
from stress_fusion.ticks import SECOND_NS

MAX_STRAYS = 20
"""A run of more different log times than this is part of the recording, however far off."""
FAR_NS = 3600 * SECOND_NS
FAR_FROM_ZERO_NS = 60 * SECOND_NS
"""Less, because 0 is what a recorder logs until a simulator's clock reaches it."""


def exclude_stray_times(parts: Collection[Storage]) -> None:
    """Narrow the time span of each block to the recording. Only suspect blocks are read."""
    blocks = [(part, at, block) for part in parts for at, block in enumerate(part.blocks)]
    runs = _runs(time for _, _, block in blocks for time in (block.start_ns, block.end_ns))
    if len(runs) < 2:
        return
    suspect = {time for run in runs if len(run) <= MAX_STRAYS for time in run}
    records = {
        (part, at): part.read(block.first, block.last, ())
        for part, at, block in blocks
        if block.start_ns in suspect or block.end_ns in suspect
    }
    times = {time for run in runs for time in run} - suspect
    times.update(record[0] for found in records.values() for record in found)
    start_ns, end_ns = _recorded_span(times or suspect, sum(p.counts.total() for p in parts))
    previous_ns = start_ns
    for part, at, block in blocks:
        if (part, at) in records:
            inside = [time for time, _, _ in records[part, at] if start_ns <= time <= end_ns]
            strays = [key for time, key, _ in records[part, at] if not start_ns <= time <= end_ns]
            part.strays[block.first] = len(strays)
            inside = inside or [previous_ns]
            first_ns = start_ns if any(map(part.holds_state, set(strays))) else min(inside)
            part.blocks[at] = block._replace(start_ns=first_ns, end_ns=max(inside))
        previous_ns = part.blocks[at].end_ns


def _recorded_span(times: Collection[int], messages: int) -> tuple[int, int]:
    runs = _runs(times)
    recorded = [run for run in runs if len(run) > MAX_STRAYS] or [max(runs, key=len)]
    start_ns, end_ns = recorded[0][0], recorded[-1][-1]
    strays = sum(not start_ns <= time <= end_ns for time in times)
    return (start_ns, end_ns) if 4 * strays <= messages else (min(times), max(times))


def _runs(times: Iterable[int]) -> list[list[int]]:
    """The different times in order, split wherever they are far apart."""
    runs: list[list[int]] = []
    for time in sorted(set(times)):
        if not runs or time - runs[-1][-1] > (FAR_NS if runs[-1][-1] else FAR_FROM_ZERO_NS):
            runs.append([])
        runs[-1].append(time)
    return runs
