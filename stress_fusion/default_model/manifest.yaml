format: 2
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
  perception:
    kind: perception
    settings: {}
  traffic_lights:
    kind: traffic_lights
    settings: {}
networks:
  driving:
    architecture: driving
    settings: {goal_size: 48, dropout: 0.1}
    layers:
      action:
        labels:
          stop:
            needs:
            - [speed]
            - [video_motion]
            bias: 0.0
            start: 0.75
            end: 0.3
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 3
            standstill: true
          deviate:
            needs:
            - [speed, yaw_rate, camera]
            - [speed, yaw_rate, lidar]
            bias: 0.0
            start: 0.75
            end: 0.3
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
        temperature: 1.0
        hindsight_ticks: 0
      cause:
        labels:
          sign:
            needs:
            - [speed, camera]
            - [video_motion]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          congestion:
            needs:
            - [speed, camera]
            - [speed, lidar]
            - [video_motion]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          traffic_light:
            needs:
            - [speed, camera]
            - [video_motion]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          pedestrian:
            needs:
            - [speed, camera]
            - [speed, lidar]
            - [video_motion]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          parked_car:
            needs:
            - [speed, yaw_rate, camera]
            - [speed, yaw_rate, lidar]
            bias: 0.0
            start: 0.6
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          crossing_vehicle:
            needs:
            - [speed, camera]
            - [speed, lidar]
            - [video_motion]
            bias: 0.0
            start: 0.4
            end: 0.25
            min_ticks: 3
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
        temperature: 1.0
        hindsight_ticks: 0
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
            lead_ticks: 0
            standstill: false
          cyclist:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          vehicle:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          sign:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
          traffic_light:
            needs:
            - [camera]
            bias: 0.0
            start: 0.5
            end: 0.3
            min_ticks: 2
            gap_ticks: 3
            lead_ticks: 0
            standstill: false
        temperature: 1.0
        hindsight_ticks: 0
      goal:
        labels:
          right_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.5
            end: 0.2
            min_ticks: 2
            gap_ticks: 2
            lead_ticks: 0
            standstill: false
          left_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.5
            end: 0.2
            min_ticks: 2
            gap_ticks: 2
            lead_ticks: 0
            standstill: false
          right_lane_change:
            needs:
            - [measured_yaw_rate]
            bias: 0.0
            start: 0.5
            end: 0.2
            min_ticks: 2
            gap_ticks: 2
            lead_ticks: 0
            standstill: false
          left_lane_change:
            needs:
            - [measured_yaw_rate]
            bias: 0.0
            start: 0.5
            end: 0.2
            min_ticks: 2
            gap_ticks: 2
            lead_ticks: 0
            standstill: false
          u_turn:
            needs:
            - [yaw_rate]
            bias: 0.0
            start: 0.5
            end: 0.2
            min_ticks: 2
            gap_ticks: 2
            lead_ticks: 0
            standstill: false
        temperature: 1.0
        hindsight_ticks: 13
    training_data:
    - 'Simulated motion: 1440 drives, 120 h'
    - 'Simulated scenes: 1480 drives, 49 h, on from the weights of version 0.1.0'
    - 'SCOUT (Kotseruba and Tsotsos, 2024; MIT): 25 drives, 2.08 h'
    - 'OpenLKA (MIT): 17 drives, 0.28 h'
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
            lead_ticks: 60
            standstill: false
        temperature: 1.0
        hindsight_ticks: 0
    training_data: ['PhysioNet drivedb (Healey and Picard, 2005; ODC-By 1.0): 8 drives',
      'PhysioNet Non-EEG (Birjandtalab et al., 2016; ODC-By 1.0): 20 people', 'Stress-Predict
        (Iqbal et al., 2022; MIT): 34 people']
    scores: {}
