"""Deterministic quadrature for one channel with one signal and one background."""
