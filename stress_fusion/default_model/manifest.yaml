format: 1
encoders:
  camera:
    kind: objects
    settings: {camera: front}
  camera_left:
    kind: objects
    settings: {camera: left}
  camera_right:
    kind: objects
    settings: {camera: right}
  lidar:
    kind: lidar
    settings: {}
  imu_gps:
    kind: imu_gps
    settings: {}
  can:
    kind: can
    settings: {}
  physiology:
    kind: physiology
    settings: {}
networks:
  driving:
    architecture: driving
    settings: {late_u_turns: true}
    layers:
      goal:
        labels:
          right_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.6
            end: 0.2
            min_ticks: 3
            gap_ticks: 3
          left_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.6
            end: 0.2
            min_ticks: 3
            gap_ticks: 3
          right_lane_change:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.8
            end: 0.2
            min_ticks: 2
            gap_ticks: 3
          left_lane_change:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.8
            end: 0.2
            min_ticks: 2
            gap_ticks: 3
          u_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.7
            end: 0.2
            min_ticks: 3
            gap_ticks: 3
        temperature: 1.0
      action:
        labels:
          stop:
            needs:
            - [speed]
            bias: 0.0
            start: 0.75
            end: 0.3
            min_ticks: 3
            gap_ticks: 3
          deviate:
            needs:
            - [speed, yaw_rate, camera]
            - [speed, yaw_rate, lidar]
            bias: 0.0
            start: 0.75
            end: 0.3
            min_ticks: 3
            gap_ticks: 3
        temperature: 1.0
      cause:
        labels:
          sign:
            needs:
            - [speed, camera]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
          congestion:
            needs:
            - [speed, camera]
            - [speed, lidar]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
          traffic_light:
            needs:
            - [speed, camera]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
          pedestrian:
            needs:
            - [speed, camera]
            - [speed, lidar]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
          parked_car:
            needs:
            - [speed, yaw_rate, camera]
            - [speed, yaw_rate, lidar]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
        temperature: 1.0
      attention:
        labels:
          pedestrian:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
          cyclist:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
          vehicle:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
          sign:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
          traffic_light:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
        temperature: 1.0
    training_data: ['scenes: 530 recordings, 17.67 h', 'motion: 700 recordings, 58.33
        h', 'scout: 37 recordings, 3.08 h']
    scores: {}
  stress:
    architecture: physiology
    settings: {encoder: physiology}
    layers:
      stress:
        labels:
          stressed:
            needs:
            - [physiology]
            bias: 0.0
            start: 0.5
            end: 0.4
            min_ticks: 15
            gap_ticks: 15
        temperature: 1.0
    training_data: ['PhysioNet drivedb (Healey and Picard, 2005; ODC-By 1.0): 8 drives',
      'PhysioNet Non-EEG (Birjandtalab et al., 2016; ODC-By 1.0): 20 people', 'Stress-Predict
        (Iqbal et al., 2022; MIT): 34 people']
    scores: {}
