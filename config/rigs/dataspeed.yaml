# A Dataspeed drive-by-wire vehicle. The steering angle is in degrees from ds_dbw_msgs 2.1.7 on;
# with older packages, write `unit: rad`.
imu: {topic: /vehicle/imu/data_raw}
odometry: {topic: /vehicle/twist}
signals:
  steering_wheel_angle: {topic: /vehicle/steering/report, field: steering_wheel_angle, unit: deg}
