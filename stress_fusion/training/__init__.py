"""The dataset format, losses, loops, metrics and export."""
