"""The true distributions of the profile statistics: exact sums over counts, and seeded toys."""
