import numpy as np
import pytest
from ros_vehicle import Vehicle, twist
from rule_model import write_rule_model
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from stress_fusion.drawing import CAUSE_RGB
from stress_fusion.nodes import views
from stress_fusion.scene import SceneObject
from stress_fusion.sensors.clouds import decode_cloud
from stress_fusion.sensors.images import decode_image
from stress_fusion.sensors.samples import Cloud

CAR = SceneObject(3, "vehicle", 10.0, 0.0, None, 0.9)


def street():
    """Flat ground, and the back of a car 10 m ahead."""
    ground = np.mgrid[-5:30:0.3, -6:6:0.3, 0:1].reshape(3, -1).T
    car = np.mgrid[10:11, -0.8:0.8:0.1, 0.4:1.5:0.1].reshape(3, -1).T
    return np.vstack([ground, car]).astype(np.float32), len(car)


def test_the_causes_points_leave_out_the_ground():
    points, count = street()
    assert len(views.points_of(CAR, Cloud(lambda: points, None))) == count
    assert not len(views.points_of(CAR, Cloud(lambda: points + 100, None)))
    assert not len(views.points_of(None, Cloud(lambda: points, None)))


def test_markers_replace_the_last_ones_and_show_the_cause_once():
    walker = SceneObject(4, "pedestrian", 5.0, 2.0, None, 0.8)
    clear, labels, *posts = views.markers(
        Header(), {"action": ("stop",)}, CAR, [CAR, walker]
    ).markers
    assert clear.action == Marker.DELETEALL
    assert labels.text == "action:stop"
    assert [(p.ns, p.pose.position.x) for p in posts] == [("cause", 10), ("attention", 5)]


RIG = """
cameras:
  front: {topic: /front/image, detections: /front/boxes}
  cabin_wide: {topic: /cabin/image}
lidar: {topic: /points, mount: {xyz: [0, 0, 0]}}
odometry: /vehicle/twist
"""


def start(graph, rig):
    model = write_rule_model(graph.folder / "model").folder
    settings = {"rig": graph.write("rig.yaml", rig), "use_sim_time": True}
    graph.start("pipeline_node", model=model, vision_msgs=True, **settings)
    graph.start("overlay", **settings)
    graph.until_active("pipeline_node", "overlay")
    vehicle = Vehicle(graph).connect("/vehicle/twist", lambda: twist(0.0))
    vehicle.jump(0)
    return vehicle


def test_markers_need_no_further_package_and_the_cabin_is_never_read(graph):
    markers = graph.collect(MarkerArray, "/stress_fusion/overlay/markers")
    vehicle = start(
        graph, RIG.replace(", detections: /front/boxes", "").replace("front:", "thermal:")
    )
    graph.until(
        lambda: markers and "action:stop" in markers[-1].markers[1].text, lambda: vehicle.drive(1)
    )
    read = dict(graph.node.get_subscriber_names_and_types_by_node("overlay", "/stress_fusion"))
    assert "/points" in read
    assert not [topic for topic in read if "image" in topic]


def test_the_cause_is_drawn_on_the_front_image_and_its_points_are_published(graph):
    for package in ("cv_bridge", "sensor_msgs_py"):
        pytest.importorskip(package)
    vision = pytest.importorskip("vision_msgs.msg")
    images = graph.collect(Image, "/stress_fusion/overlay/image")
    clouds = graph.collect(PointCloud2, "/stress_fusion/overlay/cause_points")
    points, count = street()
    sweep = views.cloud_converter()(Header(frame_id="lidar"), points)
    front = views.image_converter()(Header(frame_id="front"), np.full((180, 320, 3), 90, np.uint8))
    box = vision.Detection2D(results=[vision.ObjectHypothesisWithPose()])
    box.results[0].hypothesis.class_id, box.results[0].hypothesis.score = "car", 0.99
    box.bbox.center.position.x, box.bbox.center.position.y = 160.0, 107.0
    box.bbox.size_x, box.bbox.size_y = 45.0, 38.0

    vehicle = start(graph, RIG).connect("/points", lambda: sweep)
    vehicle.connect("/front/image", lambda: front)
    vehicle.connect("/front/boxes", lambda: vision.Detection2DArray(detections=[box]))

    def outlined():
        return images and (decode_image(images[-1]).rgb[120:] == CAUSE_RGB).all(axis=2).any()

    graph.until(lambda: outlined() and clouds and clouds[-1].width, lambda: vehicle.drive(1))
    assert (images[-1].encoding, images[-1].header.frame_id) == ("rgb8", "front")
    assert len(decode_cloud(clouds[-1])) == count
    assert graph.says("overlay: overlay") == "running"
