"""A model whose rules can be read, so that tests of the results do not hang on training.

Yawing is a turn, standing is a stop, and the first object in the path is its cause.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from stress_fusion.ego_motion.token import MOTION
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.model import Model
from stress_fusion.model.manifest import Manifest
from stress_fusion.tracking.tokens import MAX_OBJECTS, OBJECT

NEEDS = {
    "goal": {"left_turn": [["yaw_rate"]], "right_turn": [["yaw_rate"]], "swerve": [["lidar"]]},
    "action": {"stop": [["speed"]]},
    "cause": {"congestion": [["camera", "speed"], ["lidar", "speed"]]},
    "attention": {"vehicle": [["camera"]]},
}


def write_rule_model(folder, turn_radps=0.15):
    """Write the model, and give it."""
    nodes, constants = [], []

    def node(kind, inputs, output, **attributes):
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))

    def constant(name, values, dtype=np.float32):
        constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def linear(source, names, output, *logits):
        weights = [[terms.get(name, 0) for terms, _ in logits] for name in names]
        node("MatMul", [source, constant(f"{output}_w", weights)], f"{output}_x")
        node("Add", [f"{output}_x", constant(f"{output}_b", [bias for _, bias in logits])], output)

    nothing, turn = ({}, 0), -40 * turn_radps
    yaws = ({"yaw_rate": 40}, turn), ({"yaw_rate": -40}, turn)
    linear("motion", MOTION, "goal", nothing, *yaws, ({}, -9))
    linear("motion", MOTION, "action", nothing, ({"speed": -2}, 4))
    linear("motion", MOTION, "cause", nothing, ({"speed": -2}, 4))
    linear("objects", OBJECT, "cause_objects", ({"first_in_path": 43}, -40))
    linear("objects", OBJECT, "ahead", ({"first_in_path": 4, "vehicle": 4}, -6))
    node("Squeeze", ["ahead", constant("last", [-1], np.int64)], "attention_objects")
    node("ReduceMax", ["attention_objects"], "attention", axes=[-1])
    node("Identity", ["state"], "next_state")

    inputs = {
        "motion": (1, 1, len(MOTION)),
        "objects": (1, 1, MAX_OBJECTS, len(OBJECT)),
        "state": (1, 1),
    }
    outputs = [*NEEDS, "cause_objects", "attention_objects", "next_state"]
    graph = helper.make_graph(
        nodes,
        "rules",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, size) for n, size in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        constants,
    )
    layers = {
        layer: {"labels": {label: {"needs": needs} for label, needs in labels.items()}}
        for layer, labels in NEEDS.items()
    }
    networks = {"rules": {"architecture": "rules", "layers": layers}}
    model = Model(folder, Manifest(encoders=DRIVING_ENCODERS, networks=networks))
    folder.mkdir(parents=True, exist_ok=True)
    model.write_manifest()
    opsets = [helper.make_opsetid("", 17)]
    exported = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    onnx.save(exported, model.graph_path("rules"))
    return model
