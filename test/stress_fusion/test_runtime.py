import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from stress_fusion import runtime
from stress_fusion.errors import StressFusionError
from stress_fusion.runtime import Graph, Runtime

WEIGHTS = np.random.default_rng(0).normal(size=(64, 32)).astype(np.float32)


@pytest.fixture
def path(tmp_path):
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["rows", 64])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["rows", 32])],
        [numpy_helper.from_array(WEIGHTS, "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "graph.onnx")
    return tmp_path / "graph.onnx"


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 0.15)])
def test_a_graph_takes_any_free_size_and_keeps_its_earlier_results(path, precision, tolerance):
    graph = Graph(path, Runtime(precision=precision))
    rng = np.random.default_rng(1)
    inputs = [rng.normal(size=(rows, 64)).astype(np.float32) for rows in (3, 3, 5)]
    results = [graph.run({"x": x})["y"] for x in inputs]
    assert graph.inputs["x"][1] == 64
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_allclose(y, x @ WEIGHTS, atol=tolerance)


def test_a_compiled_graph_is_kept_and_made_again_if_it_is_damaged(path):
    if not Runtime().uses("bf16"):
        pytest.skip("only OpenVINO compiles")

    def run():
        runtime._compile.cache_clear()
        return Graph(path, Runtime()).run({"x": WEIGHTS.T})["y"]

    first = run()
    (stored,) = path.parent.glob("*.openvino")
    before = stored.stat()
    np.testing.assert_array_equal(run(), first)
    assert stored.stat().st_ino == before.st_ino
    os.truncate(stored, before.st_size // 2)
    np.testing.assert_array_equal(run(), first)
    remade = stored.stat()
    assert remade.st_size > before.st_size // 2
    np.testing.assert_array_equal(run(), first)
    assert stored.stat().st_ino == remade.st_ino


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_runs_at_the_same_time_give_what_each_gives_alone(path, precision):
    rng = np.random.default_rng(2)
    inputs = [{"x": rng.normal(size=(8, 64)).astype(np.float32)} for _ in range(60)]
    alone, shared = (Graph(path, Runtime(precision=precision, streams=count)) for count in (1, 3))
    with ThreadPoolExecutor(3) as pool:
        results = [item["y"] for item in pool.map(shared.run, inputs)]
    np.testing.assert_array_equal(results, [alone.run(item)["y"] for item in inputs])


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"device": "gpu"}, "cpu, cuda"), ({"precision": "half"}, "fp32"), ({"threads": 0}, "1 or")],
)
def test_wrong_settings_name_the_right_ones(settings, words):
    with pytest.raises(StressFusionError, match=words):
        Runtime(**settings)


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_an_absent_device_is_an_error(path, device):
    if runtime.PROVIDERS[device][0] in runtime._onnxruntime().get_available_providers():
        pytest.skip(f"this computer has {device}")
    with pytest.raises(StressFusionError, match="onnxruntime-gpu"):
        Graph(path, Runtime(device))


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_does_not_start_is_an_error(path, monkeypatch):
    library = runtime._onnxruntime()
    if "CUDAExecutionProvider" in library.get_available_providers():
        pytest.skip("this computer has CUDA")
    monkeypatch.setattr(library, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    preloads = []
    monkeypatch.setattr(library, "preload_dlls", lambda: preloads.append(1), raising=False)
    Graph(path, Runtime(precision="fp32"))
    assert not preloads
    with pytest.raises(StressFusionError, match=r"cannot start.*Jetson"):
        Graph(path, Runtime("cuda"))
    assert preloads


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_precision_that_is_absent_is_not_chosen_and_asking_for_it_is_an_error(
    path, monkeypatch, precision
):
    monkeypatch.setattr(runtime, "reduced_precisions", frozenset)
    result = Graph(path, Runtime(), holds_in_int8=True).run({"x": np.eye(64, dtype=np.float32)})
    np.testing.assert_array_equal(result["y"], WEIGHTS)
    with pytest.raises(StressFusionError, match="OpenVINO"):
        Graph(path, Runtime(precision=precision))


def test_only_a_graph_that_holds_in_int8_is_rounded_and_it_stays_close(tmp_path):
    if not Runtime().uses("int8"):
        pytest.skip("this computer has no int8")
    rng = np.random.default_rng(0)
    nodes = [
        helper.make_node("Cast", ["rgb"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "first"], ["edges"]),
        helper.make_node("Relu", ["edges"], ["kept"]),
        helper.make_node("Conv", ["kept", "second"], ["y"]),
    ]
    shapes = {"first": (16, 3, 3, 3), "second": (8, 16, 3, 3)}
    graph = helper.make_graph(
        nodes,
        "two layers",
        [helper.make_tensor_value_info("rgb", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(rng.normal(size=x).astype("f4"), n) for n, x in shapes.items()],
    )
    path = tmp_path / "graph.onnx"
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    picture = {"rgb": rng.integers(60, 200, (1, 24, 32, 3), np.uint8)}
    exact, unrounded, rounded = (
        Graph(path, Runtime(precision=precision), holds_in_int8=holds).run(picture)["y"]
        for precision, holds in (("fp32", True), ("int8", False), ("int8", True))
    )
    np.testing.assert_array_equal(unrounded, exact)
    assert 1e-3 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_a_cut_off_graph_is_named(path, precision):
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(StressFusionError, match=r"graph\.onnx cannot be loaded"):
        Graph(path, Runtime(precision=precision))


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_first_runs_on_several_threads_do_not_hang_a_new_process(path, precision):
    script = """
import pathlib, sys, threading, numpy
from stress_fusion.runtime import Graph, Runtime
sys.setswitchinterval(1e-6)
graphs = [Graph(pathlib.Path(sys.argv[1]), Runtime("cpu", sys.argv[2], 1, 3)) for _ in range(6)]
together = threading.Barrier(6)
def run(graph):
    together.wait()
    sys.stdout.write(f"{len(graph.run({'x': numpy.ones((8, 64), 'f4')})['y'])}")
for graph in graphs:
    threading.Thread(target=run, args=[graph]).start()
"""
    for _ in range(3):
        command = [sys.executable, "-c", script, path, precision]
        assert subprocess.check_output(command, timeout=120) == b"888888"


def test_running_loads_no_telemetry_or_torch_and_leaves_home_alone(path, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    script = """
import pathlib, sys, numpy
from stress_fusion.runtime import Graph, Runtime
for precision in ("fp32", "auto"):
    graph = Graph(pathlib.Path(sys.argv[1]), Runtime(precision=precision))
    graph.run({"x": numpy.ones((1, 64), "f4")})
    assert precision == "auto" or "openvino" not in sys.modules
assert not [name for name in sys.modules if "telemetry" in name or name == "torch"]
"""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("XDG", "ORT"))}
    subprocess.run([sys.executable, "-c", script, path], env={**env, "HOME": str(home)}, check=True)
    assert not list(home.iterdir())
