import numpy as np
import pytest
import torch
from toy_drives import FIRST_TICK, can_values, toy_recording

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.inference.observer import Observer, observation_shapes
from stress_fusion.labels import Span
from stress_fusion.model.manifest import LabelSpec, LayerSpec
from stress_fusion.training import episodes
from stress_fusion.training.batches import LabelledEpisode, Sampler, Segment, collate
from stress_fusion.training.dataset import FeatureArrays, write_recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.recipe import Training, View
from stress_fusion.training.targets import active_stretches, mirrored, training_targets

SHAPES = observation_shapes(DRIVING_ENCODERS)
INPUTS = {name: SHAPES[name] for name in ("motion", "can", "can_known", "imu_gps_known")}
CPU = torch.device("cpu")


def layer(**needs):
    return LayerSpec(labels={name: LabelSpec(needs=[[need]]) for name, need in needs.items()})


def episode_of(tmp_path, spans=(), annotated=None, speed=(5.0,) * 6, view=None):
    values = can_values(speed=speed, yaw_rate=np.multiply(speed, 0.01))
    features = {"can": FeatureArrays(DRIVING_ENCODERS["can"], values)}
    ticks = FIRST_TICK + np.arange(len(speed))
    recording = write_recording(tmp_path, "a", ticks, features, spans, annotated or {})
    return Episode(recording, DRIVING_ENCODERS, INPUTS, view)


@pytest.mark.parametrize(("delay", "every"), [(0, 1), (2, 1), (1, 5)])
def test_an_episode_and_its_batch_are_what_the_vehicle_observes(tmp_path, delay, every):
    speed = np.arange(1.0, 31.0)
    speed[10:18] = np.nan
    view = View(delay={"c*": delay}, every={"can": every})
    episode = episode_of(tmp_path, speed=speed, view=view)
    rows = {int(row["tick"]): row for row in episode.recording.features("can")}
    observer, expected = Observer(DRIVING_ENCODERS, INPUTS), []
    for tick in episode.recording.ticks.tolist():
        made, arrived = tick - delay, {}
        if made in rows and made % every == 0:
            arrived["can"] = Feature(made, int(rows[made]["stamp_ns"]), rows[made]["values"])
        expected.append(observer.step(tick, arrived).arrays)
    labelled = LabelledEpisode(episode, {"goal": layer(left_turn="can")})
    batch = collate([Segment(labelled, 0, slice(0, 30), True)], Training(ticks=40), CPU)
    for name, values in episode.observation(slice(0, 30)).items():
        np.testing.assert_array_equal(values, [item[name] for item in expected])
        np.testing.assert_array_equal(batch.observation[name][0, :30], values)
        assert not batch.observation[name][0, 30:].any()
    assert batch.counts.sum() == 30


def test_a_view_drops_encoders_and_single_fields(tmp_path):
    def present(*drop):
        return [set(names) for names, _ in episode_of(tmp_path, view=View(drop=drop)).presence()]

    turning = {"can", "can.yaw_rate", "yaw_rate", "measured_yaw_rate"}
    assert present() == [{"speed", "can.speed", *turning}]
    assert present("can.speed", "can.signal_speed") == [turning]
    assert present("ca*") == [set()]


def test_observations_are_cached_across_labels_and_idle_views(tmp_path, monkeypatch):
    episode_of(tmp_path).prepare()
    monkeypatch.setattr(episodes, "Observer", None)
    again = episode_of(tmp_path, [Span(0, 1, "goal", "merge")], view=View(drop=["lidar"]))
    assert again.observation(slice(0, 6))["motion"][0, 0] == 5


def test_only_stale_observations_are_removed_from_the_cache(tmp_path):
    episode_of(tmp_path).prepare()
    (stale,) = tmp_path.glob("recordings/a/cache/*")
    mine = stale.with_name("mine.npy")
    mine.write_text("mine")
    episode_of(tmp_path, speed=[7.0] * 6).prepare()
    assert mine.exists() and not stale.exists()


def test_what_is_not_annotated_or_cannot_be_told_shares_the_background(tmp_path):
    spans = [Span(0.333, 0.667, "goal", "left_turn"), Span(1, 1.333, "goal", "crosswalk")]
    spans.append(Span(1.667, 2, "goal", "unknown"))
    episode = episode_of(tmp_path, spans, {"goal": ["left_turn", "right_turn", "crosswalk"]})
    goal = layer(left_turn="can", right_turn="can", merge="can", crosswalk="camera")
    nothing, left = [1, 0, 0, 1, 1], [0, 1, 0, 0, 0]
    taught = training_targets(episode, {"goal": goal, "action": layer(stop="can")})
    assert taught["goal"].tolist() == [nothing, left, nothing, nothing, nothing, [-1] * 5]
    assert (taught["action"] == -1).all()
    assert training_targets(episode, {"goal": goal}, mirror=True)["goal"][1].tolist() == [
        0,
        0,
        1,
        0,
        0,
    ]


def test_attention_is_taught_label_by_label(tmp_path):
    spans = [Span(0, 1, "attention", "sign"), Span(0.4, 0.45, "attention", "vehicle")]
    episode = episode_of(tmp_path, spans, {"attention": ["sign", "vehicle"]})
    taught = training_targets(
        episode, {"attention": layer(sign="can", vehicle="can", cyclist="can")}
    )
    assert taught["attention"][1:4].tolist() == [[1, 0, -1], [1, 1, -1], [0, 0, -1]]


def test_mirrored_labels():
    labels = ["left_lane_change", "keep_right", "u_turn", "bright_light"]
    assert list(map(mirrored, labels)) == ["right_lane_change", "keep_left", *labels[2:]]


def test_a_network_starts_afresh_after_its_inputs_were_gone(tmp_path):
    episode = episode_of(tmp_path, speed=[5.0] * 3 + [np.nan] * 6 + [5.0] * 3)
    assert active_stretches(episode, {"goal": layer(merge="can")}) == [slice(0, 6), slice(9, 12)]


def labelled_episodes(tmp_path, weights):
    layers = {"goal": layer(left_turn="can", right_turn="can")}
    return [
        LabelledEpisode(
            Episode(toy_recording(tmp_path, i), DRIVING_ENCODERS, INPUTS), layers, False, x
        )
        for i, x in enumerate(weights)
    ]


def test_carried_segments_follow_each_other_to_the_end_of_a_drive(tmp_path):
    sampler = Sampler(labelled_episodes(tmp_path, [1, 1]), Training(batch=1, carry_state=True))
    segments = [sampler.at(step)[0] for step in range(1, 13)]
    restart = next(index for index, item in enumerate(segments) if index and item.fresh)
    walked = [(item.start, item.fresh) for item in segments[restart : restart + 4]]
    assert walked == [(0, True), (90, False), (180, False), (0, True)]


def test_windows_follow_the_weights_and_are_taught_only_once_warm(tmp_path):
    labelled, training = (
        labelled_episodes(tmp_path, [3, 1]),
        Training(batch=400, ticks=30, warm_up=10),
    )
    segments = Sampler(labelled, training).at(1)
    assert 270 < sum(item.source is labelled[0] for item in segments) < 330
    taught = ~collate(segments, training, CPU).labels["goal"].isnan().any(-1)
    assert taught.sum(1).tolist() == [20 if item.start else 30 for item in segments]
    assert taught[:, 10:].all()


def test_each_window_holds_some_of_the_little_that_was_reviewed(tmp_path):
    source = labelled_episodes(tmp_path, [1])[0]
    source.taught[:] = False
    source.taught[150:156], source.hindsight_ticks = True, 13
    segments = Sampler([source], Training(batch=50, ticks=30, warm_up=10)).at(1)
    assert all(source.taught[item.start + 10 : item.start + 30].any() for item in segments)
    assert max(item.start for item in segments) + 30 == 156 + 13
