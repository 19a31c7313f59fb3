"""The error that users are meant to read."""


class StressFusionError(Exception):
    """A problem that the user can fix. The message says what is wrong and what to do."""
