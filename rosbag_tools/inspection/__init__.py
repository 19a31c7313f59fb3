"""What a bag holds, what it would feed, and what looks wrong with it."""
