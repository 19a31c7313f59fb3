"""The physiology encoder, and what the default model makes of it, on generated bodies."""

import numpy as np
import pytest
from bodies import body, encoded, measure, only

from stress_fusion.encoders.base import Feature
from stress_fusion.encoders.physiology.baseline import CUES, MEASURES, Baseline
from stress_fusion.encoders.physiology.encoder import PhysiologyEncoder
from stress_fusion.encoders.physiology.trace import Trace
from stress_fusion.inference.fusion import Fusion
from stress_fusion.model import load_model
from stress_fusion.sensors.samples import Sample

WRISTBAND = only("pulse_wave", "skin_conductance", "skin_temperature")
SETS = [
    only("heart_rate"),
    only("pulse_wave"),
    only("skin_conductance"),
    only("respiration"),
    only("heart_rate", "respiration"),
    only("heart_rate", "skin_conductance", "respiration"),
    WRISTBAND,
]


def known(rows):
    return np.isfinite(rows).any(axis=1)


def stress(rows):
    """The default model's probability at each second."""
    fusion, found = Fusion(load_model()), []
    for second, row in enumerate(rows):
        feature = Feature(4 * second, 0, row if np.isfinite(row).any() else None)
        scene = fusion.step(feature.tick, {"physiology": feature})
        found.append(scene.probabilities.get("stress", {}).get("stressed", np.nan))
    return np.array(found)


@pytest.mark.parametrize("rate_hz", [1, 4, 15.5, 700])
def test_a_trace_is_the_same_from_any_rate(rate_hz):
    trace, times_s = Trace(3, 5, gap_s=3), np.arange(int(10 * rate_hz) + 1) / rate_hz
    for part in np.array_split(times_s, 7):
        trace.add([Sample(round(t * 1e9), 2 * t) for t in part])
        cells = trace.update(round(part[-1] * 1e9))
    np.testing.assert_allclose(cells, 2 * (5 + (np.arange(15) + 0.5) / 3), atol=1e-5)
    assert trace.update(14 * 10**9) is None


def test_a_trace_does_not_bridge_a_gap():
    trace = Trace(1, 10, gap_s=3)
    for start_s in (0, 20):
        trace.add([Sample((start_s + t) * 10**9, 1.0) for t in range(5)])
        cells = trace.update((start_s + 4) * 10**9)
    assert np.isfinite(cells).tolist() == [False] * 6 + [True] * 4


@pytest.mark.parametrize(("rate_hz", "bpm"), [(25, 52), (64, 75), (256, 125)])
def test_the_heart_rate_comes_from_a_pulse_wave(rate_hz, bpm):
    rows = encoded(body(50, rates_hz={"pulse_wave": rate_hz}, resting_bpm=bpm))
    assert np.exp(measure(rows, "pulse_rate")[30:]) == pytest.approx(bpm, abs=5)


def test_the_beat_is_kept_through_movement_and_delivery_in_bursts():
    _, wave = body(70, rates_hz=only("pulse_wave"))["pulse_wave"]
    wave[40 * 64 : 46 * 64] += np.cumsum(np.random.default_rng(0).normal(0, 60, 6 * 64))
    encoder, found = PhysiologyEncoder(), []
    for second in range(70):
        burst = [Sample(second * 10**9, value) for value in wave[64 * second : 64 * second + 64]]
        found.append(encoder.encode(3 * second, {"signals.pulse_wave": burst}).values)
    assert np.exp(measure(np.array(found[30:]), "pulse_rate")) == pytest.approx(68, abs=9)


def test_measures_move_as_physiology_says():
    rows = encoded(body(200, stressed=(100, 200)))
    for name in MEASURES:
        change = np.nanmean(measure(rows, name)[150:]) - np.nanmean(measure(rows, name)[40:100])
        falls = name.endswith(("variability", "temperature"))
        assert name == "skin_drift" or (change < 0 if falls else change > 0), name
    assert np.exp(measure(rows, "breath_rate")[40:100]) == pytest.approx(0.22, abs=0.02)


def test_the_future_does_not_change_the_past():
    signals = body(90, stressed=(60, 90))
    short = {name: (rate, values[: 60 * rate]) for name, (rate, values) in signals.items()}
    np.testing.assert_array_equal(encoded(short), encoded(signals)[:60])


@pytest.mark.parametrize("rates_hz", SETS, ids="+".join)
def test_the_default_model_tells_stress_from_any_signals_after_its_warm_up(rates_hz):
    found = stress(encoded(body(330, stressed=(180, 330), rates_hz=rates_hz)))
    assert np.isnan(found[:9]).all()
    assert np.isfinite(found[30:]).all()
    assert found[30:180].max() < 0.5 < found[240:].min()


@pytest.mark.parametrize("rates_hz", [SETS[0], SETS[5], WRISTBAND], ids="+".join)
def test_a_long_calm_recording_does_not_drift(rates_hz):
    signals, random = body(1500, rates_hz=rates_hz, seed=1), np.random.default_rng(0)
    for _, values in signals.values():
        values += random.normal(0, 0.03, len(values))
    found = stress(encoded(signals))
    assert found[30:].max() < 0.5
    assert found[-400:].mean() == pytest.approx(found[100:500].mean(), abs=0.06)


def test_cues_do_not_count_time():
    baseline, steady = Baseline(), np.ones((1, len(MEASURES)))
    cues = [baseline.step(steady) for _ in range(4000)]
    np.testing.assert_allclose(cues[-1], cues[0], atol=1e-5)


@pytest.mark.parametrize(("absence_s", "remembered"), [(60, True), (400, False)])
def test_the_baseline_outlasts_a_dropout_but_not_a_change_of_driver(absence_s, remembered):
    baseline, one = Baseline(), np.ones((1, len(MEASURES)))
    for level in [1] * 600 + [np.nan] * absence_s + [1.3] * 60:
        cues = baseline.step(one * level)
    raised = cues[0, CUES.index(("heart_rate", "raised", 1))]
    assert raised > 0.8 if remembered else raised == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "off"),
    [
        ("skin_conductance", 0.0),
        ("skin_conductance", -1.0),
        ("heart_rate", 0.0),
        ("heart_rate", 255.0),
        ("heart_rate", np.nan),
        ("pulse_wave", 512.0),
        ("pulse_wave", np.inf),
        ("respiration", 30.0),
    ],
)
def test_a_sensor_off_the_skin_is_unknown_until_it_is_back(name, off):
    signals = body(150, rates_hz=only(name))
    rate, values = signals[name]
    values[60 * rate : 100 * rate] = off
    told = known(encoded(signals))
    assert told[30:60].all() and not told[69:100].any() and told[130:].all()


@pytest.mark.parametrize("name", ["pulse_wave", "respiration", "skin_temperature"])
def test_noise_or_temperature_alone_tells_nothing(name):
    assert not known(encoded({name: (32, np.random.default_rng(0).normal(30, 1, 6400))})).any()


def test_a_wristband_on_a_table_is_unknown_though_it_reports_a_heart_rate():
    signals = body(120, rates_hz=WRISTBAND | only("heart_rate"))
    signals["skin_conductance"][1][240:] = 0
    signals["pulse_wave"][1][3840:] = np.random.default_rng(0).normal(0, 30, 3840)
    told = known(encoded(signals))
    assert told[30:60].all() and not told[75:].any()


def test_the_other_signals_go_on_when_one_electrode_is_off():
    signals = body(80, rates_hz=only("skin_conductance", "heart_rate", "respiration"))
    signals["skin_conductance"][1][160:] = 0
    rows = encoded(signals)
    assert known(rows)[30:].all() and np.isnan(measure(rows, "skin_level")[45:]).all()


def test_a_wrapped_conductance_reads_as_the_true_one():
    true = 30 + body(120, (40, 120), rates_hz=only("skin_conductance"))["skin_conductance"][1]
    wrapped = np.where(true > 32.767, true - 65.536, true)
    assert wrapped.min() < 0
    rows = [encoded({"skin_conductance": (4, values)}) for values in (true, wrapped)]
    np.testing.assert_allclose(*rows, atol=1e-3)
