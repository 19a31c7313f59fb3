# A vehicle like the one that recorded the Honda Research Institute Driving Dataset: three cameras,
# a 64-beam LiDAR, an IMU with GPS, and CAN signals in the dataset's units. The topics, the fields
# and the mountings are examples to replace. (`stress-fusion import hdd` stores its own rig.)
cameras:
  front: {topic: /camera/center/image_raw, field_of_view_deg: 80, mount: {xyz: [1.8, 0, 1.4]}}
  left:
    topic: /camera/left/image_raw
    field_of_view_deg: 90
    mount: {xyz: [1.8, 0.4, 1.4], rpy_deg: [0, 0, 60]}
  right:
    topic: /camera/right/image_raw
    field_of_view_deg: 90
    mount: {xyz: [1.8, -0.4, 1.4], rpy_deg: [0, 0, -60]}
lidar: {topic: /velodyne_points, mount: {xyz: [1.0, 0, 2.0]}}
imu: {topic: /imu/data}
gps: {topic: /gps/fix}
signals:
  speed: {topic: /can/vel, field: data, unit: km/h}
  yaw_rate: {topic: /can/yaw, field: data, unit: deg/s}  # add scale: -1 if right is positive
  steering_wheel_angle: {topic: /can/steer, field: steer_angle, unit: deg}
  steering_wheel_rate: {topic: /can/steer, field: steer_speed, unit: deg/s}
  accelerator: {topic: /can/accel_pedal, field: data, unit: percent}
  brake: {topic: /can/brake_pedal, field: data, unit: kPa}
  turn_signal: {topic: /can/turn_signal, left: lturn, right: rturn}
