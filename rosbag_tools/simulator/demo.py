"""A simulated drive through the real pipeline, with the detections beside the truth."""

from functools import partial
from pathlib import Path

from rosbag_tools.detection import detect
from rosbag_tools.fleet.runner import core_count
from rosbag_tools.labels.reader import EventRow
from rosbag_tools.report.drive import REPORT_FILE
from rosbag_tools.report.terminal import print_table
from rosbag_tools.simulator.drive import simulate_drive
from rosbag_tools.simulator.record import write_bag
from rosbag_tools.simulator.scenarios import DEMO, DEMO_SEED
from stress_fusion.labels import Span
from stress_fusion.model import load_model
from stress_fusion.progress import plain_console, progress_bars
from stress_fusion.runtime import Runtime
from stress_fusion.training.evaluation.metrics import pair_events


def run_demo(out: Path) -> None:
    """Write the bag, unless an earlier demo did, and its results."""
    console = plain_console()
    drive, bag = simulate_drive(DEMO_SEED, scenarios=DEMO), out / "bags" / "demo"
    console.print(f"A simulated drive of {drive.duration_s:g} s: camera, LiDAR, IMU, GPS and CAN.")
    with progress_bars(console) as bar:
        if not bag.exists():
            drawing = bar.add_task("Simulating", total=drive.duration_s)
            write_bag(drive, bag, progress=partial(bar.advance, drawing))
        detecting = bar.add_task("Detecting", total=drive.duration_s)
        results = detect(
            bag,
            out,
            runtime=Runtime(threads=min(core_count(), 4)),
            progress=lambda done_s, _: bar.update(detecting, completed=done_s),
        )
    events = [event for event in results.events if event.layer != "attention"]
    layers = load_model().manifest.layers
    truth = [span for span in drive.labels if span.label in layers[span.layer].labels]
    pairs = pair_events(truth, events, _overlaps)
    pairs.sort(key=lambda pair: min(item.start_s for item in pair if item))
    print_table(console, ("Layer", "Label", "True", "Detected", "Confidence"), [*map(_row, pairs)])
    found = sum(bool(true and event) for true, event in pairs)
    console.print(f"\nFound {found} of {len(truth)}, and {len(events) - found} false.")
    console.print(f"Bag: {bag}\nReport: {results.folder / REPORT_FILE}")


def _overlaps(first: Span, second: EventRow) -> bool:
    same = (first.layer, first.label) == (second.layer, second.label)
    return same and first.start_s < second.end_s and second.start_s < first.end_s


def _row(pair: tuple[Span | None, EventRow | None]) -> tuple[str, ...]:
    event = pair[1]
    either = next(item for item in pair if item)
    times = [f"{item.start_s:4.1f} to {item.end_s:4.1f} s" if item else "-" for item in pair]
    return either.layer, either.label, *times, f"{event.confidence:.2f}" if event else ""
