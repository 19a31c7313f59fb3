"""Scoring a model or a recipe on a dataset, and showing the result."""

from collections.abc import Collection, Sequence
from pathlib import Path

from rosbag_tools.report.console import plain_console
from rosbag_tools.report.page import duration
from rosbag_tools.report.scores import LEGEND, check_page, score_tables, write_page
from stress_fusion.errors import StressFusionError
from stress_fusion.model import load_model
from stress_fusion.ticks import TICK_S
from stress_fusion.training.dataset import Recording, load_dataset
from stress_fusion.training.evaluation import predict
from stress_fusion.training.metrics import Prediction, score
from stress_fusion.training.recipe import View, load_recipe
from stress_fusion.training.targets import annotated_labels

_MEANS = {"camera": ["camera", "camera_left", "camera_right", "pixel_grid"]}


def of_split(recordings: Sequence[Recording], split: str) -> list[Recording]:
    """The recordings of one split, or of ``all``."""
    if split not in ("test", "validation", "train", "all"):
        raise StressFusionError(f"--split is test, validation, train or all, not '{split}'.")
    chosen = [item for item in recordings if split in ("all", item.info.split)]
    if not chosen:
        raise StressFusionError(
            f"The dataset has no {split} recordings. Add some with `stress-fusion dataset BAG "
            f"--split {split}`, or score with --split all, which flatters a model trained on them."
        )
    return chosen


def _view_without(names: Sequence[str], recordings: Sequence[Recording]) -> View:
    encoders = sorted({name for item in recordings for name in item.encoders})
    for name in names:
        if not set(_MEANS.get(name, [name.partition(".")[0]])).intersection(encoders):
            raise StressFusionError(
                f"--without {name}: these recordings have features of {', '.join(encoders)} only."
            )
    return View(drop=[item for name in names for item in _MEANS.get(name, [name])])


def evaluate_model(
    dataset: Path, folder: Path | None, split: str, without: Sequence[str], page: Path | None
) -> None:
    """Score a model on one split."""
    model, recordings = load_model(folder), of_split(load_dataset(dataset), split)
    name = folder.resolve().name if folder else "default"
    page = page or _page_in(dataset, [name, split], without)
    check_page(page)
    predictions = predict(model, recordings, _view_without(without, recordings))
    notes = []
    made_with = {name for item in recordings for name in item.info.features}
    untried = [encoder for encoder in model.manifest.encoders if encoder not in made_with]
    if untried and all(item.info.source_key for item in recordings):
        notes.append(
            f"The dataset was made without the model's encoders {', '.join(untried)}. If the bags "
            "can feed them, run `stress-fusion dataset` again with this model as --model."
        )
    if folder and any(item.info.split != "test" for item in recordings):
        notes.append("If the model was trained on this dataset, it has seen some of these.")
    _show(predictions, f"Model {name}", f"{dataset.resolve().name} ({split})", without, notes, page)


def evaluate_recipe(
    dataset: Path,
    name: str,
    overrides: Sequence[str],
    folds: int,
    without: Sequence[str],
    page: Path | None,
    device: str,
) -> None:
    """Score a recipe by cross-validation over all the dataset's groups."""
    from rosbag_tools.report.training_progress import training_display
    from stress_fusion.training.cross_validation import cross_validate
    from stress_fusion.training.trainer import Source

    recipe, source = load_recipe(name, overrides), Source.load(dataset)
    page = page or _page_in(dataset, [Path(name).stem, "cross-validated"], without)
    check_page(page)
    if recipe.method:
        from rosbag_tools.report.leave_one_out import evaluate_stress

        if without:
            raise StressFusionError("A stress recipe scores each sensor alone. Drop --without.")
        subject = f"{source.name} (leaving one out)"
        evaluate_stress(recipe, source.recordings, f"Recipe {name}", subject, page)
        return
    view = _view_without(without, source.recordings)
    with training_display() as display:
        predictions = cross_validate(recipe, source, folds, view=view, device=device, **display)
    _show(predictions, f"Recipe {name}", f"{source.name} (cross-validated)", without, [], page)


def _page_in(dataset: Path, parts: Sequence[str], without: Collection[str]) -> Path:
    stem = "-".join([*parts, *(f"without-{name}" for name in without)])
    return dataset / "evaluations" / f"{stem}.html"


def _show(
    predictions: Sequence[Prediction],
    title: str,
    subject: str,
    without: Sequence[str],
    notes: list[str],
    page: Path,
) -> None:
    recordings = [item.recording for item in predictions]
    scores, annotated = score(predictions), annotated_labels(recordings)
    if not scores:
        raise StressFusionError(
            f"The model tells {', '.join(predictions[0].layers)}, but these recordings are "
            f"annotated for {', '.join(annotated) or 'nothing'}."
        )
    told = {(name, x) for p in predictions for name, spec in p.layers.items() for x in spec.labels}
    if unclaimed := [f"{n}.{x}" for n in scores for x in annotated[n] if (n, x) not in told]:
        notes.append(f"The model does not claim {', '.join(unclaimed)}, which score as Random.")
    if unscored := [name for name in annotated if name not in scores]:
        notes.append(f"The model has no layer for {', '.join(unscored)}, which is left out.")
    length = duration(sum(len(item.ticks) for item in recordings) * TICK_S)
    subject += f": {len(recordings)} recording{'s' * (len(recordings) > 1)}, {length}"
    if without:
        subject += f", without {', '.join(without)}"

    console = plain_console(wrap=True)
    console.print(f"{title} on {subject}\n")
    console.print(*score_tables(scores), LEGEND, *notes, sep="\n")
    names = [item.name for item in recordings]
    write_page(page, scores, title=title, subject=subject, notes=notes, recordings=names)
    console.print(f"Wrote {page}", soft_wrap=True)
