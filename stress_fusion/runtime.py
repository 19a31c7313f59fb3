"""Running exported graphs."""

import os
import platform
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock, local
from typing import Any, NamedTuple

import numpy as np

from stress_fusion import quantisation
from stress_fusion.digests import short_digest
from stress_fusion.errors import StressFusionError
from stress_fusion.files import atomic_write
from stress_fusion.sensors.samples import Array

PROVIDERS = {
    "cpu": ["CPUExecutionProvider"],
    "cuda": ["CUDAExecutionProvider"],
    "tensorrt": ["TensorrtExecutionProvider", "CUDAExecutionProvider"],
}
PRECISIONS = ("auto", "fp32", "bf16", "int8")

_setup_lock = Lock()
"""Held while a graph is loaded, compiled, or run for the first time."""


@dataclass(frozen=True)
class Runtime:
    """Where and how the large networks run."""

    device: str = "cpu"
    """``cpu``, ``cuda`` or ``tensorrt``."""
    precision: str = "auto"
    """``fp32``, ``bf16``, ``int8``, or ``auto`` for the fastest mix that the processor has."""
    threads: int = 1
    """For one run of a graph."""
    streams: int = 1
    """How many runs of one graph may be under way at once. They share its weights."""

    def __post_init__(self) -> None:
        for name, choices in (("device", tuple(PROVIDERS)), ("precision", PRECISIONS)):
            if getattr(self, name) not in choices:
                raise StressFusionError(
                    f"There is no {name} '{getattr(self, name)}'. Use one of: {', '.join(choices)}."
                )
        if self.threads < 1:
            raise StressFusionError(f"threads is {self.threads}. Use 1 or more.")

    def check(self) -> None:
        """Refuse a device or precision that this computer lacks, before any work is done."""
        on_cpu = self.device == "cpu"
        if not on_cpu and PROVIDERS[self.device][0] not in _onnxruntime().get_available_providers():
            raise self.absent()
        if self.precision in ("auto", "fp32") or self.uses(self.precision):
            return
        reason = (
            "needs OpenVINO (pip install openvino) and an x86 processor with "
            f"{self.precision} instructions"
            if on_cpu
            else "is for the cpu"
        )
        raise StressFusionError(f"Precision {self.precision} {reason}. Use auto or fp32.")

    def limit_opencv(self) -> None:
        """Keep OpenCV to as many threads. Left alone it starts one for each core, and they spin."""
        import cv2

        cv2.setNumThreads(self.threads)

    def absent(self) -> StressFusionError:
        """The error for a device that cannot be used."""
        return StressFusionError(
            f"Device {self.device} was asked for, but ONNX Runtime cannot start its "
            f"{PROVIDERS[self.device][0]}. Install 'onnxruntime-gpu[cuda,cudnn]' in place of "
            "onnxruntime; on a Jetson, NVIDIA's build for your JetPack, as PyPI's does not run "
            "there. Or use device cpu."
        )

    def uses(self, precision: str) -> bool:
        """Whether it may compute in ``bf16``, or in ``int8``."""
        wanted = self.device == "cpu" and self.precision in ("auto", precision)
        return wanted and precision in reduced_precisions()


class Graph:
    """An ONNX graph, ready to run from any thread."""

    inputs: dict[str, tuple[Any, ...]]
    """The shape of each input. A size that is free is not a positive number."""

    def __init__(self, path: Path, runtime: Runtime, *, holds_in_int8: bool = False) -> None:
        """Only a graph whose outputs are known to hold in 8 bits is ever run in them."""
        runtime.check()
        int8 = holds_in_int8 and runtime.uses("int8")
        try:
            self._engine = (
                _OpenVino(path, runtime, int8)
                if int8 or runtime.uses("bf16")
                else _OnnxRuntime(path, runtime)
            )
        except (StressFusionError, ImportError):
            raise
        except Exception as error:  # Neither library has a base class for its errors.
            reason = " ".join(str(error).split())[-200:]
            raise StressFusionError(
                f"{path} cannot be loaded; copy or export it again. ({reason})"
            ) from error
        self.inputs = self._engine.inputs

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run once, and give the outputs by name."""
        return self._engine.run(inputs)


class _OnnxRuntime:
    def __init__(self, path: Path, runtime: Runtime) -> None:
        with _setup_lock:
            self._session = _session(path, path.stat().st_ctime_ns, runtime)
        self.inputs = {item.name: tuple(item.shape) for item in self._session.get_inputs()}
        self._outputs = [item.name for item in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))


class _OpenVino:
    """Compiled once for all input sizes. Each thread keeps a request, and with it its buffers."""

    def __init__(self, path: Path, runtime: Runtime, int8: bool) -> None:
        with _setup_lock:
            self._compiled = _compile(path, path.stat().st_ctime_ns, runtime, int8)
            self.inputs = {
                item.any_name: tuple(
                    size.get_length() if size.is_static else None for size in item.partial_shape
                )
                for item in self._compiled.model.inputs
            }
        self._thread = local()

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        if hasattr(self._thread, "request"):
            return self._infer(inputs)
        # The first run is locked too. In it OpenVINO's bindings set themselves up, and two threads
        # that do so at once can deadlock with the GIL, which stops the whole process.
        with _setup_lock:
            self._thread.request = self._compiled.model.create_infer_request()
            return self._infer(inputs)

    def _infer(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        outputs = self._thread.request.infer(dict(inputs))
        return {port.any_name: array for port, array in outputs.items()}


@cache
def reduced_precisions() -> frozenset[str]:
    """Which of ``bf16`` and ``int8`` OpenVINO computes in here. None is tried on Arm."""
    if find_spec("openvino") is None or platform.machine().lower() not in ("x86_64", "amd64"):
        return frozenset()
    known = _openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return frozenset(map(str.lower, known)) & {"bf16", "int8"}


def _source(path: Path) -> Path | bytes:
    """Neither library opens a file whose name is not UTF-8, so that one is read for it."""
    return path if str(path).isprintable() else path.read_bytes()


def _onnxruntime() -> Any:
    # Without this it stores a device id in the home folder and reports to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@lru_cache(maxsize=6)
def _session(path: Path, _changed_ns: int, runtime: Runtime) -> Any:
    """Cached, for the same reason as `_compile`."""
    onnxruntime = _onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = (runtime.threads - 1) * runtime.streams + 1  # with the caller
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = PROVIDERS[runtime.device]
    if runtime.device != "cpu" and hasattr(onnxruntime, "preload_dlls"):  # From version 1.21.
        onnxruntime.preload_dlls()  # Else it finds the CUDA libraries of pip only through torch.
    session = onnxruntime.InferenceSession(_source(path), options, providers=providers)
    # It carries on with the processor when a provider is installed but fails, then or later.
    if providers[0] not in session.get_providers():
        raise runtime.absent()
    session.disable_fallback()
    return session


@cache
def _openvino_core() -> Any:
    # Its model converter reports to Intel on being imported. We do not need it, and openvino
    # carries on without it.
    converter = "openvino.tools.ovc"
    modules: dict[str, Any] = sys.modules
    modules.setdefault(converter, None)
    try:
        import openvino
    finally:
        if modules[converter] is None:
            del modules[converter]
    return openvino.Core()


class _Compiled(NamedTuple):
    model: Any
    blob: Any = None
    """The mapped file that holds its weights, and must outlive it."""


@lru_cache(maxsize=4)
def _compile(path: Path, _changed_ns: int, runtime: Runtime, int8: bool) -> _Compiled:
    """Cached, so that several cameras, and one bag after another, share the work and memory.

    Compiling takes seconds, so the result is also kept beside the graph.
    """
    floats = "bf16" if runtime.uses("bf16") else "f32"
    settings = {
        "INFERENCE_PRECISION_HINT": floats,
        "INFERENCE_NUM_THREADS": runtime.threads * runtime.streams,
        "NUM_STREAMS": runtime.streams,
        "ENABLE_CPU_PINNING": False,
    }
    core, stat = _openvino_core(), path.stat()
    import openvino

    facts = (core.get_property("CPU", x) for x in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"))
    numbers = floats, int8 and quantisation.VERSION
    key = short_digest(openvino.__version__, *facts, *numbers, stat.st_size, stat.st_mtime_ns)
    stored = path.with_name(f"{path.stem}-{key}.openvino")
    with suppress(OSError, ValueError, RuntimeError):
        blob = openvino.Tensor(np.memmap(stored, np.uint8, "c"), shared_memory=True)
        return _Compiled(core.import_model(blob, "CPU", settings), blob)
    model = core.read_model(_source(path))
    if int8:
        quantisation.quantise(core, model)
    compiled = core.compile_model(model, "CPU", settings)
    if os.access(path.parent, os.W_OK):
        with suppress(OSError, StressFusionError), atomic_write(stored, overwrite=True) as draft:
            draft.write_bytes(compiled.export_model().getbuffer())
    return _Compiled(compiled)
