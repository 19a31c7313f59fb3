"""An OpenVINO graph of ReLU layers on RGB pictures, rewritten to compute in 8 bits."""

from typing import Any

import numpy as np

from stress_fusion.sensors.samples import Array

VERSION = 1
"""Part of a compiled graph's name. Raise it when this module gives another graph."""
PICTURES = 4
PICTURE_SHAPE = (320, 576, 3)
LEAVES = 4000
MIN_DENSE_INPUTS = 1024
"""Narrower dense layers cost little, and DETR places its boxes with them."""


def quantise(core: Any, model: Any) -> None:
    """Round the weights and inputs of the heavy layers, in place."""
    from openvino import opset13 as ops

    layers = [node for node in model.get_ordered_ops() if _is_heavy(node)]
    inputs = list({x.get_node().get_name(): x for x in (n.input_value(0) for n in layers)}.values())
    zero = np.float32(0)
    for output, top in zip(inputs, _greatest(core, model, inputs), strict=True):
        readers = output.get_target_inputs()  # A shortcut reads it too, so that it adds in 8 bits.
        rounded = ops.fake_quantize(output, zero, top, zero, top, 256)
        for reader in readers:
            reader.replace_source_output(rounded.output(0))
    for layer in layers:
        weights = layer.input_value(1)
        within_a_channel = (1, 2, 3) if layer.get_type_name() == "Convolution" else 0
        top = abs(weights.get_node().get_data()).max(within_a_channel, keepdims=True).clip(1e-12)
        rounded = ops.fake_quantize(weights, -top, top, -top, top, 255)
        layer.input(1).replace_source_output(rounded.output(0))


def _is_heavy(node: Any) -> bool:
    """Whether it is a convolution or a wide dense layer, whose input is never negative."""
    if node.get_type_name() not in ("Convolution", "MatMul"):
        return False
    source, weights = (x.get_node() for x in node.input_values())
    if source.get_type_name() == "MaxPool":
        source = source.input_value(0).get_node()
    if (source.get_type_name(), weights.get_type_name()) != ("Relu", "Constant"):
        return False
    return node.get_type_name() == "Convolution" or weights.shape[0] >= MIN_DENSE_INPUTS


def _greatest(core: Any, model: Any, outputs: list[Any]) -> Array:
    """The greatest value of each output on made-up pictures, so that no data has to be shipped."""
    import openvino
    from openvino import opset13 as ops

    if not outputs:
        return np.zeros(0, np.float32)
    maxima = [ops.reduce_max(ops.reshape(x, [-1], special_zero=False), 0) for x in outputs]
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    probe = core.compile_model(openvino.Model(maxima, model.get_parameters()), "CPU", settings)
    rng = np.random.default_rng(0)
    found = np.max([probe([_dead_leaves(rng)[None]]).to_tuple() for _ in range(PICTURES)], axis=0)
    # In coarse steps, which hide the last digits in which processors differ.
    return np.exp2(np.ceil(8 * np.log2(found.clip(1e-6))) / 8).astype(np.float32)


def _dead_leaves(rng: np.random.Generator) -> Array:
    """Overlapping shapes of all sizes, which have the edges and contrasts of a photograph."""
    import cv2

    picture = np.zeros(PICTURE_SHAPE, np.uint8)
    for size_px in 4 / np.sqrt(rng.uniform(1e-4, 1, LEAVES)):
        colour = np.clip(rng.uniform(0, 255) + rng.normal(0, 40, 3), 0, 255).tolist()
        place = rng.integers(PICTURE_SHAPE[1::-1])
        if rng.random() < 0.5:
            cv2.circle(picture, place.tolist(), int(size_px), colour, cv2.FILLED, cv2.LINE_AA)
        else:
            corner = place + (size_px * rng.uniform(0.2, 3, 2)).astype(int)
            cv2.rectangle(picture, place.tolist(), corner.tolist(), colour, cv2.FILLED)
    return picture
