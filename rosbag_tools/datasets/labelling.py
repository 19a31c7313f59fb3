"""Which label file belongs to which bag, and which classes it speaks for."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rosbag_tools.labels.files import Layers, find_labels
from rosbag_tools.results.corrections import corrected_file
from rosbag_tools.results.events import EVENTS_FILE
from rosbag_tools.results.run import Run, read_run, runs_in
from rosbag_tools.tables.reader import key_of
from stress_fusion.digests import digest_of_files
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.spelling import suggest


class LabelFinder:
    """`named` are label files, one for each bag in order, or folders that `detect` wrote."""

    def __init__(self, named: Sequence[Path], bags: Sequence[Path], notify: Notify) -> None:
        self._notify = notify
        self._files: dict[Path, Path] = {}
        self._runs: dict[Path, Run] = {}
        if not all(path.is_dir() for path in named):
            if missing := next((path for path in named if not path.exists()), None):
                raise StressFusionError(f"{missing} does not exist.")
            if len(named) != len(bags) or any(path.is_dir() for path in named):
                raise StressFusionError(
                    f"There are {len(bags)} bags and {len(named)} of --labels. Give a file for "
                    "each bag, in the same order, or the folder that `detect` wrote."
                )
            self._files = dict(zip(bags, named, strict=True))
            return
        for folder in named:
            runs = {folder: run} if (run := read_run(folder)) else runs_in(folder)
            if not runs:
                raise StressFusionError(f"--labels {folder} holds no results of `detect`.")
            self._runs |= runs

    def find(self, bag: Path, digest: str) -> Path:
        """The label file of a bag."""
        if bag in self._files:
            return self._files[bag]
        if runs := {at: run for at, run in self._runs.items() if run.inputs["bag"] == digest}:
            return self._corrected(runs)
        if found := find_labels(bag):
            return found
        raise StressFusionError(
            "it has no labels. Put labels.csv or an .eaf file in its folder, or give --labels. "
            "If nothing happens in it, a labels.csv with only its header says so."
        )

    def _corrected(self, runs: Mapping[Path, Run]) -> Path:
        """Of what `detect` drafted for a bag and its copies, the file that a person corrected."""
        edited = [path for folder, run in runs.items() if (path := corrected_file(folder, run))]
        if len({digest_of_files([path]) for path in edited}) > 1:
            raise StressFusionError(
                f"{' and '.join(map(str, edited))} have each been edited, and are of the same "
                "recording. Name one with --labels."
            )
        if edited:
            return edited[0]
        draft = next(iter(runs)) / EVENTS_FILE
        self._notify(f"{draft} is as `detect` wrote it: nobody has corrected these labels.")
        return draft


def named_classes(names: Iterable[str], layers: Layers) -> dict[str, list[str]]:
    """The classes meant by ``goal`` or ``goal.left_turn``, also when joined by commas."""
    classes: dict[str, list[str]] = {}
    for name in (part.strip() for text in names for part in text.split(",") if part.strip()):
        layer, _, label = map(key_of, name.partition("."))
        if layer not in layers or (label and label not in layers[layer]):
            choices = [*layers, *(f"{key}.{item}" for key in layers for item in layers[key])]
            raise StressFusionError(
                f"--annotated {name} is neither a LAYER nor a known LAYER.LABEL. "
                f"{suggest(name, choices)} Declare a new label with --new-label."
            )
        classes.setdefault(layer, []).extend([label] if label else layers[layer])
    return joined(classes)


def joined(*parts: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """By layer, the labels of all the parts."""
    layers = sorted({layer for part in parts for layer in part})
    return {name: sorted({x for part in parts for x in part.get(name, ())}) for name in layers}
