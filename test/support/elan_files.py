"""ELAN files, written by pympi."""

from pympi import Eaf


def write_tiers(path, tiers, origin_ms=None):
    """`tiers` gives each tier's start and end in milliseconds, and text."""
    document = Eaf()
    if origin_ms is not None:
        document.add_linked_file("drive.mp4", mimetype="video/mp4", time_origin=origin_ms)
    for name, annotations in tiers.items():
        document.add_tier(name)
        for annotation in annotations:
            document.add_annotation(name, *annotation)
    path.parent.mkdir(parents=True, exist_ok=True)
    document.to_file(str(path))
    return path
