"""Fits with several minima, and fits that were once refused."""

from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special

import limitlab as ll
from limitlab.likelihood.likelihood import Likelihood
from tests.core import slow_reference as slow

DATA = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize(
    ("name", "limit"), [("same-sided-shift", 0.04537), ("refused-fit", 0.3374)]
)
def test_limits_from_an_independent_fit_with_several_starts(name, limit):
    result = ll.asymptotic_cls(ll.load(DATA / f"{name}.toml"))
    assert result.observed == pytest.approx(limit, rel=2e-4)
    assert result.cls(result.observed) == pytest.approx(0.05, rel=1e-6)


def test_no_toy_is_refused():
    """At these counts the asymptotic limit holds."""
    model = ll.load(DATA / "one-bad-toy.toml")
    result = ll.frequentist_cls(model)
    assert abs(result.observed - ll.asymptotic_cls(model).observed) < 3 * result.error < 0.005


def _one_parameter(counts, effects):
    channels = [
        ll.channel(f"c{i}", n, {"s": 20.0 + 10 * i}, {"b": 200.0, "rare": 0.05})
        for i, n in enumerate(counts)
    ]
    return ll.Model(channels, [ll.nuisance("x", effects)])


@pytest.mark.parametrize("counts", [(170, 200), (235, 190), (215, 230), (200, 260)], ids=str)
@pytest.mark.parametrize(
    "effects",
    [
        {("c0", "b"): ll.Shift(-30, -12), ("c1", "b"): ll.Shift(-5, -25)},
        {("c0", "b"): ll.Shift(20, 20), ("c1", "b"): ll.Shift(4, 18)},
        {("c0", "b"): (1.15, 1.1), ("c1", "b"): (0.9, 1.2)},
        {"b": ll.Polynomial(1.02, 0.97), "rare": ll.Polynomial(30, 0.01)},
    ],
    ids=["both sides down", "both sides up", "log-normal", "steep"],
)
def test_the_profile_is_the_least_over_a_fine_grid_in_any_order(counts, effects):
    model, mu = _one_parameter(counts, effects), np.linspace(0, 3, 16)
    likelihood, grid = Likelihood(model), np.linspace(-6, 6, 24001)[:, None]
    least = np.array([likelihood.deviance(np.array([x]), grid).min() for x in mu])
    t = ll.profile(model).t(mu)
    assert t - t[0] == pytest.approx(least - least[0], abs=2e-4)
    backwards = ll.profile(model)
    assert [backwards.t(x) for x in mu[::-1]] == pytest.approx(t[::-1], abs=1e-7)


def test_a_tiny_yield_that_grows_and_turns_negative():
    """The yield needs all three of its parameters at once to take away the signal's events."""
    model = ll.Model(
        [ll.channel("c", 50, {"s": 25}, {"b": 50, "rare": 0.03})],
        [
            ll.nuisance("steep", {"rare": 10.0}),
            ll.nuisance("shift", {"rare": ll.Shift(0.03)}),
            ll.nuisance("statistics", ["rare"], ll.Gamma(4)),
        ],
    )

    def deviance(x):
        mean = max(75 + 0.03 * (1 + x[1]) * 10 ** x[0] * np.exp(x[2]), 1e-9)
        poisson = 2 * (mean - 50 + special.xlogy(50, 50 / mean))
        return poisson + x[0] ** 2 + x[1] ** 2 + 2 * (np.expm1(x[2]) - x[2]) / 16

    near, far = (optimize.minimize(deviance, x, tol=1e-9).fun for x in ([0, 0, 0], [2, -1.5, 2]))
    assert far < near - 1
    assert ll.profile(model).t(1) == pytest.approx(far, abs=1e-6)


def test_a_rival_at_the_end_of_a_long_valley():
    """Two factors on the background together take a vast excess more cheaply than the signal."""
    setup = {"n": 1.75e8, "m": 0, "tau": 0.4, "sigma_s": 0.5, "sigma_b": 0.2, "constraint": "gamma"}
    t = ll.profile(ll.counting(**setup)).t(4000)
    assert t == pytest.approx(slow.deviance(mu=4000, **setup), rel=1e-9)
