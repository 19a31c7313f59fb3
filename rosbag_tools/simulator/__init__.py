"""Seeded, labelled drives: a world to learn from quickly, and bags of what its sensors see."""
