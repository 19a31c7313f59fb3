"""Scores a model on real recordings, through the code that users run: see docs/scoreboard.md."""
