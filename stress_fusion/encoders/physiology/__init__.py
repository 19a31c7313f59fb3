"""Cues of arousal from heart, skin and breathing."""
