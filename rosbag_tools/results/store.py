"""A folder of results: which subfolder each recording gets, and how files enter it unharmed."""

import os
from collections.abc import Collection, Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rosbag_tools.bags.parts import DETECTIONS_FILE, bag_name, storage_files
from rosbag_tools.labels.truth import ELAN_FILE, EVENTS_FILE
from rosbag_tools.results.identity import RecordingIndex, recording_key
from rosbag_tools.results.recording import Results, by_recording, read_results
from rosbag_tools.results.rewriting import is_ours, numbered_names
from rosbag_tools.results.run import RUN_FILE, RunInfo, read_run
from rosbag_tools.sources import Source
from stress_fusion.digests import digest_of_files, short_digest
from stress_fusion.errors import StressFusionError
from stress_fusion.files import atomic_write, locked, sync


def results_in(out_dir: Path) -> list[Results]:
    """The results directly in a folder, by name."""
    folders = sorted(out_dir.iterdir()) if out_dir.is_dir() else []
    return [Results(folder, run) for folder in folders if (run := read_run(folder))]


class Slot(NamedTuple):
    """A bag, and the folder that its results are to have unless another run takes it first."""

    source: Source
    key: str
    folder: Path
    of_parts: tuple[Path, ...] = ()
    """The other folders with results of single parts of a split bag."""

    @property
    def bag(self) -> Path:
        """The path after which the recording is named."""
        return self.source.path

    def existing(self) -> Results | None:
        """The recording's results so far."""
        for folder in dict.fromkeys((self.folder, *self.candidates())):
            if run := read_run(folder):
                stored = RecordingIndex([(run.key, run.bag_path, Results(folder, run))])
                if results := stored.get(self.key, self.source):
                    return results
        return None

    def candidates(self) -> Iterator[Path]:
        """The folders that a new recording may get, from the plainest name on."""
        name = bag_name(self.bag)
        for ending in ("", f"-{self.bag.resolve().parent.name}", f"-{short_digest(self.key)[:8]}"):
            yield self.folder.parent / f"{name}{ending}"

    def commit(self, draft: Path, run: RunInfo) -> Results:
        """Make a folder of drafted files the results. Only here is a folder's name taken."""
        run = replace(run, digests={x.name: digest_of_files([x]) for x in sorted(draft.iterdir())})
        sync(draft)
        with locked(self.folder.parent / RUN_FILE), ExitStack() as stack:
            ours: list[Path] = []
            if before := self.existing():
                stack.enter_context(locked(before.folder / RUN_FILE))  # A review may be saving.
                before = read_results(before.folder)
                names = {*map(before.run.file_name, before.run.digests), *before.run.rewritten}
                paths = (before.folder / Path(name).name for name in names)
                ours = [path for path in paths if is_ours(path, before.run)]
            folder = before.folder if before else _free(self, self.folder)
            places = {name: _place_for(folder, name, x, ours) for name, x in run.digests.items()}
            run = _with_history(run, before, places)
            run.write(draft / RUN_FILE)
            sync(draft / RUN_FILE)
            if not folder.exists():
                draft.rename(folder)
                return Results(folder, run)
            # In this order, an interruption leaves files missing, which a rerun mends. It never
            # leaves one that run.json does not know, which would pass for a person's.
            for path in ours:
                path.unlink()
            for name, place in {RUN_FILE: RUN_FILE, **places}.items():
                (draft / name).replace(folder / place)
        return Results(folder, run)


class Store:
    """Plans where the results of some bags go. It reads the folder once, and writes nothing."""

    def __init__(self, out_dir: Path) -> None:
        if out_dir.exists() and not out_dir.is_dir():
            raise StressFusionError(f"{out_dir} is a file. Give --out a folder.")
        self._out_dir = out_dir
        self._names = _names_in(out_dir)
        results = results_in(out_dir)
        self._taken = {item.folder.name.casefold() for item in results}
        self._folders = RecordingIndex(
            (item.run.key, item.run.bag_path, group[0].folder)
            for group in by_recording(results)
            for item in group
        )

    def slot_for(self, bag: Source | Path, key: str) -> Slot:
        """The folder that a recording has, or else the first free one with the bag's name."""
        source = Source.of(bag)
        slot = Slot(source, key, self._out_dir / bag_name(source.path))
        folder = self._folders.get(key, bag) or _free(slot, slot.folder, self._taken)
        self._taken.add(folder.name.casefold())
        parts = source.by_part() if source.later_parts and self._names else []
        found = (self._folders.get(recording_key(part), part) for part in parts)
        of_parts = dict.fromkeys(item for item in found if item and item != folder)
        return slot._replace(folder=folder, of_parts=tuple(of_parts))

    @classmethod
    def open(cls, out_dir: Path) -> "Store":
        """The one that was last kept, unless the folder has changed since then."""
        return _kept.pop(_state_of(out_dir, _names_in(out_dir)), None) or cls(out_dir)

    def keep(self, results: Results) -> None:
        """Enter new results, so that a loop over many bags need not read the folder for each."""
        self._folders.add(results.run.key, results.run.bag_path, results.folder)
        self._names |= {results.folder.name}
        _kept.clear()
        _kept[_state_of(self._out_dir, self._names)] = self


_kept: dict[Hashable, Store] = {}


def _names_in(folder: Path) -> frozenset[str]:
    return frozenset(os.listdir(folder) if folder.is_dir() else ())  # noqa: PTH208


def _state_of(folder: Path, names: frozenset[str]) -> Hashable:
    return folder, folder.absolute(), folder.exists() and folder.stat().st_mtime_ns, names


def move_bag(results: Results, source: Source) -> Results:
    """Note where the recording is, if that has changed."""
    run = results.run.at(source)
    if run == results.run:
        return results
    with atomic_write(results.folder / RUN_FILE, overwrite=True) as draft:
        run = read_results(results.folder).run.at(source)
        run.write(draft)
    return replace(results, run=run)


def _free(slot: Slot, wanted: Path, taken: Collection[str] = ()) -> Path:
    for folder in (wanted, *slot.candidates()):
        if folder.name.casefold() in taken or folder.is_file() or (folder / RUN_FILE).exists():
            continue
        if folder.is_dir() and any(file.name != DETECTIONS_FILE for file in storage_files(folder)):
            raise StressFusionError(
                f"The results would go into {folder}, which holds a bag. Choose another --out."
            )
        return folder
    raise StressFusionError(f"{folder / RUN_FILE} is damaged. Move that folder away.")


def _place_for(folder: Path, name: str, digest: str, ours: list[Path]) -> str:
    """``events.csv``, or if a person changed that, ``events.new.csv``, and so on."""

    def is_free(place: str) -> bool:
        path = folder / place
        if path.is_file():
            return path in ours or digest_of_files([path]) == digest
        return not os.path.lexists(path)

    return name if is_free(name) else next(filter(is_free, numbered_names(name, "new")))


def _with_history(run: RunInfo, before: Results | None, places: dict[str, str]) -> RunInfo:
    """The run with the earlier drafts, so that a kept file is still compared with its own."""
    earlier = before.drafts if before else []
    began_as = {name: earlier[x] for name, x in before.drafted_files.items()} if before else {}
    began_as |= {places[name]: run.drafts[-1] for name in (EVENTS_FILE, ELAN_FILE)}
    drafts = [draft for draft in earlier if draft not in run.drafts] + run.drafts
    return replace(
        run,
        renamed={name: place for name, place in places.items() if name != place},
        drafts=drafts,
        drafted_files={name: drafts.index(draft) for name, draft in sorted(began_as.items())},
    )
