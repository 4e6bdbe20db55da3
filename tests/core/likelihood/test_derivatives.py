"""The analytic derivatives, against central differences of the yields."""

from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from limitlab.likelihood.likelihood import Likelihood

DATA = Path(__file__).parents[2] / "data"
STEP = 1e-5


def _differences(function, theta):
    steps = STEP * np.eye(theta.shape[1])
    return (function(theta + steps) - function(theta - steps)) / (2 * STEP)


@pytest.mark.parametrize("name", ["every-line.txt", "every-modifier.json", "version-1.toml"])
@pytest.mark.parametrize("pull", [0.3, 1.4])
def test_gradient_and_hessian(name, pull):
    likelihood, rng = Likelihood(ll.load(DATA / name)), np.random.default_rng(1)
    moved = likelihood.mode + pull * likelihood.scale * rng.uniform(-1, 1, len(likelihood.mode))
    theta = np.clip(moved, likelihood.low + 0.05, likelihood.high - 0.05)[None]
    mu, weights = np.array([0.7]), rng.normal(size=(1, len(likelihood.counts)))

    columns, data = likelihood.columns, likelihood.data
    by_column = rng.normal(size=data.rates.shape)
    gradient = columns.with_gradient(theta, data.rates)[1](by_column)[0]
    expected = _differences(lambda points: columns.value(points, data.rates) @ by_column[0], theta)
    assert gradient == pytest.approx(expected, rel=1e-5, abs=1e-6)
    _, half_gradient, _ = likelihood.constraints(theta, data)
    expected = _differences(likelihood.penalty, theta)
    assert 2 * half_gradient[0] == pytest.approx(expected, rel=1e-5, abs=1e-6)

    def slopes(points):
        return np.vecmat(weights, likelihood.jacobian(mu.repeat(len(points)), points))

    hessian, diagonal, _ = likelihood.expand(mu, theta).curvatures(weights, 0 * weights)
    assert hessian.shared[0] + np.diag(diagonal[0]) == pytest.approx(
        _differences(slopes, theta), rel=1e-5, abs=1e-6
    )


def test_a_steep_polynomial_dips_below_zero_as_in_pyhf():
    import pyhf

    theta = np.linspace(-1.5, 1.5, 31)
    code4 = pyhf.interpolators.code4([[[[0.01], [1.0], [40.0]]]], subscribe=False)
    expected = code4(theta[None]).ravel()
    model = ll.Model(
        [ll.channel("c", 1, {"s": 1}, {"b": 1})], [ll.nuisance("x", {"b": ll.Polynomial(40, 0.01)})]
    )
    likelihood = Likelihood(model)
    assert expected.min() < 0
    assert likelihood.totals(theta[:, None], likelihood.data)[1][:, 0] == pytest.approx(expected)
