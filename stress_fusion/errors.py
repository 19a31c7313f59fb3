"""What users are meant to read: the error that stops a run, and the notes that do not."""

import logging
from collections.abc import Callable

Notify = Callable[[str], object]
"""Takes a sentence for the user."""
log_warning: Notify = logging.getLogger("stress_fusion").warning


class StressFusionError(Exception):
    """A problem that the user can fix. The message says what is wrong and what to do."""
