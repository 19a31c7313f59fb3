"""Which folder each recording's results get, and how they enter it without harm."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from rosbag_tools.bags.parts import bag_name, files_of, storage_files
from rosbag_tools.bags.search import DETECTIONS_FILE
from rosbag_tools.results.run import RUN_FILE, Run, read_run, runs_in
from stress_fusion.digests import digest_of_ends, digest_of_files, digest_of_text
from stress_fusion.errors import StressFusionError


def assign_folders(bags: Sequence[Path], out_dir: Path) -> list[Path]:
    """A folder for each bag: the one that it had, else the first free one with its name."""
    runs = runs_in(out_dir)
    owned = {run.bag_path: folder for folder, run in runs.items()}
    orphans = {folder: run for folder, run in runs.items() if not Path(run.bag_path).exists()}
    taken = {folder.name.casefold() for folder in runs}
    folders = []
    for bag in bags:
        folder = owned.get(str(bag.resolve())) or _adopt(bag, orphans)
        if folder is None:
            folder = _free_folder(bag, out_dir, taken)
            taken.add(folder.name.casefold())
        folders.append(folder)
    return folders


def _adopt(bag: Path, orphans: dict[Path, Run]) -> Path | None:
    """The folder of this same bag, from before it was moved."""
    for folder, run in orphans.items():
        with suppress(StressFusionError, OSError):
            if run.name == bag_name(bag) and run.inputs["bag"] == digest_of_ends(files_of(bag)[0]):
                del orphans[folder]
                return folder
    return None


def _free_folder(bag: Path, out_dir: Path, taken: set[str]) -> Path:
    name, path = bag_name(bag), bag.resolve()
    for candidate in (name, f"{name}-{path.parent.name}"):
        folder = out_dir / candidate
        if candidate.casefold() in taken or folder.is_file() or (folder / RUN_FILE).exists():
            continue
        if folder.is_dir() and any(file.name != DETECTIONS_FILE for file in storage_files(folder)):
            raise StressFusionError(
                f"The results would go into {folder}, which holds a bag. Choose another --out."
            )
        return folder
    return out_dir / f"{name}-{digest_of_text(str(path))[:8]}"


class Workspace:
    """A hidden folder beside a recording's results, in which the next ones are drafted.

    Its name is fixed, so that a rerun finds and clears whatever a killed run left.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._home = folder.with_name(f".{folder.name}.work")
        self.draft = self._home / "draft"
        self._ready = self._home / "ready"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait until no other process works on this recording, and keep them out."""
        with self._locked():
            try:
                shutil.rmtree(self.draft, ignore_errors=True)
                self._move_in()
                self.draft.mkdir()
                yield
            finally:
                shutil.rmtree(self.draft, ignore_errors=True)

    def commit(self, run: Run) -> None:
        """Make the drafted files the results."""
        files = sorted(self.draft.iterdir())
        run = replace(run, digests={file.name: digest_of_files([file]) for file in files})
        run.write(self.draft / RUN_FILE)
        for file in self.draft.iterdir():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
        self.draft.rename(self._ready if self.folder.exists() else self.folder)
        self._move_in()

    def amend(self, run: Run) -> None:
        """Replace ``run.json`` alone."""
        draft = self._home / RUN_FILE
        run.write(draft)
        draft.replace(self.folder / RUN_FILE)

    def _move_in(self) -> None:
        """Move finished files in among a person's. If this is cut short, it can be repeated."""
        if run := read_run(self._ready):
            self.folder.mkdir(exist_ok=True)
            before = read_run(self.folder)
            ours = {before.file_name(n): d for n, d in before.digests.items()} if before else {}
            places = {name: self._place_for(name, d, ours) for name, d in run.digests.items()}
            for name, place in places.items():
                if (self._ready / name).exists():
                    (self._ready / name).replace(self.folder / place)
            for name in ours.keys() - places.values():
                path = self.folder / Path(name).name
                if path.is_file() and digest_of_files([path]) == ours[name]:
                    path.unlink()
            self.amend(replace(run, renamed={n: p for n, p in places.items() if n != p}))
        shutil.rmtree(self._ready, ignore_errors=True)

    def _place_for(self, name: str, digest: str, ours: dict[str, str]) -> str:
        """``events.csv``, or if a person changed that, ``events.new.csv``, and so on."""

        def is_free(place: str) -> bool:
            path = self.folder / place
            if path.is_file():
                return digest_of_files([path]) in (digest, ours.get(place))
            return not os.path.lexists(path)

        stem, suffix = name.split(".")
        others = (f"{stem}.new{n if n > 1 else ''}.{suffix}" for n in count(1))
        return name if is_free(name) else next(filter(is_free, others))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        path = self._home / "lock"
        while True:
            self._home.mkdir(parents=True, exist_ok=True)
            try:
                lock = path.open("a")
            except FileNotFoundError:  # Its holder has just finished.
                continue
            with lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX)
                except OSError as error:  # Some cluster file systems have no locks.
                    if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                        raise
                if not os.fstat(lock.fileno()).st_nlink:
                    continue
                try:
                    yield
                finally:
                    (self._home / RUN_FILE).unlink(missing_ok=True)
                    path.unlink()
                    with suppress(OSError):
                        self._home.rmdir()
                return
