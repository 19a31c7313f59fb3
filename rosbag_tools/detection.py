"""`detect` on one recording."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rosbag_tools.bags import Bag, BagWriter
from rosbag_tools.bags.definitions import msg_files_in
from rosbag_tools.bags.first_look import checked_rig
from rosbag_tools.bags.parts import DETECTIONS_FILE
from rosbag_tools.bags.rigs import named_rig
from rosbag_tools.importers.opening import open_recording
from rosbag_tools.labels.drafts import Draft, digest_of_spans
from rosbag_tools.labels.segments import Segment, segments_of
from rosbag_tools.labels.truth import ELAN_FILE, EVENTS_FILE
from rosbag_tools.labels.writer import write_eaf, write_events
from rosbag_tools.report.corrections import show_corrections
from rosbag_tools.report.drive import REPORT_FILE, render_report
from rosbag_tools.report.pictures import FRONT, event_pictures, outward_front_camera
from rosbag_tools.results import Results
from rosbag_tools.results.clip_source import clip_source
from rosbag_tools.results.events import row_of
from rosbag_tools.results.health import count_events, coverage_of, known_stretches, sensor_of
from rosbag_tools.results.identity import recording_key
from rosbag_tools.results.odometer import ODOMETER_FILE, Odometer
from rosbag_tools.results.parts import take_in
from rosbag_tools.results.run import VIDEO_FILE, RunInfo, Sensor
from rosbag_tools.results.store import Slot, Store, move_bag
from rosbag_tools.results.ticks import TICKS_FILE, TickWriter, Trace
from rosbag_tools.results.topics import SceneRecorder
from rosbag_tools.sources import Source
from stress_fusion import __version__
from stress_fusion.digests import digest_of_files, digest_of_text, short_digest
from stress_fusion.encoders.registry import build_encoders
from stress_fusion.errors import StressFusionError
from stress_fusion.files import locked, write_text
from stress_fusion.inference.definitions import AROUSAL, all_layers
from stress_fusion.model import MANIFEST_FILE, Model, load_model
from stress_fusion.pipeline import Pipeline, encoders_for
from stress_fusion.rig import Rig, dump_rig
from stress_fusion.roads.cache import index_of
from stress_fusion.roads.follower import NO_POSITIONS
from stress_fusion.runtime import Runtime
from stress_fusion.scene import Event
from stress_fusion.scheduling.pooled import PooledRunner
from stress_fusion.ticks import SECOND_NS

Progress = Callable[[float, float], object]
"""Takes the seconds of the recording that are done, and its length."""


@dataclass(frozen=True)
class Job:
    """One recording, where its results go, and what to run on it."""

    slot: Slot
    model: Model
    rig_file: Path | None = None
    runtime: Runtime = field(default_factory=Runtime)
    video: bool = False
    msg_files: Sequence[Path] = ()
    map_file: Path | None = None


def detect(
    bag_path: Source | Path | str,
    out_dir: Path | str,
    *,
    rig_file: Path | str | None = None,
    model: Model | None = None,
    runtime: Runtime | None = None,
    video: bool = False,
    msg_files: Sequence[Path] = (),
    map_file: Path | str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Write a bag's results into a folder within `out_dir`, unless they are up to date."""
    bag, store = Source.of(bag_path), Store.open(Path(out_dir))
    slot = store.slot_for(bag, recording_key(bag))
    rig_file = Path(rig_file) if rig_file else None
    map_file = Path(map_file) if map_file else None
    model, runtime = model or load_model(), runtime or Runtime()
    job = Job(slot, model, rig_file, runtime, video, msg_files, map_file)
    results = run_job(job, progress)
    store.keep(results)
    return results


def run_job(job: Job, progress: Progress | None = None) -> Results:
    """Bring one recording's results up to date, with the corrections that a person made."""
    results = take_in(_run(job, progress), job.slot.of_parts)
    with suppress(StressFusionError):  # `find`, `review` and the fleet page name the file at fault.
        return replace(show_corrections(results), reused=results.reused)
    return results


def _run(job: Job, progress: Progress | None) -> Results:
    slot, notes = job.slot, list[str]()
    with open_recording(slot.source, job.msg_files) as bag:
        rig = named_rig(bag, job.rig_file, notes.append).with_map(job.map_file)
        segments = segments_of(slot.source, bag, notes.append)
        inputs = _inputs_of(job, bag, rig)
        with locked(slot.folder.with_name(slot.key)) as scratch:
            before = slot.existing()
            is_same = before and (before.run.inputs, before.run.options, before.run.segments) == (
                inputs,
                slot.source.options,
                segments,
            )
            if before and is_same and _is_whole(before, job, rig):
                return replace(move_bag(before, slot.source), reused=True)
            rig = checked_rig(bag, rig, notes.append)
            try:
                (draft := scratch / "draft").mkdir()
                run = _draft(job, bag, rig, inputs, segments, notes, draft, progress)
                return slot.commit(draft, run)
            except OSError as error:
                raise StressFusionError(
                    f"Cannot finish {slot.folder}: {error}. Mend that and run again; what is "
                    "finished is kept."
                ) from error


def model_digest(model: Model) -> str:
    """By which results name the model that made them."""
    graphs = map(model.graph_path, model.manifest.networks)
    return digest_of_files([model.folder / MANIFEST_FILE, *graphs])


def _inputs_of(job: Job, bag: Bag, rig: Rig) -> dict[str, str]:
    definitions = [signal.dbc for signal in rig.signals.values() if signal.dbc]
    definitions = [*filter(Path.is_file, definitions), *msg_files_in(job.msg_files)]
    encoders = encoders_for(rig, build_encoders(job.model.manifest.encoders))
    return {
        "bag": job.slot.key,
        "bag_times": digest_of_text(str([file.stat().st_mtime_ns for file in bag.files])),
        "rig": digest_of_text(dump_rig(rig.model_copy(update={"map": None}), comments=False)),
        "definitions": digest_of_files(definitions),
        "model": model_digest(job.model),
        "backbones": short_digest([item.weights(rig.channels) for item in encoders.values()]),
        "runtime": f"{__version__} {job.runtime.device} {job.runtime.precision}",
    } | ({"map": index_of(rig.map).stem} if rig.map else {})


def _is_whole(results: Results, job: Job, rig: Rig) -> bool:
    run = results.run
    has_images = any(sensor.channel == FRONT and sensor.count for sensor in run.sensors)
    if job.video and has_images and outward_front_camera(rig) and VIDEO_FILE not in run.digests:
        return False
    return all((results.folder / name).exists() for name in (*run.digests, *run.renamed.values()))


def _draft(
    job: Job,
    bag: Bag,
    rig: Rig,
    inputs: dict[str, str],
    segments: list[Segment],
    notes: list[str],
    draft: Path,
    progress: Progress | None,
) -> RunInfo:
    """Write every file but ``run.json``."""
    pipeline = Pipeline(
        rig, job.model, job.runtime, start_ns=bag.start_ns, notify=notes.append, runner=PooledRunner
    )
    if not pipeline.topics:
        raise StressFusionError(
            f"{bag.path} has no topic that this model reads: it has "
            f"{', '.join(sorted(rig.channels))}. `stress-fusion inspect` shows what each "
            "topic would feed."
        )
    trace, events = _stream(pipeline, job.model, bag, draft, progress)
    sensors = _sensors(pipeline, bag)
    if unread := sorted(rig.channels - {sensor.channel for sensor in sensors}):
        notes.append(f"This model does not read {', '.join(unread)}.")
    if rig.map and not np.isfinite(trace.fixes_deg).any():
        notes.append(NO_POSITIONS)
    notes += bag.notes

    pairs = [(row_of(event, bag.start_ns, bag.end_ns), event) for event in events]
    pairs = sorted((p for p in pairs if p[0].end_s > p[0].start_s), key=lambda p: p[0].span)
    rows, events = [row for row, _ in pairs], [event for _, event in pairs]
    pictures: list[bytes | None] = [None] * len(rows)
    if camera := outward_front_camera(rig):
        own_clock = any(item.channel == FRONT and item.clock_offset_s for item in sensors)
        pictures = event_pictures(bag, camera, events, own_clock=own_clock)
    if camera and job.video:
        from rosbag_tools.report.video import write_video

        write_video(draft / VIDEO_FILE, bag, camera, draft / DETECTIONS_FILE)

    odometer = Odometer.of(trace.time_s, trace.speed_mps)
    specs = all_layers(job.model.manifest, with_map=bool(rig.map))
    spans = [row.span for row in rows]
    counts = count_events(trace, Counter((row.layer, row.label) for row in rows))
    drafts = [Draft(digest_of_spans(spans), list(counts), bag.duration_s)]
    if (source := clip_source(bag)) and source.draft:
        drafts.insert(0, source.draft)
    run = RunInfo(
        name=bag.name,
        bag_path="",
        inputs=inputs,
        rig=dump_rig(rig, comments=False),
        had_rig_file=bool(job.rig_file),
        start_ns=bag.start_ns,
        duration_s=bag.duration_s,
        distance_m=odometer.distance_m,
        sensors=sensors,
        layers={
            layer: coverage_of(trace, layer, specs.get(layer), bag.duration_s)
            for layer in trace.probabilities
        },
        event_counts=counts,
        notes=sorted(set(notes)),
        drafts=drafts,
        segments=segments,
        arousal_known_s=known_stretches(trace, AROUSAL),
    ).at(job.slot.source)
    np.save(draft / ODOMETER_FILE, odometer.rows)
    write_events(draft / EVENTS_FILE, rows)
    media = VIDEO_FILE if (draft / VIDEO_FILE).exists() else None
    write_eaf(draft / ELAN_FILE, spans, trace.probabilities, media=media, draft=drafts[-1])
    write_text(draft / REPORT_FILE, render_report(run, trace, rows, pictures, rig.map))
    return run


def _stream(
    pipeline: Pipeline, model: Model, bag: Bag, draft: Path, progress: Progress | None
) -> tuple[Trace, list[Event]]:
    """Fuse and write tick by tick. Gives the ticks and the events."""
    labels = {layer: list(spec.labels) for layer, spec in model.manifest.layers.items()}
    events: list[Event] = []
    with (
        _collecting_seldom(),
        (draft / TICKS_FILE).open("w", encoding="utf-8", newline="") as stream,
        BagWriter(draft / DETECTIONS_FILE) as writer,
    ):
        ticks, recorder = TickWriter(stream, labels, bag.start_ns), SceneRecorder(writer)
        for scenes in pipeline.play(bag.messages(pipeline.topics), bag.end_ns):
            for scene in scenes:
                ticks.add(scene)
                events += scene.ended
            for scene in scenes:
                recorder.add(scene)
            if progress:
                progress((scenes[-1].time_ns - bag.start_ns) / SECOND_NS, bag.duration_s)
        _, running = pipeline.finish()
        recorder.finish(running)
    return ticks.trace(), [*events, *running]


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Messages die young and form no cycles, so looking for those every 700 objects wastes 5%."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], 50_000))
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _sensors(pipeline: Pipeline, bag: Bag) -> list[Sensor]:
    sensors = [
        sensor_of(channel, health, bag.start_ns, bag.end_ns)
        for channel, health in pipeline.inputs.health().items()
    ]
    if not any(sensor.count for sensor in sensors):
        problems = "; ".join(f"{sensor.topic} has {sensor.problem}" for sensor in sensors)
        raise StressFusionError(
            f"{bag.path} has no usable topic: {problems}. {' '.join(bag.notes)} "
            "`stress-fusion inspect` shows what it holds.".replace("  ", " ")
        )
    return sensors
