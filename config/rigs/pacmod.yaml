# A PACMod 3 vehicle. `manual_input` is what the driver does.
signals:
  speed: {topic: /pacmod/vehicle_speed_rpt, field: vehicle_speed}
  steering_wheel_angle: {topic: /pacmod/steering_rpt, field: manual_input}
  turn_signal:
    topic: /pacmod/turn_rpt
    field: manual_input
    values: {0: right, 1: off, 2: left, 3: hazard}
