description: The default model's driving network; `make model` runs it on the right data
extends: driving
base: default
networks:
  driving:
    new_labels: false
    layers:
      # Only what motion and objects can tell on a real road. Junctions, crossings, merges and
      # branches show in road markings, which none of these encoders read.
      goal:
        labels: {right_turn: {}, left_turn: {}, right_lane_change: {}, left_lane_change: {}, u_turn: {}}
      action:
        labels:
          stop: {needs: [[speed]]}
          deviate: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
      cause:
        labels:
          sign: {}
          congestion: {}
          traffic_light: {}
          pedestrian: {needs: [[speed, camera], [speed, lidar]]}
          parked_car: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
      attention:
        labels: {pedestrian: {}, cyclist: {}, vehicle: {}, sign: {}, traffic_light: {}}
training:
  steps: 5000
  batch: 48
  ticks: 96
  warm_up: 6
  learning_rate: 0.006
  weight_decay: 0.03
  keep: last
  hold_out: 0
  calibrate: false
  views:
    - {weight: 1}
