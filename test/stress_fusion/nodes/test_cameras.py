"""Live cameras on the system's clock, where those at the sides skip frames."""

import time
from bisect import bisect_right

import pytest
from ros_camera import noisy_image, with_stand_in_detector
from ros_vehicle import Vehicle
from rule_model import write_rule_model
from sensor_msgs.msg import Image

from stress_fusion.nodes.features import FEATURE_QOS, from_image
from stress_fusion.ticks import SECOND_NS, tick_time_ns

ENCODERS = {"front": "camera", "left": "camera_left", "right": "camera_right"}


@pytest.mark.parametrize(
    ("right", "ahead_s", "latency_s"),
    [("qos: {depth: 10}", 0, 0), ("time_offset_s: 0.25", 0.25, 0.2)],
    ids=["a depth of its own, and no latency", "stamps that run ahead"],
)
def test_each_tick_has_its_newest_frame_though_a_side_camera_skips_most(
    graph, right, ahead_s, latency_s
):
    model = write_rule_model(graph.folder / "model").folder
    cameras = f"front: /front, left: /left, right: {{topic: /right, {right}}}"
    rig = graph.write("rig.yaml", f"latency_s: {latency_s}\ncameras: {{{cameras}}}")
    features = {
        camera: graph.collect(Image, f"/stress_fusion/features/{name}", FEATURE_QOS)
        for camera, name in ENCODERS.items()
    }
    script = with_stand_in_detector(graph, 0, "encoder:EncoderNode", "camera_encoder")
    graph.start(script, model=model, rig=rig)
    graph.until_active("camera_encoder")
    vehicle, stamps_ns = Vehicle(graph), []
    for camera in ENCODERS:
        vehicle.connect(f"/{camera}", noisy_image)

    def send():
        stamps_ns.append(time.time_ns() // 10**6 * 10**6)
        for topic in vehicle.sensors:
            vehicle.send(topic, noisy_image(), stamps_ns[-1])

    def has_newest_frames(camera):
        shift_ns = round(ahead_s * SECOND_NS) * (camera == "right")
        latest = [from_image(image) for image in features[camera][-6:]]
        newest = [bisect_right(stamps_ns, tick_time_ns(x.tick) - shift_ns) - 1 for x in latest]
        found = [x.stamp_ns - shift_ns for x in latest if x.values is not None]
        return len(found) == 6 and found == [stamps_ns[index] for index in newest]

    def only_the_left_skips():
        front, left, right = (
            int(graph.values(f"camera_encoder: input cameras.{x}")["count"]) for x in ENCODERS
        )
        return left < 0.7 * min(front, right)

    graph.node.create_timer(1 / 30, send)
    graph.until(lambda: len(stamps_ns) > 90)
    graph.until(lambda: only_the_left_skips() and all(map(has_newest_frames, ENCODERS)))
    assert "only the frames around each tick" in graph.says("camera_encoder: input cameras.left")
