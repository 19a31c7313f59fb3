"""Taking the results of a split bag's single parts into those of the whole recording."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from rosbag_tools.labels.review import Mark, Review
from rosbag_tools.results.recording import Results, read_results
from rosbag_tools.results.review_saving import change_review
from rosbag_tools.results.run import RunInfo, read_run
from stress_fusion.ticks import SECOND_NS

PARTS_FOLDER = "parts"


def take_in(whole: Results, folders: Iterable[Path]) -> Results:
    """Enter each part's corrections in the whole's review, then move its folder into the whole's.

    In that order, a rerun finishes what was interrupted. No command looks in there for results.
    """
    for folder in folders:
        if not (run := read_run(folder)):
            continue
        part = Results(folder, run)
        review = part.review() if part.has_review or part.changed_files else None
        if review and any(mark.state != "draft" for mark in review.marks):
            change_review(whole.folder, partial(_with_part, review, run.start_ns))
        (kept := whole.folder / PARTS_FOLDER).mkdir(exist_ok=True)
        places = (kept / f"{folder.name}{f'-{n}' * (n > 1)}" for n in count(1))
        folder.rename(next(place for place in places if not place.exists()))
        whole = replace(read_results(whole.folder), reused=whole.reused)
    return whole


def _with_part(part: Review, start_ns: int, whole: Review, run: RunInfo) -> Review:
    """The whole's drafts stay only where nobody has looked, as after any new run."""
    by_s = (start_ns - run.start_ns) / SECOND_NS
    marks = [mark for mark in whole.marks if mark.state != "draft"]
    for row, state in part.marks:
        start_s, end_s = (round(time_s + by_s, 3) for time_s in row[:2])
        marks.append(Mark(row._replace(start_s=start_s, end_s=end_s), state))
    joined = whole.edited(whole.marks, marks, ()).with_stretches((), part.looked_for)
    return joined.with_draft(whole.rows(["draft"]), whole.draft)
