"""Leave-one-out results, scored person by person as in the stress paper."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from stress_fusion.errors import StressFusionError
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording
from stress_fusion.training.targets import truth

LAYER, LABEL = "stress", "stressed"
SCORE_COLUMNS = ("Acc", "Pr", "Rec", "F1")
Row = tuple[str | int | float, ...]


class Table(NamedTuple):
    """One table of results. Numbers are percentages."""

    title: str
    columns: tuple[str, ...]
    rows: list[Row]


class Results(NamedTuple):
    """What a leave-one-out run found."""

    tables: list[Table]
    reconstructions: dict[str, Array]
    """By modality, held-out frames and what M1 made of them: ``(2, frames, 128, 128)``."""


def stress_labels(recording: Recording) -> Array:
    """For each tick, 1 if stressed, 0 if not, and -1 where nobody said."""
    return truth(recording, LAYER, [LABEL])[:, 0]


def people_of(groups: Iterable[str]) -> list[str]:
    """The people to leave out in turn."""
    people = sorted(set(groups))
    if len(people) < 2:
        raise StressFusionError(
            "Leaving one out needs labelled recordings of two people or more. "
            "`stress-fusion dataset --group` says which recordings are one person's."
        )
    return people


def require_both_labels(labels: Array, what: str) -> None:
    """Refuse to learn from one class."""
    require(bool((labels == 0).any() and (labels == 1).any()), what)


def require(has_examples: bool, what: str) -> None:
    """Refuse to learn from nothing."""
    if not has_examples:
        raise StressFusionError(
            f"There is nothing to learn from {what}: it needs stretches labelled {LAYER}.{LABEL}, "
            "and stretches without that label, in which those sensors work."
        )


def person_scores(labels: Array, logits: Array) -> Array:
    """Accuracy; then precision, recall and F1 as means over the classes that the person has."""
    said = logits > 0
    precision, recall = np.mean(
        [
            (hits / max((said == label).sum(), 1), hits / (labels == label).sum())
            for label in np.unique(labels)
            for hits in [((said == label) & (labels == label)).sum()]
        ],
        axis=0,
    )
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    return 100 * np.array([(said == labels).mean(), precision, recall, f1])


def mean_scores(people: Sequence[tuple[Array, Array]]) -> tuple[float, ...]:
    """`SCORE_COLUMNS` over each person's labels and logits; NaN if there are none."""
    scores = [person_scores(labels, logits) for labels, logits in people if len(labels)]
    return tuple(np.mean(scores or [np.full(len(SCORE_COLUMNS), np.nan)], axis=0).tolist())
