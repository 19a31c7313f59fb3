"""CSV tables: logs, labels and results."""
