"""What people read: self-contained HTML pages, the video, and the terminal."""
