description: Bara et al. (2020) on whichever of their five modalities there are, with late fusion
method: stress
encoders:
  thermal: {kind: cabin_video, settings: {camera: thermal, frame_hz: 30}}
  cabin_wide: {kind: cabin_video, settings: {camera: cabin_wide, frame_hz: 30}}
  cabin_close: {kind: cabin_video, settings: {camera: cabin_close, frame_hz: 30}}
  body: {kind: physiology_spectrum, settings: {frame_hz: 30}}
  audio: {kind: audio_spectrum, settings: {frame_hz: 30}}
networks:
  stress:
    architecture: stress_paper
    settings: {fusion: late, window_s: 20, step_s: 5, hidden: 64}
    layers:
      stress:
        every_label: {start: 0.5, end: 0.5}
options:
  m1: {frames: 20000, epochs: 40, learning_rate: 0.01, patience: 5}
  m2: {steps: 600}
  m3: {steps: 600}
