description: The HDD paper's CNN conv, which reads the grid through a 1x1 convolution
extends: hdd-cnn-sensors
encoders: {can: null}
networks:
  goal: {settings: {sensors: false}}
  cause: {settings: {sensors: false}}
