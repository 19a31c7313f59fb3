"""Stress scores, person by person, each from a model that has not seen them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.sensors.samples import Array

SCORE_COLUMNS = ("Acc", "Pr", "Rec", "F1")
Row = tuple[str | int | float, ...]


class Table(NamedTuple):
    """One table of results. Two columns name each row, and the floats are percentages."""

    title: str
    columns: tuple[str, ...]
    rows: list[Row]


def each_person(groups: Iterable[str], notify: Notify) -> Iterator[str]:
    """The people to leave out in turn."""
    people = sorted(set(groups))
    if len(people) < 2:
        raise StressFusionError(
            "Leaving one out needs labelled recordings of two people or more. "
            "`stress-fusion dataset --group` says which recordings are one person's."
        )
    for number, person in enumerate(people, 1):
        notify(f"Leaving out {person} ({number} of {len(people)}).")
        yield person


def _person_scores(labels: Array, logits: Array) -> Array:
    """Accuracy; then precision, recall and F1 as means over the classes that the person has."""
    from sklearn.metrics import precision_recall_fscore_support

    labels, said = labels.astype(int), (logits > 0).astype(int)
    precision, recall, *_ = precision_recall_fscore_support(
        labels, said, labels=np.unique(labels), average="macro", zero_division=0
    )
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    return 100 * np.array([(said == labels).mean(), precision, recall, f1])


def mean_scores(people: Sequence[tuple[Array, Array]]) -> tuple[float, ...]:
    """`SCORE_COLUMNS` over each person's labels and logits; NaN if there are none."""
    scores = [_person_scores(labels, logits) for labels, logits in people if len(labels)]
    return tuple(np.mean(scores or [np.full(len(SCORE_COLUMNS), np.nan)], axis=0).tolist())
