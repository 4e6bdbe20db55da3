"""One count: quadrature over its priors, and arrays of such experiments."""
