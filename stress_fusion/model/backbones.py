"""Pretrained backbones, exported once into a cache. After that they need no network or torch."""

import fcntl
import hashlib
import json
import logging
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stress_fusion.errors import StressFusionError

EXPORT_VERSION = 1
"""Part of every key. Raise it when `networks.backbones` or the export changes what is stored."""
CACHE_VARIABLE = "STRESS_FUSION_CACHE"
GRAPH_FILE = "graph.onnx"
FACTS_FILE = "facts.json"
SOURCE_FILES = ("*.json", "*.safetensors")
"""All that is read of a pretrained model: no pickle, and no code."""
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


@dataclass(frozen=True)
class Export:
    """A backbone in the cache."""

    task: str
    source: str
    graph_path: Path
    facts: dict[str, Any]
    """What the export found out: class names, output shapes, the revision."""


def cache_folder() -> Path:
    """Where exports are kept. A copy of it serves a computer that has no network."""
    if folder := os.environ.get(CACHE_VARIABLE):
        return Path(folder).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stress_fusion"


def exported(task: str, source: str, size: tuple[int, int] | None = None) -> Export:
    """The backbone in a folder or of a hub name, exported now if this is its first use.

    The task is ``detection`` or ``features``. Without a height and width, the graph takes any.
    """
    if Path(source).expanduser().is_dir():
        source = str(Path(source).expanduser().resolve())
        name, identity = "folder", _fingerprint(Path(source))
    elif HUB_NAME.fullmatch(source):
        name, identity = re.sub(r"[^\w.-]", "--", source), source
    else:
        raise StressFusionError(
            f"The backbone '{source}' is neither a folder nor a hub name like owner/model."
        )
    key = hashlib.sha256(json.dumps([EXPORT_VERSION, task, identity, size]).encode())
    folder = cache_folder() / f"{name}-{key.hexdigest()[:16]}"
    try:
        job = {"task": task, "source": source, "size": size}
        facts = _read_facts(folder) or _export_once(folder, job)
    except OSError as error:
        raise StressFusionError(
            f"The cache {folder.parent} cannot be written: {error.strerror}. "
            f"Set {CACHE_VARIABLE} to a folder that can."
        ) from error
    return Export(task, source, folder / GRAPH_FILE, facts)


def _fingerprint(folder: Path) -> str:
    """By content, so that retrained weights are exported again and a moved folder is not."""
    if not any(folder.glob("*.safetensors")) or not (folder / "config.json").is_file():
        raise StressFusionError(
            f"{folder} is not a pretrained model: it needs config.json and .safetensors weights."
        )
    digest = hashlib.sha256()
    for path in sorted(path for pattern in SOURCE_FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _read_facts(folder: Path) -> Any:
    """None if the export is absent, or was only partly copied here."""
    try:
        facts = json.loads((folder / FACTS_FILE).read_bytes())
        whole = (folder / GRAPH_FILE).stat().st_size == facts["graph_bytes"]
    except (OSError, ValueError):
        return None
    return facts if whole else None


def _export_once(folder: Path, job: dict[str, Any]) -> Any:
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = Path(f"{folder}.partial")
    with Path(f"{folder}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if facts := _read_facts(folder):
            return facts
        logging.getLogger("stress_fusion").warning(
            "Preparing %s. This happens once, and may take a few minutes.", job["source"]
        )
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            # The child holds the lock too, in case it outlives us.
            _run_export({**job, "out": str(partial)}, lock.fileno())
            shutil.rmtree(folder, ignore_errors=True)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return _read_facts(folder)


def _run_export(job: dict[str, Any], lock_descriptor: int) -> None:
    """In another process, so that torch and its gigabyte stay out of this one."""
    result = subprocess.run(
        [sys.executable, "-m", "stress_fusion.networks.backbone_export", json.dumps(job)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        pass_fds=[lock_descriptor],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode > 0 and result.stderr.strip():
        raise StressFusionError(result.stderr.strip().splitlines()[-1])
    if result.returncode:
        raise StressFusionError(
            f"The export of {job['source']} was stopped (status {result.returncode}). "
            "It needs about 2 GB of memory."
        )
