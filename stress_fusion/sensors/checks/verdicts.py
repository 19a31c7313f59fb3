"""From the ratios between pairs of sources to which of them are wrong."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

Ratios = Mapping[tuple[str, str], float]
"""For pairs of sources, the first over the second."""


class Verdict(NamedTuple):
    """What is wrong with a source."""

    gain: float
    """Its values over the true ones."""
    witness: str
    """A source that it was measured against."""
    tied: bool = False
    """Whether the witness could as well be the one that is wrong."""


def judge(
    ratios: Ratios, unit_known: Collection[str], sign_known: Collection[str]
) -> dict[str, Verdict]:
    """The sources that are wrong. Those whose unit or sign is known come most trusted first.

    Otherwise the smallest values are in SI units, and most sources have the right sign.
    """
    verdicts: dict[str, Verdict] = {}
    remaining = list(dict.fromkeys(name for pair in ratios for name in pair))
    while remaining:
        root = next((name for name in sign_known if name in remaining), remaining[0])
        gains = _relative_to(root, ratios)
        remaining = [name for name in remaining if name not in gains]
        smallest = min(gains, key=lambda name: abs(gains[name]))
        in_si = next((name for name in unit_known if name in gains), smallest)
        votes = 1 if root in sign_known else sum(math.copysign(1, x) for x in gains.values())
        scale = math.copysign(gains[in_si], votes)
        for name, gain in gains.items():
            gain = 1.0 if math.isclose(gain, scale) else gain / scale
            opposed = [other for other in gains if gains[other] * gains[name] < 0]
            if not votes:
                verdicts[name] = Verdict(-abs(gain), opposed[0], tied=True)
            elif gain != 1:
                verdicts[name] = Verdict(gain, opposed[0] if gain < 0 else in_si)
    return verdicts


def _relative_to(root: str, ratios: Ratios) -> dict[str, float]:
    """The gain of each source that pairs lead to from the root."""
    gains, queue = {root: 1.0}, [root]
    for known in queue:
        for (first, second), ratio in ratios.items():
            other = {first: second, second: first}.get(known)
            if other and other not in gains:
                gains[other] = gains[known] * (ratio if other == first else 1 / ratio)
                queue.append(other)
    return gains
