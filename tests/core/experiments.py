"""Seeded random counting experiments, as arguments of ``counting``."""

import numpy as np

SHAPES = ("lognormal", "gamma", "normal")


def experiment(seed, tops=(30, 1e3, 1e9), shapes=SHAPES, widest=1.0):
    """Counts up to one of `tops`: none seen, unrelated to the background, or close to it."""
    rng = np.random.default_rng(seed)

    def spread(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def width():
        return float(rng.choice([0, spread(1e-3, widest), spread(0.1, widest), widest]))

    top = rng.choice(tops)
    b = spread(0.05, top)
    near = max(b + rng.normal() * (b**0.5 + 0.1 * b), 0)
    n = min(round(rng.choice([0, spread(0.5, top), near, near])), 10**9)
    setup = {"n": n, "sigma_s": width(), "sigma_b": width(), "constraint": str(rng.choice(shapes))}
    if rng.random() < 0.5:
        return setup | {"b": b * (rng.random() > 0.05)}
    tau = spread(0.01, 1000)
    return setup | {"m": min(round(b * tau), 10**9), "tau": tau}
