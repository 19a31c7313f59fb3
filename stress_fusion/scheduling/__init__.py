"""When a tick closes, and on which thread its encoders run."""
