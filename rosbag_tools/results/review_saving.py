"""Saving a review, along with the label files that must agree with it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rosbag_tools.labels.drafts import digest_of_spans
from rosbag_tools.labels.reader import ReviewStamp, with_new_labels
from rosbag_tools.labels.review import Mark, Review
from rosbag_tools.labels.truth import ELAN_FILE, EVENTS_FILE, FilesWithBags
from rosbag_tools.labels.writer import write_eaf, write_reviewed_events
from rosbag_tools.results.recording import Results, read_results
from rosbag_tools.results.review_file import REVIEW_FILE, write_review
from rosbag_tools.results.rewriting import digest_or_none, rewrite
from rosbag_tools.results.run import RUN_FILE, VIDEO_FILE, RunInfo
from stress_fusion.files import locked, sync


def save_edit(folder: Path, remove: Sequence[Mark], add: Sequence[Mark]) -> None:
    """Apply an edit to the review as it now stands. Raises `ConflictError` if it does not fit."""
    change_review(folder, lambda review, run: review.edited(remove, add, run.event_counts))


def update_label_files(folder: Path) -> None:
    """Bring a review's files up to date, as after a new run or an edit in another program."""
    if (folder / REVIEW_FILE).exists():
        change_review(folder, lambda review, _: review)


def change_review(folder: Path, change: Callable[[Review, RunInfo], Review]) -> None:
    """Save what a function makes of the review as it now stands."""
    with locked(folder / RUN_FILE) as scratch:
        read_as, results = _digests(folder), read_results(folder)
        _save(results, change(results.review(FilesWithBags()), results.run), scratch, read_as)


def _digests(folder: Path) -> dict[str, str | None]:
    return {name: digest_or_none(folder / name) for name in (EVENTS_FILE, ELAN_FILE)}


def _save(results: Results, review: Review, scratch: Path, read_as: dict[str, str | None]) -> None:
    """The review goes first: if the rest is interrupted, it is only out of date."""
    run, folder, spans = results.run, results.folder, review.spans
    write_review(scratch / REVIEW_FILE, review)
    if digest_or_none(scratch / REVIEW_FILE) != digest_or_none(folder / REVIEW_FILE):
        sync(scratch / REVIEW_FILE)
        (scratch / REVIEW_FILE).replace(folder / REVIEW_FILE)
    is_whole = review.is_whole(run.event_counts, run.duration_s)
    stamp = ReviewStamp(digest_of_spans(spans), is_whole)
    write_reviewed_events(scratch / EVENTS_FILE, review.listed, stamp)
    media = run.file_name(VIDEO_FILE) if VIDEO_FILE in run.digests else None
    layers, draft = with_new_labels(run.event_counts), results.drafts[-1]
    write_eaf(scratch / ELAN_FILE, spans, layers, media=media, draft=draft, stamp=stamp)
    # A file that a person has saved stays in its place for as long as it agrees.
    edited = {path.name for path in results.edited_files}
    agreeing = {
        x for x, file in review.merged_files.items() if x in edited and {*file.spans} == spans
    }
    # So does one that was saved just now, until the next reading has merged it.
    merged = (name for name, digest in _digests(folder).items() if digest == read_as[name])
    rewrite(folder, run, {name: scratch / name for name in merged if name not in agreeing})
