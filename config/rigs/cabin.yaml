# The inputs of driver stress. Add these entries to the vehicle's rig, and keep those that you have.
cameras:
  cabin_wide: {topic: /cabin/wide/image_raw}
  cabin_close: {topic: /cabin/close/image_raw}
  thermal: {topic: /cabin/thermal/image_raw, scale: 0.01, offset: -273.15}  # pixel value to °C
audio: {topic: /cabin/audio}
signals:
  heart_rate: {topic: /biosensors/polar_h10/hr}
  pulse_wave: {topic: /biosensors/empatica_e4/bvp_chunk, rate_hz: 64}
  skin_conductance: {topic: /biosensors/empatica_e4/gsr}
  skin_temperature: {topic: /biosensors/empatica_e4/st}
  respiration: {topic: /biosensors/vernier_respiration_belt/force}
