"""Files and folders that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stress_fusion.errors import StressFusionError


def read_text(path: Path) -> str:
    """The content of a text file that a person wrote."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise StressFusionError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise StressFusionError(f"Cannot read {path}: {error.strerror}.") from error


def write_text(path: Path, text: str, *, overwrite: bool = False) -> None:
    """Write a whole text file."""
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def atomic_file(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends well."""
    if not overwrite:
        refuse_existing(path)
    with _workspace(path) as workspace:
        draft = workspace / path.name
        yield draft
        if not overwrite:
            refuse_existing(path)
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a folder to fill, which takes the place of `path` if the block ends well.

    An empty folder may be in the way. With `overwrite` so may a full one, which is deleted: the
    caller must know that it holds nothing of the user's.
    """
    if not path.is_dir() or (not overwrite and any(path.iterdir())):
        refuse_existing(path)
    path = path.resolve()
    with _workspace(path) as workspace:
        draft = workspace / "new"
        draft.mkdir()
        yield draft
        if overwrite and path.is_dir():
            path.rename(workspace / "old")
        draft.rename(path)


def refuse_existing(path: Path) -> None:
    """Raise if something is in the way, as a command does before its long work."""
    if path.exists() or path.is_symlink():
        raise StressFusionError(f"{path} exists already. Remove it, or choose another name.")


@contextmanager
def _workspace(path: Path) -> Iterator[Path]:
    """A hidden folder beside the path, since only a move within one file system is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
