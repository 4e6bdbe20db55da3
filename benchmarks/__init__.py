"""Speed measurements, each a ratio from one run."""
