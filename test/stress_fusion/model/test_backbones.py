import json
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from command_line import run as run_command

from stress_fusion.encoders.camera import DEFAULT_DETECTOR
from stress_fusion.errors import StressFusionError
from stress_fusion.model import backbones
from stress_fusion.model.backbones import exported
from stress_fusion.papers.hdd.pixel_grid import KNOWN_GRIDS
from stress_fusion.runtime import Graph, Runtime


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRESS_FUSION_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "my weights"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(b"first")
    return folder


@pytest.fixture
def jobs(monkeypatch):
    """Stands in for the export process, for the tests of the cache around it."""
    done = []

    def run(job):
        done.append(job)
        Path(job["out"], "graph.onnx").write_bytes(b"graph")
        time.sleep(0.05)
        facts = {"graph_bytes": 5, "revision": job["source"].partition("@")[2] or "newest"}
        Path(job["out"], "facts.json").write_text(json.dumps(facts))

    monkeypatch.setattr(backbones, "_run_export", run)
    return done


def test_prepare_leaves_other_files_in_the_cache_alone(cache, jobs):
    names = ("notes.txt", "mine.lock", "mine.partial/a", "facebook--detr-resnet-50/graph.onnx")
    for name in names:
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_text("mine")
    assert "Ready" in run_command("prepare")
    assert len(jobs) == 1
    assert all((cache / name).read_text() == "mine" for name in names)


def test_many_callers_at_once_share_one_export(jobs):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(lambda _: exported("detection", "a/b").graph_path, range(4)))
    assert len(jobs) == len(paths) == 1


def test_whatever_changes_the_graph_changes_the_key(jobs, source, monkeypatch):
    exported("features", str(source), (64, 64))
    exported("features", str(source), (64, 96))
    (source / "model.safetensors").write_bytes(b"other")
    exported("features", str(source), (64, 96))
    monkeypatch.setattr(backbones, "EXPORT_VERSION", 0)
    exported("features", str(source), (64, 96))
    exported("features", "a/b", (64, 96))
    exported("features", "a/b@v2", (64, 96))
    assert len(jobs) == 6


def test_a_copied_cache_and_a_moved_folder_need_no_export(jobs, source, cache, monkeypatch):
    exported("detection", str(source))
    monkeypatch.setenv("STRESS_FUSION_CACHE", str(shutil.copytree(cache, f"{cache}-copy")))
    exported("detection", str(source.rename(source.with_name("moved"))))
    assert len(jobs) == 1


def test_our_own_backbones_are_fetched_at_their_pinned_revision(jobs, monkeypatch):
    assert {DEFAULT_DETECTOR, *KNOWN_GRIDS} == set(backbones.PINNED_REVISIONS)
    for revision in ("one", "one", "two"):
        monkeypatch.setitem(backbones.PINNED_REVISIONS, DEFAULT_DETECTOR, revision)
        assert exported("detection", DEFAULT_DETECTOR).weights == revision
    assert [job["source"] for job in jobs] == [f"{DEFAULT_DETECTOR}@{x}" for x in ("one", "two")]


def test_a_cut_off_export_is_made_again(jobs):
    exported("detection", "a/b").graph_path.write_bytes(b"gr")
    assert exported("detection", "a/b").graph_path.read_bytes() == b"graph"


def test_what_is_no_backbone_is_refused(tmp_path):
    with pytest.raises(StressFusionError, match="neither a folder nor a hub name"):
        exported("detection", str(tmp_path / "absent"))
    with pytest.raises(StressFusionError, match="safetensors"):
        exported("detection", str(tmp_path))


def test_a_cache_that_cannot_be_written_names_the_variable(cache):
    cache.write_text("a file")
    with pytest.raises(StressFusionError, match="STRESS_FUSION_CACHE"):
        exported("detection", "a/b")


def test_an_unreachable_hub_says_what_to_do_and_leaves_no_export(tmp_path, cache, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        with pytest.raises(StressFusionError, match=r"downloaded.*stress-fusion prepare") as caught:
            exported("detection", "facebook/detr-resnet-50")
    assert len(str(caught.value)) < 400
    assert not list(cache.glob("*"))


def test_an_exported_folder_gives_what_timm_gives(source):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model("test_resnet").eval()
    config = {"architecture": "test_resnet", "pretrained_cfg": model.pretrained_cfg}
    (source / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), source / "model.safetensors")

    export = exported("features", str(source), (64, 96))

    rgb = np.random.default_rng(0).integers(256, size=(1, 64, 96, 3), dtype=np.uint8)
    grid = Graph(export.graph_path, Runtime(precision="fp32")).run({"rgb": rgb})["grid"]
    pixels = (rgb / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    expected = model.forward_features(torch.tensor(pixels).float().permute(0, 3, 1, 2))
    np.testing.assert_allclose(grid, expected.detach().permute(0, 2, 3, 1), atol=1e-4)
    assert export.facts["shapes"]["grid"] == list(grid.shape[1:])
