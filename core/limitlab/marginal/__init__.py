"""Averaging over the nuisance parameters: quadrature for counting models, else Sobol points."""
