"""Running the benchmark's sections, in a temporary folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from rosbag_tools.bench import Settings
from rosbag_tools.fleet.batch import MAX_THREADS
from rosbag_tools.fleet.runner import core_count
from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.runtime import Runtime

SECTIONS = {
    "eager": "offline:against_eager",
    "paper": "offline:paper_against_eager",
    "long": "offline:long_recording",
    "workers": "offline:two_workers",
    "start": "commands:start",
    "bags": "commands:on_bags",
    "tables": "commands:on_tables",
    "videos": "commands:on_videos",
    "find": "search:search",
    "review": "review:review",
    "live": "live:live",
    "cameras": "live:three_cameras",
}


def run_sections(
    names: Sequence[str],
    model: Path | None,
    device: str,
    precision: str,
    threads: int | None,
    **sizes: Any,
) -> Iterator[str]:
    """The lines that the named sections report. `sizes` are further fields of `Settings`."""
    if unknown := [name for name in names if name not in SECTIONS]:
        raise StressFusionError(f"There is no section '{unknown[0]}'. Use: {', '.join(SECTIONS)}.")
    runtime = Runtime(device, precision, threads or min(core_count(), MAX_THREADS))
    runtime.check()
    numbers = " and ".join(filter(runtime.uses, ("int8", "bf16"))) or "fp32"
    yield (
        f"{core_count()} cores; backbones on {device} in {numbers}"
        f"; threads: {runtime.threads} offline and {threads or 1} in the nodes."
    )
    with TemporaryDirectory(prefix="stress-fusion-bench-") as folder:
        sizes["node_threads"] = threads or 1
        settings = Settings(Path(folder), load_model(model), runtime, **sizes)
        offline = (name for name, target in SECTIONS.items() if not target.startswith("live:"))
        for name in dict.fromkeys(names or offline):
            yield from map(str, resolve_name(f"rosbag_tools.bench.{SECTIONS[name]}")(settings))
