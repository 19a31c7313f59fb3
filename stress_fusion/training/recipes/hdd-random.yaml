description: The HDD paper's Random, whose AP is the share of ticks that have the label
extends: hdd-sensors
networks:
  goal: {settings: {sensors: false}}
  cause: {settings: {sensors: false}}
training: {steps: 100, learning_rate: 0.1, focal_gamma: 0, calibrate: false}
