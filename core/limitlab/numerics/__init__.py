"""Numerical tools that know nothing of models: roots, interpolation and Poisson terms."""
