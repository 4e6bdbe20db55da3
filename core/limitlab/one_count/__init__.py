"""Averages for one count, by quadrature and sums. docs/one-count.md derives the methods.

- Integrands: `peaks`, the `priors` of one factor, and the prior of a `product` of two.
- Rules: the `trapezoid` rule for two peaks, and the `average` of a steep function over a prior.
- Results: the `background`'s counts, the `tail` that gives CLs and the posterior, the cut of an
  `improper` posterior, the distribution of the `counts`, and `count_sums` for expected results.
- Users: one `experiment`, or a `batch` of them.
"""
