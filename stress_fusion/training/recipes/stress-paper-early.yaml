description: The stress paper with early fusion
extends: stress-paper
networks:
  stress:
    settings: {fusion: early}
