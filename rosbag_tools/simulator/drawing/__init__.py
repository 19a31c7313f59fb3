"""Camera frames, drawn from flat polygons."""
