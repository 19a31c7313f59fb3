description: The HDD paper's Sensors, which reads six CAN signals
extends: hdd-cnn-sensors
encoders: {pixel_grid: null}
networks:
  goal: {settings: {pixels: none}}
  cause: {settings: {pixels: none}}
