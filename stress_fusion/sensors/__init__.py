"""Messages from rclpy or rosbags in, SI samples in ``base_link`` out."""
