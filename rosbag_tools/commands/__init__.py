"""One module per ``stress-fusion`` command. Heavy imports stay inside the functions."""
