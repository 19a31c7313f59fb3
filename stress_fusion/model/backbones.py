"""Pretrained backbones, exported once into a cache. After that they need no network or torch."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stress_fusion.digests import digest_of_files, short_digest
from stress_fusion.errors import StressFusionError, log_warning
from stress_fusion.files import atomic_write

EXPORT_VERSION = 1
"""Part of every key. Raise it when `networks.backbones` or the export changes what is stored."""
CACHE_VARIABLE = "STRESS_FUSION_CACHE"
GRAPH_FILE = "graph.onnx"
FACTS_FILE = "facts.json"
SOURCE_FILES = ("*.json", "*.safetensors")
"""All that is read of a pretrained model: no pickle, and no code."""
PINNED_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "timm/inception_resnet_v2.tf_in1k": "836b07d7d599da247de92f148c7a07fda18afced",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": "331fb803779522b685cf942e15f914fb6741c1eb",
}
"""The commit that each of our own backbones means, unless its name ends in another ``@``."""
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


@dataclass(frozen=True)
class Export:
    """A backbone in the cache."""

    task: str
    source: str
    graph_path: Path
    facts: dict[str, Any]
    """What the export found out: class names, output shapes, the revision."""
    weights: str
    """Names its weights: the hub's commit, or a digest of the folder."""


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
    folder = cache_folder() / f"{name}-{short_digest(EXPORT_VERSION, task, identity, size)}"
    revision = PINNED_REVISIONS.get(source)
    source += f"@{revision}" if revision else ""
    try:
        job = {"task": task, "source": source, "size": size}
        facts = _read_facts(folder, revision) or _export_once(folder, revision, job)
    except OSError as error:
        raise StressFusionError(
            f"The cache {folder.parent} cannot be written: {error.strerror}. "
            f"Set {CACHE_VARIABLE} to a folder that can."
        ) from error
    weights = identity if name == "folder" else facts["revision"]
    return Export(task, source, folder / GRAPH_FILE, facts, weights)


def _fingerprint(folder: Path) -> str:
    """By content, so that retrained weights are exported again and a moved folder is not."""
    if not any(folder.glob("*.safetensors")) or not (folder / "config.json").is_file():
        raise StressFusionError(
            f"{folder} is not a pretrained model: it needs config.json and .safetensors weights."
        )
    return digest_of_files(sorted(path for name in SOURCE_FILES for path in folder.glob(name)))


def _read_facts(folder: Path, revision: str | None) -> Any:
    """None if the export is absent, of another revision, or was only partly copied here."""
    try:
        facts = json.loads((folder / FACTS_FILE).read_bytes())
        whole = (folder / GRAPH_FILE).stat().st_size == facts["graph_bytes"]
    except (OSError, ValueError):
        return None
    return facts if whole and revision in (None, facts["revision"]) else None


def _export_once(folder: Path, revision: str | None, job: dict[str, Any]) -> Any:
    with atomic_write(folder, overwrite=True) as draft:
        if not _read_facts(folder, revision):  # Another process may just have exported it.
            log_warning(
                f"Preparing {job['source']}. This happens once, and may take a few minutes."
            )
            draft.mkdir()
            _run_export({**job, "out": str(draft)})
            shutil.rmtree(folder, ignore_errors=True)
    return _read_facts(folder, None)


def _run_export(job: dict[str, Any]) -> None:
    """In another process, so that torch and its gigabyte stay out of this one."""
    result = subprocess.run(
        [sys.executable, "-m", "stress_fusion.networks.backbone_export", json.dumps(job)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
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
