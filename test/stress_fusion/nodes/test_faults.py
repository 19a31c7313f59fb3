"""What goes wrong in a vehicle, on real processes: ticks go on, and nothing needs a restart."""

import math
import re
import signal

import pytest
from rclpy.serialization import serialize_message
from ros_camera import noisy_image, with_stand_in_detector
from ros_graph import events_of, known_layers, probabilities_of
from ros_vehicle import RIG, Vehicle, imu, twist
from rule_model import write_rule_model
from sensor_msgs.msg import Image, PointCloud2, PointField

from stress_fusion.nodes.features import FEATURE_QOS, from_image, tick_of
from stress_fusion.ticks import SECOND_NS

BOTH = {"goal", "action", "style"}
SEPARATE = ["imu_gps_encoder", "can_encoder", "fusion"]


@pytest.fixture(params=["composed", "separate"])
def names(request):
    if request.param == "composed":
        return ["pipeline_node"]
    pytest.importorskip("message_filters")
    return SEPARATE


def start(graph, names, model, rig=RIG):
    rig_file = graph.write("rig.yaml", rig) if rig else ""
    settings = {"model": model, "rig": rig_file, "use_sim_time": True, "stale_s": 1.0}
    nodes = [graph.start(name, **settings) for name in names]
    graph.until_active(*names)
    vehicle = Vehicle(graph)
    vehicle.jump(0)
    return nodes, vehicle


def drive_until(vehicle, layers, lag=0):
    for _ in range(300):
        scenes = vehicle.drive(1, lag)
        if scenes and known_layers(scenes[-1]) == layers:
            return
    pytest.fail(f"the known layers never became {layers}")


def assert_unbroken(graph, ticks=None):
    ticks = ticks or graph.ticks
    assert ticks == list(range(ticks[0], ticks[-1] + 1))
    assert all(math.isfinite(p) for scene in graph.scenes for p in probabilities_of(scene).values())
    assert all("Traceback" not in process.log for process in graph.processes)


def test_a_sensor_stops_and_returns(graph, names, motion_probe):
    nodes, vehicle = start(graph, names, motion_probe)
    drive_until(vehicle.connect_motion(), BOTH)
    status = f"{names[0]}: input imu"
    graph.until(lambda: graph.says(status) == "receiving", lambda: vehicle.drive(1))
    assert graph.values(status)["qos"] == "best_effort"
    assert {"rate_hz", "age_s", "clock_offset_s", "drops"} <= graph.values(status).keys()

    del vehicle.sensors["/imu/data"]
    assert [known_layers(scene) for scene in vehicle.drive(9)[6:]] == [{"action", "style"}] * 3
    graph.until(lambda: "/imu/data is stale" in graph.says(status), lambda: vehicle.drive(1))
    graph.until(lambda: "/imu/data is stale" in nodes[0].log)

    vehicle.sensors["/imu/data"] = imu
    drive_until(vehicle, BOTH)
    assert_unbroken(graph)


@pytest.mark.parametrize("rig", [RIG, ""], ids=["rig", "no rig"])
def test_a_gyro_in_degrees_is_named_once_with_its_rig_line(graph, names, motion_probe, rig):
    def in_degrees():
        message = imu()
        message.angular_velocity.z = 20.0
        return message

    nodes, vehicle = start(graph, names, motion_probe, rig)
    vehicle.connect("/imu/data", in_degrees)
    line = "imu: {topic: /imu/data, gyro_unit: deg/s}"
    graph.until(lambda: line in nodes[-1].log, lambda: vehicle.drive(1))
    drive_until(vehicle, {"goal"})
    assert nodes[-1].log.count(line) == 1


@pytest.mark.parametrize("rig", [RIG, ""], ids=["rig", "no rig"])
def test_the_drivers_start_late(graph, names, motion_probe, rig):
    _, vehicle = start(graph, names, motion_probe, rig)
    assert [known_layers(scene) for scene in vehicle.drive(3)] == [set()] * 3
    status, words = ("input imu", "/imu/data is missing") if rig else ("rig", "no usable topic")
    graph.until(lambda: words in graph.says(f"{names[0]}: {status}"))
    drive_until(vehicle.connect("/vehicle/twist", twist), {"action", "style"})
    drive_until(vehicle.connect("/imu/data", imu), BOTH)
    assert_unbroken(graph)


def test_the_bag_pauses_loops_and_skips(graph, names, motion_probe):
    _, vehicle = start(graph, names, motion_probe)
    drive_until(vehicle.connect_motion(), BOTH)
    vehicle.drive(35)
    before = len(graph.scenes)
    graph.until(lambda: "/clock has stalled" in graph.says(f"{names[-1]}: clock"))
    assert len(graph.scenes) == before
    vehicle.drive(2)
    assert_unbroken(graph)

    for ticks in (-35, 10_000):
        graph.events.clear()
        vehicle.jump(ticks)
        assert ("end", "goal", "yes") in events_of(graph.until(lambda: graph.events))
        sensors, vehicle.sensors = vehicle.sensors, {}
        first, before = vehicle.tick, len(graph.scenes)
        assert not known_layers(vehicle.drive(1)[0]), "features from before the jump"
        vehicle.sensors = sensors
        drive_until(vehicle, BOTH)
        vehicle.drive(3)
        assert graph.ticks[before] == first
        assert_unbroken(graph, graph.ticks[before:])


def test_wild_stamps_and_bad_messages_cost_only_themselves(graph, probe):
    _, vehicle = start(graph, ["pipeline_node"], probe, RIG + "lidar: {topic: /points}\n")
    drive_until(vehicle.connect_motion(), BOTH)

    def lying_cloud():
        fields = [
            PointField(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate("xyz")
        ]
        return PointCloud2(height=1, width=10**6, point_step=12, fields=fields, data=b"0" * 24)

    vehicle.connect("/points", lying_cloud)
    broken = imu()
    broken.angular_velocity.z = broken.linear_acceleration.z = math.nan
    for _ in range(3):
        vehicle.send("/imu/data", imu(), vehicle.now_ns + 10**8 * SECOND_NS)
        vehicle.send("/imu/data", broken)
        vehicle.send("/vehicle/twist", twist(math.inf))
        vehicle.publishers["/vehicle/twist"].publish(serialize_message(twist())[:30])
        assert [known_layers(scene) for scene in vehicle.drive(3)] == [BOTH] * 3
    graph.until(lambda: int(graph.values("pipeline_node: input imu")["drops"]) >= 1)
    assert graph.values("pipeline_node: input imu")["clock_offset_s"] == "0.000"
    assert_unbroken(graph)


def test_fast_sensors_on_the_system_clock_lose_nothing_through_faults(graph, names, motion_probe):
    """At this rate the nodes poll their subscriptions."""
    rig, topic = graph.write("rig.yaml", RIG), "/vehicle/twist"
    for name in names:
        graph.start(name, model=motion_probe, rig=rig)
    graph.until_active(*names)
    vehicle = Vehicle(graph).connect("/imu/data", imu, 400).connect(topic, twist, 400)
    graph.spin(1)
    vehicle.run_in_real_time(100)

    def until_known(layers):
        graph.until(lambda: [known_layers(s) for s in graph.scenes[-5:]] == [layers] * 5)

    until_known(BOTH)
    broken = serialize_message(twist())[:30]
    noise = graph.node.create_timer(0.01, lambda: vehicle.publishers[topic].publish(broken))
    vehicle.send(topic, twist(), 2**31 * SECOND_NS - 1)
    vehicle.send(topic, twist(math.nan), graph.node.get_clock().now().nanoseconds)
    count = len(graph.scenes)
    graph.until(lambda: len(graph.scenes) > count + 9)
    until_known(BOTH)
    noise.cancel()

    del vehicle.sensors[topic]
    until_known({"goal"})
    vehicle.sensors[topic] = twist
    until_known(BOTH)
    vehicle.sensors.clear()
    status = f"{names[0]}: input imu"
    graph.until(lambda: int(graph.values(status)["count"]) == vehicle.sent["/imu/data"])
    assert graph.values(status)["drops"] == "0"
    assert_unbroken(graph)


def test_images_do_not_pile_up_while_the_clock_stands_still(graph, tmp_path):
    model = write_rule_model(tmp_path / "model").folder
    rig = graph.write("rig.yaml", "cameras: {front: /image}\n")
    node = graph.start(with_stand_in_detector(graph, 0.8), model=model, rig=rig, use_sim_time=True)
    graph.until_active("pipeline_node")
    image = Image(height=250, width=400, step=1200, encoding="rgb8", data=bytes(300_000))
    vehicle = Vehicle(graph).connect("/image", lambda: image)
    vehicle.jump(0)

    def memory_mb_after(count):
        def send():
            for _ in range(5):
                vehicle.send("/image", image)

        status = "pipeline_node: input cameras.front"
        graph.until(lambda: int(graph.values(status)["count"]) >= count, send)
        return int(re.search(r"VmRSS:\s*(\d+)", node.proc("status"))[1]) / 1024

    before_mb = memory_mb_after(100)
    count = int(graph.values("pipeline_node: input cameras.front")["count"])
    assert memory_mb_after(count + 300) - before_mb < 30, "they would take 90 MB"


def test_an_encoder_is_killed_and_restarted(graph, motion_probe):
    pytest.importorskip("message_filters")
    nodes, vehicle = start(graph, SEPARATE, motion_probe)
    drive_until(vehicle.connect_motion(), BOTH)
    nodes[0].stop(signal.SIGKILL)
    drive_until(vehicle, {"action", "style"}, lag=1)
    graph.until(
        lambda: "encoders: imu_gps" in graph.says("fusion: fusion"), lambda: vehicle.drive(1, 1)
    )

    graph.health.clear()
    graph.start(SEPARATE[0], model=motion_probe, rig=graph.folder / "rig.yaml", use_sim_time=True)
    graph.until_active(SEPARATE[0])
    drive_until(vehicle, BOTH, lag=1)
    assert_unbroken(graph)


def test_an_encoder_node_publishes_every_tick_with_or_without_data(graph, motion_probe):
    images = graph.collect(Image, "/stress_fusion/features/can", FEATURE_QOS)
    start(graph, ["can_encoder"], motion_probe)
    vehicle = Vehicle(graph, images)
    assert [from_image(image).values for image in vehicle.drive(2)] == [None, None]
    vehicle.connect("/vehicle/twist", twist).drive(6)
    assert 10.0 in from_image(images[-1]).values
    assert [tick_of(image) for image in images] == list(range(vehicle.tick - 8, vehicle.tick))


def test_causes_are_reported_with_a_detector_that_takes_over_two_ticks(graph):
    """On the system's clock, unlike the others."""
    model = write_rule_model(graph.folder / "model").folder
    rig = graph.write("rig.yaml", "cameras: {front: /image}\nodometry: /vehicle/twist\n")
    graph.start(with_stand_in_detector(graph, 0.8), model=model, rig=rig)
    vehicle = Vehicle(graph)
    vehicle.connect("/vehicle/twist", lambda: twist(0.0))
    vehicle.connect("/image", noisy_image)
    vehicle.run_in_real_time()
    graph.until(lambda: ("start", "cause", "congestion") in events_of(graph.events))
    graph.until(lambda: "skips" in graph.says("pipeline_node: encoder camera"))
    graph.until(lambda: sum("cause" in known_layers(scene) for scene in graph.scenes[-9:]) == 9)
    assert float(graph.values("pipeline_node: encoder camera")["time_max_ms"]) >= 800
    assert_unbroken(graph)


def test_a_node_that_is_held_up_catches_up_on_every_tick(graph, motion_probe):
    node = graph.start("pipeline_node", model=motion_probe, rig=graph.write("rig.yaml", RIG))
    vehicle = Vehicle(graph).connect("/vehicle/twist", twist)
    vehicle.run_in_real_time()
    graph.until(lambda: graph.scenes and known_layers(graph.scenes[-1]))
    node.popen.send_signal(signal.SIGSTOP)
    graph.spin(1.5)
    node.popen.send_signal(signal.SIGCONT)
    count = len(graph.scenes)
    graph.until(lambda: len(graph.scenes) > count + 9 and known_layers(graph.scenes[-1]))
    assert_unbroken(graph)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_ends_the_running_events_and_then_the_process(graph, names, motion_probe, number):
    nodes, vehicle = start(graph, names, motion_probe)
    drive_until(vehicle.connect_motion(), BOTH)
    vehicle.drive(3)
    for node in nodes:
        node.popen.send_signal(number)
    assert [node.stop(number) for node in nodes] == [0] * len(nodes)
    graph.until(lambda: ("end", "goal", "yes") in events_of(graph.events))
    assert_unbroken(graph)
