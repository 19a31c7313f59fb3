description: Trains the default model's driving network on; `make model` runs it on the right data
extends: driving
base: default
networks:
  driving:
    architecture: null
    settings: {goal_size: 48, dropout: 0.2}
    new_labels: false
    layers:
      # Only what motion and objects can tell on a real road. Junctions, crossings, merges and
      # branches show in road markings, which none of these encoders read.
      goal:
        hindsight_ticks: 13
        weight: 2
        every_label: {start: 0.5, end: 0.2, min_ticks: 2, gap_ticks: 2}
        labels:
          right_turn: {}
          left_turn: {}
          right_lane_change: {needs: [[measured_yaw_rate]]}
          left_lane_change: {needs: [[measured_yaw_rate]]}
          u_turn: {}
      action:
        every_label: {start: 0.75, end: 0.3, min_ticks: 3, gap_ticks: 3}
        labels:
          deviate: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
      cause:
        every_label: {start: 0.6, end: 0.25, min_ticks: 3, gap_ticks: 3}
        labels:
          sign: {}
          congestion: {}
          traffic_light: {}
          pedestrian: {needs: [[speed, camera], [speed, lidar], [video_motion]]}
          parked_car: {needs: [[speed, yaw_rate, camera], [speed, yaw_rate, lidar]]}
          crossing_vehicle:
            needs: [[speed, camera], [speed, lidar], [video_motion]]
            start: 0.4  # It is in our way only for a moment.
      attention:
        every_label: {end: 0.3, gap_ticks: 3}
        labels: {pedestrian: {}, cyclist: {}, vehicle: {}, sign: {}, traffic_light: {}}
training:
  steps: 1100
  batch: 32
  ticks: 144
  warm_up: 30
  learning_rate: 0.003
  weight_decay: 0.03
  distil_weight: 0
  rehearsal_hours: 0
  excerpts: simulated  # The real drives may not be passed on.
  keep: last
  hold_out: 0
  calibrate: false
  validate_every: 1000
  views:
    - {weight: 1}
