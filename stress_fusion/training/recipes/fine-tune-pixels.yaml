description: Fine-tune, and let the driving network also read a pixel grid of your own video
extends: fine-tune
encoders:
  pixel_grid:
    kind: pixel_grid
    settings: {backbone: timm/mobilenetv4_conv_small.e2400_r224_in1k, size: [128, 224]}
networks:
  driving:
    settings:
      extra_inputs: {pixel_grid: 960}  # The backbone's channels.
    new_layers: true
training:
  views:
    - {weight: 3}
    - {delay: {camera*: 1, pixel_grid: 1}, every: {camera*: 2}}
    - {drop: [camera*, pixel_grid]}
    - {drop: [lidar]}
    - {drop: [camera*, pixel_grid, lidar], weight: 0.5}
