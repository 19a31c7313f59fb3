description: The HDD paper's CNN pool, which reads the mean of the grid
extends: hdd-cnn-conv
networks:
  goal: {settings: {pixels: pool}}
  cause: {settings: {pixels: pool}}
