"""What a clip says of itself: which recording it was cut from, and what its labels began as."""

import re
from contextlib import suppress
from typing import NamedTuple

from rosbag_tools.bags import Bag
from rosbag_tools.labels.drafts import Draft, digest_of_spans
from rosbag_tools.labels.truth import LABELS_FILE, read_any
from stress_fusion.errors import StressFusionError

METADATA = "stress_fusion.clip.v1"
"""The record in a clip's MCAP file, which stays with it under any name."""
_NAME_BEFORE_METADATA = re.compile(r"(.+)_\d{5,}-\d{5,}s_")
_EDITED_AFTER_S = 1


class ClipSource(NamedTuple):
    """Where a clip comes from."""

    name: str
    key: str
    """Of the recording, also for a clip of a clip; empty if only the name is known."""
    draft: Draft | None
    """What its ``labels.csv`` began as. If that was a person's work, the digest is empty."""

    def to_metadata(self) -> dict[str, str]:
        """The fields of its record."""
        name = self.name.encode(errors="replace").decode()
        return {"name": name, "key": self.key, "draft": self.draft.to_json() if self.draft else ""}


def clip_source(bag: Bag) -> ClipSource | None:
    """None unless the bag is a clip."""
    if fields := bag.metadata.get(METADATA):
        draft = Draft.from_json(fields.get("draft"))
        return ClipSource(fields.get("name", ""), fields.get("key", ""), draft)
    # A clip of release 0.1.0 has only its name, and labels that were saved along with it.
    if not (match := _NAME_BEFORE_METADATA.match(bag.files[0].name)):
        match = _NAME_BEFORE_METADATA.match(bag.name)
        return ClipSource(match[1], "", None) if match else None
    labels, draft = bag.files[0].with_name(LABELS_FILE), None
    with suppress(OSError, StressFusionError):
        if labels.stat().st_mtime < bag.files[0].stat().st_mtime + _EDITED_AFTER_S:
            draft = Draft(
                digest_of_spans(x.span for x in read_any(labels).rows), [], bag.duration_s
            )
    return ClipSource(match[1], "", draft)
