"""Averages over the priors of any number of nuisance parameters."""
