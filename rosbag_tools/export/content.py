"""What is exported of one recording, whether it comes from results or from a dataset."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rosbag_tools.export.schema import BOX
from rosbag_tools.labels.reader import EventRow
from rosbag_tools.sources import Source
from stress_fusion.labels import UNKNOWN, Span
from stress_fusion.rig import Rig
from stress_fusion.scene import SceneObject

if TYPE_CHECKING:
    from rosbag_tools.bags import Bag

Row = dict[str, Any]


class Content(NamedTuple):
    """A recording's part of each table. Columns that are left out are null."""

    key: str
    start_ns: int
    duration_s: float
    annotated: Sequence[str]
    ticks: Mapping[str, Any]
    """By column."""
    events: Sequence[tuple[EventRow, str]]
    """Each with its state."""
    tracks: list[Row]
    labels: list[Row]
    source: Source | None
    """Where the recording was last seen, if it may have a front camera."""
    rig: Callable[["Bag"], Rig]
    group: str | None = None
    split: str | None = None


class Exportable(NamedTuple):
    """A recording that has not been read yet."""

    name: str
    labels: Sequence[str]
    """The ``layer.label`` columns of its ticks."""
    read: Callable[[bool], Content]
    """Takes whether its ticks are to have positions."""


def label_rows(spans: Iterable[Span], unreviewed: Iterable[Span]) -> list[Row]:
    """Rows of ``labels``, where a stretch in which one label was not reviewed is ``unknown``."""
    rows = [span._asdict() for span in spans]
    rows += [span._asdict() | {"label": UNKNOWN, "only_label": span.label} for span in unreviewed]
    return sorted(rows, key=lambda row: row["start_s"])


def track_row(time_ns: int, item: SceneObject) -> Row:
    """A row of ``tracks``, without its scores."""
    row = {"time_ns": time_ns, "track": item.track, "kind": item.kind}
    return row | {"x_m": item.x_m, "y_m": item.y_m} | dict(zip(BOX, item.box or (), strict=False))
