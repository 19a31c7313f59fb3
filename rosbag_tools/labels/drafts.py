"""What a model drafted, described so that an untouched draft is known wherever it turns up."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from stress_fusion.digests import short_digest
from stress_fusion.labels import Span


class Draft(NamedTuple):
    """The labels that one run of a model gave for one recording."""

    digest: str
    """Of its spans, and so the same however a spreadsheet or ELAN has saved the file."""
    labels: list[str]
    """Each ``layer.label`` that the model could tell, whether it found any or not."""
    duration_s: float

    def to_json(self) -> str:
        """As it is stored in an ELAN file or a clip."""
        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str | None) -> "Draft | None":
        """None if the text is not a draft's."""
        try:
            digest, labels, duration_s = map(json.loads(text or "").__getitem__, cls._fields)
            return cls(str(digest), list(map(str, labels)), float(duration_s))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None


def digest_of_spans(spans: Iterable[Span]) -> str:
    """Names some labels, to the millisecond and in any order."""
    return short_digest(sorted((round(a * 1000), round(b * 1000), *rest) for a, b, *rest in spans))
