description: The stress paper's audio path on EMO-DB's acted arousal, bounded for two cores
extends: stress-paper
encoders:
  audio: {settings: {max_hz: 8000}}
networks:
  stress:
    # No clip is longer, so each is one window.
    settings: {window_s: 9, step_s: 3}
options:
  m1: {frames: 1000, epochs: 6, batch: 16}
  m3: {steps: 150}
