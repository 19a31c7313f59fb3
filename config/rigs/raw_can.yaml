# A Toyota RAV4 read from raw CAN frames (can_msgs/Frame, as ros2_socketcan publishes them).
#
# The DBC file is not included. Copy this rig, and either put your DBC file beside the copy or
# write its full path: a relative path starts from the rig file's folder, not the working folder.
# `signal` is MESSAGE.SIGNAL as in the DBC, which also gives the unit and the names of values.
imu: {topic: /imu/data}
gps: {topic: /gps/fix}
signals:
  speed: {topic: /from_can_bus, dbc: toyota_2017.dbc, signal: WHEEL_SPEEDS.WHEEL_SPEED_RL}
  yaw_rate: {topic: /from_can_bus, dbc: toyota_2017.dbc, signal: KINEMATICS.YAW_RATE}
  steering_wheel_angle: {topic: /from_can_bus, dbc: toyota_2017.dbc, signal: STEER_ANGLE_SENSOR.STEER_ANGLE}
  steering_wheel_rate: {topic: /from_can_bus, dbc: toyota_2017.dbc, signal: STEER_ANGLE_SENSOR.STEER_RATE}
  turn_signal: {topic: /from_can_bus, dbc: toyota_2017.dbc, signal: BLINKERS_STATE.TURN_SIGNALS}
