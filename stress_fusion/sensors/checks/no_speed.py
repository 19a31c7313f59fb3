"""Telling the -1 that means "no speed" from reversing."""

from stress_fusion.rig.findings import Finding, Findings

NO_SPEED = -1.0
"""What iOS gives for a speed that it does not know."""


class NoSpeedWatch:
    """No vehicle leaps between going forward and reversing at exactly 1 m/s."""

    def __init__(self, channel: str, stated: float | None, findings: Findings) -> None:
        self._channel, self._stated, self._findings = channel, stated, findings
        self._has_leapt = False
        self._last = 0.0

    def is_mark(self, value: float) -> bool:
        """Take each value in turn, as it was sent."""
        last = self._last
        if self._stated is not None:
            return value == self._stated
        if value != NO_SPEED:
            self._last = value
            if last == NO_SPEED and value > 2:
                self._leap(f"from -1 to {value:.1f}")
            return False
        if NO_SPEED != last < 0:
            return False
        self._last = value
        if last > 0.3:
            self._leap(f"from {last:.1f} to -1")
        return self._has_leapt

    def _leap(self, words: str) -> None:
        if not self._has_leapt:
            self._has_leapt = True
            report_no_speed(self._findings, self._channel, f"its speed leaps {words}")


def report_no_speed(findings: Findings, channel: str, evidence: str) -> None:
    """Report that a channel's -1 is not reversing."""
    evidence += ", so -1 is taken to mean that there is no speed, as on iOS"
    findings.report("no speed", Finding(channel, evidence, settings={"no_speed": NO_SPEED}))
