"""A small model with random weights. It remembers all it sees, so any lost message shows."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.inference.observer import observation_shapes
from stress_fusion.model import Model
from stress_fusion.model.manifest import LabelSpec, LayerSpec, Manifest, NetworkSpec

NEEDS = {"goal": "imu_gps", "action": "speed", "road": "lidar", "view": "camera"}
"""Each layer has the one label ``yes``, and is known with the one input named here."""
STATE = 16


def write_probe_model(folder, encoders=("camera", "lidar", "imu_gps", "can")):
    """Write the model. Its ``yes`` is always likely enough to be an event."""
    specs = {name: DRIVING_ENCODERS[name] for name in encoders}
    shapes = observation_shapes(specs)
    inputs = ["motion", "objects", "space", *encoders]
    rng = np.random.default_rng(0)
    nodes, weights = [], []

    def constant(name, values):
        weights.append(numpy_helper.from_array(values, name))
        return name

    def node(kind, *sources, name=None, **attributes):
        name = name or f"node_{len(nodes)}"
        nodes.append(helper.make_node(kind, sources, [name], **attributes))
        return name

    def project(source, rows, columns):
        matrix = rng.normal(0, 0.5 / np.sqrt(rows), (rows, columns)).astype(np.float32)
        return node("MatMul", source, constant(f"weight_{len(weights)}", matrix))

    terms = [project("state", STATE, STATE)]
    for name in inputs:
        squashed = node("Softsign", node("Flatten", name))
        terms.append(project(squashed, int(np.prod(shapes[name])), STATE))
    node("Tanh", node("Sum", *terms), name="next_state")
    lean = constant("lean", np.array([[[0, 4]]], np.float32))
    for layer in NEEDS:
        node("Add", project("next_state", STATE, 2), lean, name=layer)

    def tensors(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    graph = helper.make_graph(
        nodes,
        "probe",
        tensors({name: (1, 1, *shapes[name]) for name in inputs} | {"state": (1, STATE)}),
        tensors(dict.fromkeys(NEEDS, (1, 1, 2)) | {"next_state": (1, STATE)}),
        weights,
    )
    layers = {
        layer: LayerSpec(labels={"yes": LabelSpec(needs=[[need]])}) for layer, need in NEEDS.items()
    }
    networks = {"probe": NetworkSpec(architecture="probe", layers=layers)}
    model = Model(folder, Manifest(encoders=specs, networks=networks))
    folder.mkdir(exist_ok=True)
    model.write_manifest()
    opsets = [helper.make_opsetid("", 17)]
    save(helper.make_model(graph, opset_imports=opsets, ir_version=9), model.graph_path("probe"))
    return folder
