"""What needs several encoders at once: ego motion, tracking, the networks and events."""
