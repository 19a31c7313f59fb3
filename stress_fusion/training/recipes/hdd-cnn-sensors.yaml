description: The HDD paper's CNN+Sensors, as published
encoders:
  can: {kind: can}
  pixel_grid:
    kind: pixel_grid
    settings: {backbone: timm/inception_resnet_v2.tf_in1k, size: [299, 299]}
networks:
  goal: &network
    architecture: hdd
    settings:
      pixels: conv
      sensors: true
      conv_channels: 20
      hidden_size: 2000
      keep_probability: 0.9
    layers:
      goal: {}
  cause:
    <<: *network
    layers:
      cause: {}
training:
  batch: 40
  ticks: 90
  carry_state: true
  # The paper leaves the rest open. The steps are about 20 passes over HDD's training sessions.
  focal_gamma: 2
  steps: 4000
  learning_rate: 0.0005
  clip: 5
  validate_every: 200
