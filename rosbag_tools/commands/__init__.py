"""The options of the ``stress-fusion`` commands. Heavy imports stay inside the functions."""
