description: The stress paper with a-modal fusion
extends: stress-paper
networks:
  stress:
    settings: {fusion: amodal}
