"""The baselines of the HDD paper (Ramanishka et al., 2018)."""
