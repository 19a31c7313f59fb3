"""The vehicle's own speed and yaw rate, estimated from every source that it has."""
