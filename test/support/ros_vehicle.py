"""Sensor drivers and a simulated clock that a test moves, as fast as the nodes can follow."""

from collections import Counter

from geometry_msgs.msg import TwistStamped
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu

from stress_fusion.nodes.features import stamp_of, tick_of
from stress_fusion.ticks import tick_time_ns

FIRST_TICK = 5_100_000_000
STEPS = 5
STEP_NS = tick_time_ns(1) // STEPS
RIG = "imu: {topic: /imu/data}\nodometry: {topic: /vehicle/twist}\n"


def imu():
    message = Imu()
    message.linear_acceleration.z, message.angular_velocity.z = 9.81, 0.1
    return message


def twist(speed_mps=10.0):
    message = TwistStamped()
    message.twist.linear.x, message.twist.angular.z = speed_mps, 0.1
    return message


class Vehicle:
    """`sensors` holds a function for each topic that is to have messages, 15 times a second."""

    def __init__(self, graph, scenes=None):
        self._graph = graph
        self._scenes = graph.scenes if scenes is None else scenes
        self._clock = graph.node.create_publisher(Clock, "/clock", qos_profile_sensor_data)
        self.publishers, self.sensors, self.sent = {}, {}, Counter()
        self.tick = FIRST_TICK
        self.now_ns = tick_time_ns(self.tick) - STEP_NS

    def connect(self, topic, make, qos=10):
        self.publishers[topic] = self._graph.node.create_publisher(type(make()), topic, qos)
        self.sensors[topic] = make
        self._graph.until(self.publishers[topic].get_subscription_count)
        return self

    def connect_motion(self):
        """A best-effort IMU and a reliable twist."""
        return self.connect("/imu/data", imu, qos_profile_sensor_data).connect(
            "/vehicle/twist", twist
        )

    def send(self, topic, message, stamp_ns=None):
        if hasattr(message, "header"):
            message.header.stamp = stamp_of(stamp_ns or self.now_ns)
        self.publishers[topic].publish(message)
        self.sent[topic] += 1

    def run_in_real_time(self, rate_hz=10):
        """In place of `drive`: send regularly, on the system's clock."""

        def sense():
            for topic, make in self.sensors.items():
                self.send(topic, make(), self._graph.node.get_clock().now().nanoseconds)

        self._graph.node.create_timer(1 / rate_hz, sense)

    def jump(self, ticks):
        """Set the clock, and hold it until every node must have seen that."""
        self.tick += ticks
        self.now_ns = tick_time_ns(self.tick) - STEP_NS
        for _ in range(10):
            self._send_clock()
            self._graph.spin(0.05)

    def drive(self, ticks, lag=0, step_s=0.008):
        """Drive on, and give the scenes that came meanwhile.

        The clock halts between each tick's latency and the fusion's deadline until its scene has
        come, so load changes nothing. Where an encoder is late or dead, `lag` must be 1.
        """
        before = len(self._scenes)
        for _ in range(ticks):
            for step in range(STEPS):
                self.now_ns = tick_time_ns(self.tick) + step * STEP_NS
                self._send_clock()
                for topic, make in self.sensors.items():
                    self.send(topic, make())
                self._graph.spin(step_s)
            due = self.tick - lag
            self._graph.until(lambda due=due: self._has(due), meanwhile=self._send_clock)
            self.tick += 1
        return self._scenes[before:]

    def _has(self, tick):
        return self._scenes and 0 <= tick_of(self._scenes[-1]) - tick <= 1

    def _send_clock(self):
        self._clock.publish(Clock(clock=stamp_of(self.now_ns)))
