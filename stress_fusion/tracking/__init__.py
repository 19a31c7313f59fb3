"""Boxes and LiDAR clusters, joined into tracks along the vehicle's path."""
