"""From labelled bags to datasets."""
