"""Many recordings at once: running over them, searching their results and cutting clips."""
