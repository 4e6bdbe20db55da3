"""Where else a fit should start, if the minimum that it has found may not be the lowest."""
