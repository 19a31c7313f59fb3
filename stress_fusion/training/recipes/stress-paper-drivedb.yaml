description: The stress paper's physiological path on drivedb, bounded for two cores
extends: stress-paper
encoders:
  # The signals are sampled at 15.5 Hz, so there is nothing above 8 Hz.
  body: {settings: {frame_hz: 6, max_hz: 8}}
options:
  m1: {frames: 1000, epochs: 6, batch: 16}
  m3: {steps: 300}
