description: The stress paper's physiological path on drivedb, bounded for two cores
extends: stress-paper
encoders:
  # The signals are sampled at 15.5 Hz, so there is nothing above 8 Hz.
  body: {settings: {frame_hz: 6, max_hz: 8}}
options:
  m1: {frames: 2000, epochs: 10}
  m3: {steps: 400}
