# An Autoware vehicle. Its cameras are numbered, so check which one looks ahead.
# Use the reports under /vehicle/status: the commands under /control look the same.
cameras:
  front: {topic: /sensing/camera/camera0/image_rect_color/compressed}
lidar: {topic: /sensing/lidar/concatenated/pointcloud}
imu: {topic: /sensing/imu/imu_data}
gps: {topic: /sensing/gnss/ublox/nav_sat_fix}
odometry: {topic: /localization/kinematic_state}
signals:
  speed: {topic: /vehicle/status/velocity_status, field: longitudinal_velocity}
  yaw_rate: {topic: /vehicle/status/velocity_status, field: heading_rate}
  steering_tire_angle: {topic: /vehicle/status/steering_status, field: steering_tire_angle}
  turn_signal:
    topic: /vehicle/status/turn_indicators_status
    field: report
    values: {1: off, 2: left, 3: right}
