"""From labelled bags to datasets, and from scores to tables and pages."""
