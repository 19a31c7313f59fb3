"""Label files in CSV and ELAN, and the rule for which of them are truth."""
