"""The references themselves, against pyhf, closed forms and quadrature."""

import json
from pathlib import Path

import numpy as np
import pyhf
import pytest
from scipy import optimize, special

from tests.core.independent.families import reordered, workspace
from tests.core.independent.fit import asymptotic_limits
from tests.core.independent.likelihood import Likelihood
from tests.core.independent.sampler import bayesian_limit

DATA = Path(__file__).parents[2] / "data"


def _points(likelihood, count):
    spread = np.where(likelihood.low < 0, 1.2, 0.05)
    steps = spread * np.random.default_rng(0).normal(size=(count, len(spread)))
    return np.clip(likelihood.start + steps, likelihood.low, likelihood.high)


# pyhf 0.7 uses a deprecated part of jsonschema.
@pytest.mark.filterwarnings("ignore::DeprecationWarning:pyhf")
@pytest.mark.parametrize("seed", [1, 2, 3, 4, None])
def test_the_deviance_is_that_of_pyhf(seed):
    every_modifier = json.loads((DATA / "every-modifier.json").read_text())
    written = every_modifier if seed is None else workspace(seed)
    ours, theirs = Likelihood(reordered(written)), pyhf.Workspace(written)
    model = theirs.model()
    names = [name if name in ours.names else name[:-3] for name in model.config.par_names]
    points = _points(ours, 6)
    order = [ours.names.index(name) for name in names]
    expected = np.array([-2 * model.logpdf(x[order], theirs.data(model))[0] for x in points])
    found = ours.evaluate(points, ours.data)[0]
    assert found - found[0] == pytest.approx(expected - expected[0], rel=1e-9, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_the_gradient_is_the_slope(seed):
    likelihood = Likelihood(workspace(seed))
    x = _points(likelihood, 1)
    steps = 1e-6 * np.eye(x.size)
    up, down = (likelihood.evaluate(x + sign * steps, likelihood.data)[0] for sign in (1, -1))
    gradient = likelihood.evaluate(x, likelihood.data)[1][0]
    assert gradient == pytest.approx((up - down) / 2e-6, abs=1e-7 * np.abs(gradient).max())


def test_the_fit_gives_the_limit_of_pyhf():
    found = asymptotic_limits(Likelihood(json.loads((DATA / "three-channel.json").read_text())))
    assert found["observed"] == pytest.approx(1.79626, rel=1e-5)  # pyhf 0.7.6


def test_the_sampler_weighs_two_peaks_as_quadrature_does():
    shift = {"hi_data": [1300, 2400], "lo_data": [1100, 2300]}
    samples = [
        {
            "name": "s",
            "data": [50, 0],
            "modifiers": [{"name": "mu", "type": "normfactor", "data": None}],
        },
        {
            "name": "b",
            "data": [1000, 2000],
            "modifiers": [{"name": "a", "type": "histosys", "data": shift}],
        },
    ]
    likelihood = Likelihood(
        {
            "channels": [{"name": "c", "samples": samples}],
            "observations": [{"name": "c", "data": [1330, 2400]}],
            "measurements": [{"config": {"poi": "mu", "parameters": []}}],
        }
    )
    mu, theta = np.linspace(0, 10, 401), np.linspace(-3, 3, 401)
    grid = np.stack(np.meshgrid(mu, theta), axis=-1).reshape(-1, 2)
    deviance = likelihood.evaluate(grid, likelihood.data)[0].reshape(len(theta), len(mu))
    density = special.softmax(-deviance / 2).sum(axis=0)
    below = np.r_[0, np.cumsum(density[1:] + density[:-1])]
    expected = optimize.brentq(lambda m: np.interp(m, mu, below) - 0.95 * below[-1], 0, 10)
    found = bayesian_limit(likelihood)
    assert found["error"] < 0.01 * expected
    assert found["limit"] == pytest.approx(expected, abs=3 * found["error"])
