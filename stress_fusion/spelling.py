"""Help with names that people type."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_LISTED = 16


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near miss, or else the choices."""
    known = {choice.lower(): choice for choice in choices}
    word = word.lower()
    near = get_close_matches(word, known, 1, 0.7) or [key for key in known if word and word in key]
    if near:
        return f"Did you mean '{known[near[0]]}'?"
    listed = ", ".join(list(known.values())[:MAX_LISTED]) or "none"
    return f"The choices are: {listed}{', ...' if len(known) > MAX_LISTED else '.'}"
