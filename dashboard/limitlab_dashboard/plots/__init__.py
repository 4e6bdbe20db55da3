"""Plots, as pure functions from results to layers."""
