"""Which of a recording's label files a person has corrected, and the events that follow."""

import hashlib
import os
from pathlib import Path

from rosbag_tools.results.events import EVENTS_FILE, EventRow, read_events
from rosbag_tools.results.run import RUN_FILE, Run
from stress_fusion.digests import digest_of_files
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import LAYERS

ELAN_FILE = "labels.eaf"
_ADDED_FILE = "labels.csv"


def corrected_file(folder: Path, run: Run) -> Path | None:
    """The label file that a person changed or added, if any."""
    drafted = {
        folder / place: run.digests.get(name)
        for name in (EVENTS_FILE, ELAN_FILE, _ADDED_FILE)
        for place in (name, run.file_name(name))
    }
    edited = [x for x, digest in drafted.items() if x.is_file() and digest_of_files([x]) != digest]
    if len(edited) > 1:
        raise StressFusionError(
            f"{' and '.join(map(str, edited))} have each been edited. Keep the one that counts, "
            f"as {EVENTS_FILE} or {ELAN_FILE}, move the rest away, and run `detect` again."
        )
    return edited[0] if edited else None


def corrected_events(folder: Path, run: Run) -> list[EventRow]:
    """The events by time. One that was left as drafted keeps its confidence and object."""
    path, rows = corrected_file(folder, run), read_events(folder / EVENTS_FILE)
    if path is None or path.name == EVENTS_FILE:
        return rows
    from rosbag_tools.labels.files import read_labels  # It loads the bag readers, which is slow.

    layers = {**dict.fromkeys(run.layers, ()), **LAYERS}
    drafted = {row.span: row for row in rows}
    spans = read_labels(path, run.duration_s, layers, allow_new=True)
    return [drafted.get(span) or EventRow(*span, confidence=1.0) for span in spans]


def events_file_suffices(folder: Path) -> bool:
    """Whether no other file can hold corrections. To be quick, it parses nothing."""
    if os.access(f"{folder}/{_ADDED_FILE}", os.F_OK):
        return False
    try:
        digest = hashlib.sha256(_read(folder, ELAN_FILE)).hexdigest()
        run = _read(folder, RUN_FILE)
    except FileNotFoundError:
        return True
    return digest.encode() in run and b".new" not in run


def _read(folder: Path, name: str) -> bytes:
    with open(f"{folder}/{name}", "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()
