"""Tables 2 and 3 of the HDD paper, with our model as an extra row."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rosbag_tools.report.scores import percent
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from stress_fusion.digests import short_digest
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.errors import StressFusionError
from stress_fusion.files import write_text
from stress_fusion.labels import LAYERS
from stress_fusion.model import Model, load_model
from stress_fusion.papers.hdd.pixel_grid import SMALL_BACKBONE
from stress_fusion.training.metrics import LayerScore, mean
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


class SimulatedDrive(NamedTuple):
    """One bag to write."""

    path: Path
    seed: int
    duration_s: float
    sensors: Sequence[str]


def simulate(drive: SimulatedDrive) -> None:
    """Write a bag, unless an earlier run did."""
    if not drive.path.exists():
        write_bag(simulate_drive(drive.seed, drive.duration_s), drive.path, drive.sensors)


def recipes(rows: Sequence[str], small: bool, overrides: Sequence[str]) -> dict[str, Recipe]:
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


def dataset_name(sources: Sequence[Path], split_file: Path | None) -> str:
    """A folder for these recordings alone, so that those of another run are not mixed in."""
    return f"dataset-{short_digest([str(x.resolve()) for x in sources], bool(split_file))[:8]}"


def trained(recipe: Recipe, source: Source, folder: Path, **options: Any) -> Model:
    """The model of this recipe and data: from an earlier run, or trained now."""
    key = short_digest(recipe.model_dump(), [item.info.model_dump() for item in source.recordings])
    folder = folder.with_name(f"{folder.name}-{key[:8]}")
    try:
        return load_model(folder)
    except StressFusionError:
        model = train(recipe, [source], folder, resume=True, **options)
    if model is None:
        raise StressFusionError("The tables are made by one process, not under torchrun.")
    return model


def tables(scores: Mapping[str, Mapping[str, LayerScore]]) -> Iterator[tuple[str, list[list[str]]]]:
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


def write_markdown(path: Path, about: str, found: Sequence[tuple[str, list[list[str]]]]) -> None:
    """Write the tables for a document."""
    lines = [about]
    for title, (header, *rows) in found:
        rule = ["---", *["---:"] * (len(header) - 1)]
        lines += ["", f"**{title}**", "", *(f"| {' | '.join(x)} |" for x in (header, rule, *rows))]
    write_text(path, "\n".join(lines) + "\n", overwrite=True)
