"""`detect` on many recordings, as seen from the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.progress import TimeElapsedColumn

from rosbag_tools.detection import Job, run_job
from rosbag_tools.fleet.runner import core_count, run_jobs
from rosbag_tools.importers.search import find_recordings
from rosbag_tools.report.fleet import write_fleet_page
from rosbag_tools.report.terminal import print_line, print_summary
from rosbag_tools.results.identity import recording_key
from rosbag_tools.results.parts import PARTS_FOLDER
from rosbag_tools.results.store import Store
from rosbag_tools.sources import LogOptions, Source
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.model import load_model
from stress_fusion.progress import plain_console, progress_bars
from stress_fusion.roads.cache import checked_map
from stress_fusion.runtime import Runtime

MAX_THREADS = 8
"""A backbone gains little from more on one frame."""


def gather_bags(
    paths: Sequence[Path], notify: Notify, options: LogOptions | None = None
) -> tuple[dict[str, Source], list[str]]:
    """By key, the recordings that these paths are or hold; and what is wrong with the rest."""
    bags: dict[str, Source] = {}
    problems: list[Exception] = []
    for source in find_recordings(paths, options, problems.append):
        try:
            first = bags.setdefault(recording_key(source), source)
        except (StressFusionError, OSError) as error:
            problems.append(error)
            continue
        if first is not source:
            notify(f"{source.path} is a copy of {first.path}, and is left out.")
    return bags, list(map(str, problems))


def plan_jobs(
    bags: Mapping[str, Source],
    out_dir: Path,
    rig_file: Path | None,
    model_folder: Path | None,
    runtime: Runtime,
    *,
    video: bool = False,
    msg_files: Sequence[Path] = (),
    map_file: Path | None = None,
) -> list[Job]:
    """A job for each bag. What would fail every one of them fails here, once."""
    model = load_model(model_folder and model_folder.absolute())
    map_file = checked_map(rig_file, map_file)
    store, rig_file = Store(out_dir.absolute()), rig_file and rig_file.absolute()
    definitions = [path.absolute() for path in msg_files]
    return [
        Job(
            store.slot_for(bag.absolute(), key),
            model,
            rig_file,
            runtime,
            video,
            definitions,
            map_file,
        )
        for key, bag in bags.items()
    ]


def run_batch(
    jobs: Sequence[Job],
    out_dir: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    problems: Sequence[str] = (),
) -> list[str]:
    """Run the jobs with a progress bar, and write the fleet page. Gives what went wrong.

    `problems` are those of the recordings that got no job.
    """
    console = plain_console()
    bar = progress_bars(console, TimeElapsedColumn())
    task = bar.add_task("Detecting", total=len(jobs))
    alone = len(jobs) == 1
    function = partial(run_job)
    if not scheduler:
        threads = 1 if workers else min(max(1, core_count() // len(jobs)), MAX_THREADS)
        jobs = [replace(job, runtime=replace(job.runtime, threads=threads)) for job in jobs]
    if alone and not scheduler:
        function = partial(
            run_job, progress=lambda done, total: bar.update(task, completed=done, total=total)
        )
    failures: dict[Path, str] = {}
    with bar:
        for outcome in run_jobs(function, jobs, workers=workers, scheduler=scheduler):
            job, results = outcome.job, outcome.value
            bar.advance(task)
            if results is None:
                bag, error = job.slot.bag, str(outcome.error)
                failures[bag] = error if str(bag) in error else f"{bag}: {error}"
            else:
                show = print_summary if alone else print_line
                show(console, replace(results, folder=out_dir / results.folder.name), job.video)
                if names := ", ".join(folder.name for folder in job.slot.of_parts):
                    kept = out_dir / results.folder.name / PARTS_FOLDER
                    console.print(f"It now has the corrections of {names}, which moved to {kept}.")
    errors = [failures[bag] for bag in sorted(failures)]
    try:
        outcomes = {job.slot.bag: failures.get(job.slot.bag, "") for job in jobs}
        if page := write_fleet_page(out_dir, outcomes, problems):
            console.print(f"Fleet page: {page}")
    except (OSError, StressFusionError) as error:
        errors.append(f"The fleet page was not written: {error}")
    if failures and not alone:
        errors.insert(0, f"{len(failures)} of {len(jobs)} recordings failed.")
    return [*errors, *problems]
