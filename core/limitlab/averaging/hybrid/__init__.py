"""Hybrid CLs for any model. docs/general-models.md derives the methods.

CL_s+b and CL_b are averages, over the priors, of a tail probability at fixed nuisance parameters.

- At fixed parameters: `statistic` defines the tail. Its probability is a sum over `outcomes`, or
  the `saddlepoint` approximation corrected by Fourier `inversion`.
- Over the priors: `tilting` finds where to sample, `sampler` draws the points, and `average`
  joins them with the probabilities.
- In μ: `curve` finds the limit, by `search` or by a `scan` of the jumps, and `expected` does so at
  the background's quantiles. `cls` offers all this to the methods.
"""
