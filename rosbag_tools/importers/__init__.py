"""Other recordings as standard bags, each stored with the rig that reads it."""
