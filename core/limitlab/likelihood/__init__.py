"""The likelihood of a model as arrays, and the fitter."""
