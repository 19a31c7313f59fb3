"""Tables 2 and 3 of the HDD paper, with our model as an extra row."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rosbag_tools.datasets.building import build
from rosbag_tools.datasets.request import Request
from rosbag_tools.datasets.splits import Splitting
from rosbag_tools.fleet.runner import run_jobs
from rosbag_tools.report.score_tables import percent, plain_table, total_duration
from rosbag_tools.report.training_progress import training_display
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from stress_fusion.digests import short_digest
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.files import locked, write_text
from stress_fusion.labels import LAYERS
from stress_fusion.model import Model, load_model
from stress_fusion.papers.hdd.pixel_grid import SMALL_BACKBONE
from stress_fusion.progress import plain_console
from stress_fusion.training.evaluation.evaluate import of_split
from stress_fusion.training.evaluation.metrics import LayerScore, mean, score
from stress_fusion.training.evaluation.predictions import predict
from stress_fusion.training.recipe import Recipe, load_recipe
from stress_fusion.training.trainer import Source, train

ROWS = {
    "CNN pool": "hdd-cnn-pool",
    "Sensors": "hdd-sensors",
    "CNN conv": "hdd-cnn-conv",
    "CNN+Sensors": "hdd-cnn-sensors",
    "Ours": "driving",
    "Ours, fine-tuned": "fine-tune",
}
_OURS = ("Ours", "Ours, fine-tuned")
_IN_TABLE_3 = ("CNN+Sensors", *_OURS)
_TITLES = {"goal": "Table 2: goal-oriented actions", "cause": "Table 3: causes"}
_SMALL = ("training.batch=16", "training.steps=300", "training.hold_out=0")
"""A few drives hold too few events to choose a checkpoint by, so the last one is kept."""
_SMALL_LSTM = ("networks.*.settings.hidden_size=128", "training.learning_rate=0.005")
_SMALL_GRID = {"backbone": SMALL_BACKBONE, "size": [128, 224]}
_MARKDOWN = re.compile(rb".* Per-frame AP in percent on .*\.\n(\n|\*\*Table .*\*\*\n|\|.*\|\n)*")


class Simulation(NamedTuple):
    """The drives that stand in for HDD."""

    drives: int
    duration_s: float
    detector: bool
    """Whether objects are detected in the images. Otherwise they are the simulator's boxes."""


def make_tables(
    data: Sequence[Path] | Simulation,
    out: Path,
    size: str,
    rows: Sequence[str],
    overrides: Sequence[str],
    **options: Any,
) -> None:
    """Encode the data, train each row, and print and write the tables.

    `options` are fields of the dataset's `Request`. A rerun reuses whatever is finished.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ:
        raise StressFusionError("The tables are made by one process, not under torchrun.")
    recipes, path = _recipes(rows, size == "small", overrides), out / "tables.md"
    encoders = {name: spec for item in recipes.values() for name, spec in item.encoders.items()}
    splitting = Splitting(test=0.25, validation=0 if size == "small" else 0.125)
    request, console = Request(out, encoders, splitting=splitting, **options), plain_console()
    with locked(out / "models"):
        _check_tables(path)
        if isinstance(data, Simulation):
            data, about = _simulate(data, request, console.print)
        else:
            about = ", ".join(item.resolve().name for item in data)
        # A dataset for these recordings alone, so that those of another run are not mixed in.
        key = short_digest([str(item.resolve()) for item in data], bool(request.split_file))
        request = replace(request, out=out / f"dataset-{key[:8]}")
        if failures := build(data, request, console.print):
            raise StressFusionError("The tables need every recording:\n" + "\n".join(failures))
        source, scores = Source.load(request.out), {}
        test = of_split(source.recordings, "test")
        for row, recipe in recipes.items():
            console.print(f"\n{row}")
            model = _trained(recipe, source, out / "models" / ROWS[row])
            scores[row] = score(predict(model, test), events=False)
        about += (
            f"; {size} networks. Per-frame AP in percent on {len(test)} test recordings "
            f"({total_duration(test)}), after training on {len(source.split('train'))}."
        )
        _show(about, dict(_tables(scores)), path)


def _simulate(simulation: Simulation, request: Request, notify: Notify) -> tuple[list[Path], str]:
    """Write the bags that the request's encoders need. Gives them, and words on what they are."""
    count, duration_s, detector = simulation
    encoders, sensors = request.encoders, ["imu", "gps", "can"]
    sensors += ["camera"] * ("pixel_grid" in encoders or (detector and "camera" in encoders))
    sensors += ["lidar", *["detections"] * (not detector)] * ("lidar" in encoders)
    home = request.out.resolve() / f"bags-{duration_s:g}s-{'-'.join(sensors)}"
    bags = [home / f"drive-{seed:04d}" for seed in range(count)]
    write, jobs = partial(_write_drive, duration_s, sensors), list(enumerate(bags))
    for outcome in run_jobs(write, jobs, workers=request.workers, scheduler=request.scheduler):
        notify(f"{outcome.job[1].name}: {outcome.error or 'simulated'}")
    boxes = " (Ours reads the simulator's boxes in place of a detector's)"
    return bags, "Simulated drives, not HDD" + boxes * ("detections" in sensors)


def _write_drive(duration_s: float, sensors: Sequence[str], job: tuple[int, Path]) -> None:
    seed, path = job
    if not path.exists():
        write_bag(simulate_drive(seed, duration_s), path, sensors)


def _recipes(rows: Sequence[str], small: bool, overrides: Sequence[str]) -> dict[str, Recipe]:
    """The recipe of each row. Overrides of networks and encoders are for the paper's rows."""
    names = {key: row for row, recipe in ROWS.items() for key in (row.lower(), recipe)}
    if unknown := [row for row in rows if row.lower() not in names]:
        raise StressFusionError(f"There is no row '{unknown[0]}'. Rows: {', '.join(ROWS)}.")
    result = {}
    for row, name in ROWS.items():
        if rows and row not in [names[item.lower()] for item in rows]:
            continue
        settings = [*(_SMALL if small else ())]
        has_pixels = "pixel_grid" in load_recipe(name).encoders
        if small and row not in _OURS:
            settings += _SMALL_LSTM
        if small and has_pixels:
            settings.append(f"encoders.pixel_grid.settings={_SMALL_GRID}")
        applies = {"networks": row not in _OURS, "encoders": has_pixels}
        settings += [item for item in overrides if applies.get(item.partition(".")[0], True)]
        recipe = load_recipe(name, settings)
        if recipe.base:
            recipe = recipe.model_copy(update={"encoders": DRIVING_ENCODERS})
        if row not in _IN_TABLE_3:
            recipe = recipe.model_copy(update={"networks": {"goal": recipe.networks["goal"]}})
        result[row] = recipe
    return result


def _trained(recipe: Recipe, source: Source, folder: Path) -> Model:
    """The model of this recipe and data: from an earlier run, or trained now."""
    key = short_digest(recipe.model_dump(), [item.info.model_dump() for item in source.recordings])
    folder = folder.with_name(f"{folder.name}-{key[:8]}")
    try:
        return load_model(folder)
    except StressFusionError:
        with training_display() as display:
            model = train(recipe, [source], folder, resume=True, **display)
    assert model is not None
    return model


def _tables(
    scores: Mapping[str, Mapping[str, LayerScore]],
) -> Iterator[tuple[str, list[list[str]]]]:
    """Each table's title and cells. A label that the test set lacks is left out of the mAP."""
    for layer, title in _TITLES.items():
        scored = {row: layers[layer].labels for row, layers in scores.items() if layer in layers}
        if not scored:
            continue
        labels = [x for x in LAYERS[layer] if x in next(iter(scored.values()))]
        shares = {x: next(iter(scored.values()))[x].share or float("nan") for x in labels}
        aps = {row: {x: found[x].ap for x in labels} for row, found in scored.items()}
        cells = [["Models", *(x.replace("_", " ") for x in LAYERS[layer]), "mAP"]]
        for row, values in {"Random": shares, **aps}.items():
            figures = [*(values.get(x, float("nan")) for x in LAYERS[layer]), mean(values.values())]
            cells.append([row, *(percent(value, 2) for value in figures)])
        yield title, cells


def _check_tables(path: Path) -> None:
    """Refuse to replace a file that holds anything but an earlier run's tables."""
    if os.path.lexists(path) and not (path.is_file() and _MARKDOWN.fullmatch(path.read_bytes())):
        raise StressFusionError(f"{path} holds text that is not ours. Choose another --out.")


def _show(about: str, tables: Mapping[str, list[list[str]]], path: Path) -> None:
    """Print the tables, and write them as Markdown."""
    console, lines = plain_console(wrap=True), [about]
    console.width = max(console.width, 140)
    console.print(f"\n{about}\n")
    for title, (header, *rows) in tables.items():
        console.print(plain_table(title, header, rows))
        rule = ["---", *["---:"] * (len(header) - 1)]
        lines += ["", f"**{title}**", "", *(f"| {' | '.join(x)} |" for x in (header, rule, *rows))]
    _check_tables(path)
    write_text(path, "\n".join(lines) + "\n", overwrite=True)
    console.print(f"Wrote {path}", soft_wrap=True)
