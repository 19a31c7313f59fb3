"""Object tracking from camera boxes and LiDAR clusters."""
