description: The default model's driving network; `make model` runs it on the right data
extends: driving
base: default
networks:
  driving:
    settings: {late_u_turns: true}
    new_labels: false
    layers:
      # Only what motion and objects can tell on a real road. Junctions, crossings, merges and
      # branches show in road markings, which none of these encoders read.
      goal:
        every_label: {start: 0.6, end: 0.2, min_ticks: 3, gap_ticks: 3}
        labels:
          right_turn: {}
          left_turn: {}
          # A bend begins as a lane change does, so wait for the steering back.
          right_lane_change: {start: 0.8, min_ticks: 2}
          left_lane_change: {start: 0.8, min_ticks: 2}
          u_turn: {start: 0.7}
      action:
        every_label: {start: 0.75, end: 0.3, min_ticks: 3, gap_ticks: 3}
        labels:
          stop: {needs: [[speed]]}
          deviate: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
      cause:
        every_label: {start: 0.6, end: 0.25, min_ticks: 3, gap_ticks: 3}
        labels:
          sign: {}
          congestion: {}
          traffic_light: {}
          pedestrian: {needs: [[speed, camera], [speed, lidar]]}
          parked_car: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
      attention:
        every_label: {end: 0.3, gap_ticks: 3}
        labels: {pedestrian: {}, cyclist: {}, vehicle: {}, sign: {}, traffic_light: {}}
training:
  steps: 7000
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
