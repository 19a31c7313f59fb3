"""The bag player node: every format that `Bag` reads, freely or in lockstep with our nodes."""
