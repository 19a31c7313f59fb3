import time

import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from ros_graph import FAST_DDS_ONLY
from std_msgs.msg import Int32

from stress_fusion.nodes.base import LATCHED
from stress_fusion.nodes.subscriptions import SMALL_DEPTH, Inbox, Receipts, matching_qos
from stress_fusion.rig.entries import Qos
from stress_fusion.scheduling.durations import Durations

IMU = "sensor_msgs/msg/Imu"


def test_qos_is_the_best_that_every_publisher_offers_unless_the_rig_says_otherwise():
    reliable, best_effort = QoSProfile(depth=1), qos_profile_sensor_data

    def reliability(offers, **wish):
        return matching_qos(IMU, offers, Qos(**wish), latched=False).reliability

    assert reliability([reliable]) == ReliabilityPolicy.RELIABLE
    assert reliability([reliable, best_effort]) == ReliabilityPolicy.BEST_EFFORT
    assert reliability([reliable], reliability="best_effort") == ReliabilityPolicy.BEST_EFFORT
    assert matching_qos(IMU, [reliable], Qos(depth=3), latched=False).depth == 3


def test_an_old_reading_is_not_asked_for_but_an_old_calibration_is():
    reading, calibration = (matching_qos(IMU, [LATCHED], Qos(), flag) for flag in (False, True))
    assert reading.durability == DurabilityPolicy.VOLATILE
    assert calibration.durability == DurabilityPolicy.TRANSIENT_LOCAL


@FAST_DDS_ONLY
def test_a_backlog_comes_at_once_with_the_times_at_which_it_arrived(graph):
    batches = []
    Inbox(graph.node, Int32, "/numbers", batches.append, QoSProfile(depth=10))
    publisher = graph.node.create_publisher(Int32, "/numbers", 10)
    graph.until(publisher.get_subscription_count)
    before_ns = time.time_ns()
    for number in range(5):
        publisher.publish(Int32(data=number))
    time.sleep(0.3)
    now_ns = time.time_ns()
    (batch,) = graph.until(lambda: batches)
    assert [item.message.data for item in batch] == [0, 1, 2, 3, 4]
    assert all(before_ns <= item.received_ns(now_ns, False) < now_ns for item in batch)
    assert {item.received_ns(now_ns, simulated=True) for item in batch} == {now_ns}


def test_a_polled_inbox_keeps_its_messages_and_their_times(graph):
    batches = []
    inbox = Inbox(graph.node, Int32, "/numbers", batches.append, QoSProfile(depth=10))
    inbox.polled = True
    publisher = graph.node.create_publisher(Int32, "/numbers", 10)
    graph.until(publisher.get_subscription_count)
    publisher.publish(Int32())
    graph.until(inbox.take)
    for number in range(3):
        publisher.publish(Int32(data=number))
        graph.spin(0.2)
    first, second, third = inbox.take()
    assert [item.message.data for item in (first, second, third)] == [0, 1, 2]
    assert second.system_ns - first.system_ns > 10**8
    assert not batches


def test_messages_that_wait_in_a_polled_inbox_do_not_keep_the_executor_awake(graph):
    rounds = []

    class Counting(Inbox):
        def can_execute(self, entity):
            rounds.append(entity)
            return super().can_execute(entity)

    inbox = Counting(
        graph.node, Int32, "/numbers", print, QoSProfile(depth=SMALL_DEPTH), lose=print
    )
    inbox.polled = True
    publisher = graph.node.create_publisher(Int32, "/numbers", 10)
    graph.until(publisher.get_subscription_count)
    publisher.publish(Int32())
    rounds.clear()
    graph.spin(0.5)
    assert len(rounds) < 50
    assert len(inbox.take()) == 1


@pytest.mark.parametrize("skew", [0, 37_000, -37_000])
def test_receipts_are_worked_out_from_another_computers_clock_even_if_that_is_set(skew):
    receipts, errors = Receipts(), []
    for arrived in range(100_000, 110_000, 7):
        sent = arrived - 2 + skew - 5000 * (arrived > 105_000)
        polled = arrived // 50 * 50
        errors.append(abs(receipts.estimate(sent, polled, polled + 50) - arrived))
    assert max(errors) <= 50
    assert max(errors[100:700] + errors[820:]) <= 1


def test_one_slow_run_does_not_make_a_stage_slow():
    durations = Durations()
    for seconds in (2.0, 0.1, 0.1):
        durations.add(seconds)
    assert not durations.is_slow()
    durations.add(0.4)
    assert durations.is_slow()
