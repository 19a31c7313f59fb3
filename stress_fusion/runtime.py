"""Running exported graphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from stress_fusion.sensors.samples import Array


@dataclass(frozen=True)
class Runtime:
    """Where and how the large networks run."""

    device: str = "cpu"
    """``cpu``, ``cuda`` or ``tensorrt``."""
    precision: str = "auto"
    """``fp32``, ``bf16``, or ``auto`` for the fastest that the processor has."""
    threads: int = 1


class Graph:
    """An ONNX graph, ready to run."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = runtime.threads
        self._session = onnxruntime.InferenceSession(path, options)
        self.inputs = {item.name: tuple(item.shape) for item in self._session.get_inputs()}
        self._outputs = [item.name for item in self._session.get_outputs()]

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Run once, and give the outputs by name."""
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))
