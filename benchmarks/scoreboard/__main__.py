"""Score a model on the real recordings that are present, and print the figures as Markdown."""

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

from benchmarks.scoreboard import baseline
from benchmarks.scoreboard.drives import TURNS, Source
from benchmarks.scoreboard.outcomes import Outcome, run_drive
from benchmarks.scoreboard.scores import Figures, figures, frame_scores
from benchmarks.scoreboard.sources import SOURCES
from benchmarks.scoreboard.tables import markdown
from stress_fusion.errors import StressFusionError
from stress_fusion.files import refuse_existing, write_text


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """The command's options."""
    parser = argparse.ArgumentParser("python -m benchmarks.scoreboard", description=__doc__)
    add, names = parser.add_argument, [source.name for source in SOURCES]
    folder = partial(add, type=Path, metavar="DIR")
    folder("--data", default="../shared/data", help="holds drives/ and logs/ (%(default)s)")
    folder("--elsewhere", default="../elsewhere", help="holds other repositories (%(default)s)")
    folder("--work", default="out/scoreboard", help="keeps the bags and results (%(default)s)")
    folder("--model", help="a model other than the default one")
    add("--source", action="append", choices=names, help="only this source; may be repeated")
    add("--unseen", action="store_true", help="score the held-out part in place of the seen one")
    add("--baseline", action="store_true", help="add boosted trees on SCOUT")
    add("--jobs", type=int, default=1, metavar="N", help="how many drives to run at once")
    add("--json", type=Path, metavar="FILE", help="also write the figures to this new file")
    folder("--misses", help="plot each missed and false event into this new folder")
    options = parser.parse_args(arguments)
    if options.misses and not find_spec("matplotlib"):
        parser.error("--misses needs matplotlib: pip install matplotlib")
    return options


def run_source(source: Source, options: argparse.Namespace, unseen: bool) -> list[Outcome]:
    """The outcomes of one part of a source. There are none if it is absent."""
    root, _, inside = source.folder.partition("/")
    folder = getattr(options, root) / inside
    drives = list(source.drives(folder, options.data)) if folder.is_dir() else []
    part = [drive for drive in drives if drive.unseen == unseen]
    note = f"{len(part)} of {len(drives)} drives" if drives else f"skipped, not in {folder}"
    print(f"{source.name}: {note}", file=sys.stderr)
    run = partial(run_drive, work=options.work / source.name, model_folder=options.model)
    if options.jobs <= 1:
        return list(map(run, part))
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        return list(pool.map(run, part))


def score(options: argparse.Namespace) -> dict[str, Figures]:
    """The figures of each chosen source that is present."""
    by_source = {}
    for source in (item for item in SOURCES if not options.source or item.name in options.source):
        if not (outcomes := run_source(source, options, options.unseen)):
            continue
        by_source[source.name] = figures(outcomes, source.goals)
        if options.baseline and TURNS[0] in source.goals:
            if options.unseen:
                told = baseline.predict(run_source(source, options, unseen=False), outcomes)
            else:
                told = baseline.cross_validate(outcomes)
            by_source[f"{source.name}, boosted trees"] = frame_scores(told)
        if options.misses:
            from benchmarks.scoreboard.misses import plot_misses

            for outcome in outcomes:
                plot_misses(outcome, source.goals, options.misses / source.name)
    if not by_source:
        raise StressFusionError("There is nothing to score. See docs/scoreboard.md.")
    return by_source


def to_json(by_source: Mapping[str, Figures]) -> str:
    """With null for a figure that the model cannot give."""
    plain = {
        source: {name: None if math.isnan(value) else value for name, value in values.items()}
        for source, values in by_source.items()
    }
    return json.dumps(plain, indent=2) + "\n"


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command."""
    options = parse(arguments)
    try:
        for path in filter(None, (options.json, options.misses)):
            refuse_existing(path)
        by_source = score(options)
        print(markdown(by_source))
        if options.json:
            write_text(options.json, to_json(by_source))
    except StressFusionError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
