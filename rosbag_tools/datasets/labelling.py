"""Which labels each bag of a `dataset` command has, and which classes they speak for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rosbag_tools.bags import Bag
from rosbag_tools.labels.drafts import Draft
from rosbag_tools.labels.reader import OVERHANG_S, Layers, read_label_file
from rosbag_tools.labels.truth import ELAN_FILE, EVENTS_FILE, FilesWithBags, Labels, choose, judge
from rosbag_tools.results import Results
from rosbag_tools.results.clip_source import clip_source
from rosbag_tools.results.identity import RecordingIndex
from rosbag_tools.results.recording import by_recording
from rosbag_tools.results.review_file import REVIEW_FILE
from rosbag_tools.results.run import RunInfo, read_run
from rosbag_tools.results.store import results_in
from rosbag_tools.sources import Source
from rosbag_tools.tables.reader import key_of
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import UNKNOWN
from stress_fusion.spelling import suggest
from stress_fusion.ticks import SECOND_NS


class LabelFinder:
    """`named` are label files, one for each bag in order, or folders that `detect` wrote."""

    def __init__(self, named: Sequence[Path], bags: Sequence[Path], layers: Layers) -> None:
        self._layers, self._with_bags = layers, FilesWithBags()
        self._named: dict[Path, Path] = {}
        results: list[Results] = []
        if all(path.is_dir() for path in named):
            for folder in named:
                if not (found := _results_at(folder) or results_in(folder)):
                    raise StressFusionError(f"--labels {folder} holds no results of `detect`.")
                results += found
        elif missing := next((path for path in named if not path.exists()), None):
            raise StressFusionError(f"{missing} does not exist.")
        elif len(named) != len(bags) or any(path.is_dir() for path in named):
            raise StressFusionError(
                f"There are {len(bags)} bags and {len(named)} of --labels. Give a file for "
                "each bag, in the same order, or the folder that `detect` wrote."
            )
        else:
            self._named = dict(zip(bags, named, strict=True))
        around = [item for file in self._named.values() for item in _results_at(file.parent)]
        self._runs = {item.run.bag_path: item.run for item in results + around}
        self._results = RecordingIndex(
            (item.run.key, item.run.bag_path, copies)
            for copies in by_recording(results)
            for item in copies
        )

    def as_detected(self, sources: Sequence[Source]) -> list[Source]:
        """The recordings, with the options and further logs that `detect` was given for them."""
        found = []
        for source in (item for whole in sources for item in self._apart_if_detected_so(whole)):
            if run := self._runs.get(str(source.path.resolve())):
                others = max(source.others, run.source.others, key=len)
                source = replace(source, others=others, options=run.options)
            found.append(source)
        taken = {path.resolve() for source in found for path in source.others}
        return [source for source in found if source.path.resolve() not in taken]

    def _apart_if_detected_so(self, source: Source) -> list[Source]:
        is_apart = any(str(part.resolve()) in self._runs for part in source.later_parts)
        return source.by_part() if is_apart else [source]

    def run_on(self, source: Source, key: str) -> RunInfo | None:
        """The run of `detect` on a recording, if the labels come with one."""
        copies = self._results.get(key, source)
        return copies[0].run if copies else self._runs.get(str(source.path.resolve()))

    def find(
        self, source: Source, bag: Bag, key: str, redraft: Callable[[Labels], list[Draft]]
    ) -> Labels:
        """A bag's labels, which may be a draft. `redraft` is for one that has left its results."""
        named = self._named.get(path := source.path)
        copies = _results_at(named.parent) if named else self._results.get(key, source) or []
        if named and copies and not _fits(copies[0].run, bag, key):
            raise StressFusionError(
                f"{named} is among the results of another recording. Give --labels the folder "
                "that `detect` wrote, and each bag gets its own."
            )
        drafts = [draft for results in copies for draft in results.drafts]
        clip_draft = (clip := clip_source(bag)) and clip.draft
        drafted = [name for draft in (*drafts, clip_draft) if draft for name in draft.labels]
        layers = joined(self._layers, by_layer(drafted))
        layers = {layer: [*labels, UNKNOWN] for layer, labels in layers.items()}
        read = partial(read_label_file, duration_s=bag.duration_s, layers=layers)

        def outside_results(file: Path | None) -> Labels | None:
            if file is None:
                return None
            labels = judge(file, drafts, None, read)
            if labels.is_unchecked:
                return judge(file, redraft(labels), None, read)
            return judge(file, [], clip_draft, read) if clip_draft and not labels.draft else labels

        if named and not (copies and copies[0].has_review and _is_of_review(named)):
            labels = copies[0].judge(named, read) if copies else outside_results(named)
        else:
            edited = [x for results in copies for x in results.edited(read, self._with_bags)]
            labels = choose(edited, lambda: outside_results(self._with_bags.find(path)))
        if labels is None and not copies:
            raise StressFusionError(
                "it has no labels. Put labels.csv or an .eaf file in its folder, or give --labels. "
                "If nothing happens in it, a labels.csv with only its header says so."
            )
        return labels or copies[0].drafted(read)


def _is_of_review(path: Path) -> bool:
    """Whether a file in reviewed results stands for that review."""
    return path.name in (EVENTS_FILE, ELAN_FILE, REVIEW_FILE)


def _fits(run: RunInfo, bag: Bag, key: str) -> bool:
    """Whether a run was on this recording, or on a copy of it in another format."""
    shifts_s = (run.start_ns - bag.start_ns) / SECOND_NS, run.duration_s - bag.duration_s
    is_same = RecordingIndex([(run.key, run.bag_path, True)]).get(key, bag.path)
    return is_same or max(map(abs, shifts_s)) <= OVERHANG_S


def _results_at(folder: Path) -> list[Results]:
    return [Results(folder, run)] if (run := read_run(folder)) else []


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


def by_layer(names: Iterable[str]) -> dict[str, list[str]]:
    """Names of the form ``layer.label``, by their layer."""
    return joined(*({layer: [label]} for layer, _, label in (x.partition(".") for x in set(names))))


def joined(*parts: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """By layer, the labels of all the parts."""
    layers = sorted({layer for part in parts for layer in part})
    return {name: sorted({x for part in parts for x in part.get(name, ())}) for name in layers}
