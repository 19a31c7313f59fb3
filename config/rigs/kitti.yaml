# A KITTI raw drive as `stress-fusion import kitti` writes it.
# Calibration comes from /camera/front/camera_info and /tf_static.
cameras:
  front: {topic: /camera/front/image_raw/compressed}
lidar: {topic: /lidar/points}
imu: {topic: /imu/data}
gps: {topic: /gps/fix}
odometry: {topic: /vehicle/twist}
