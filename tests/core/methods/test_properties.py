"""What must hold for every valid input, and what every invalid one is told."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from tests.core.experiments import experiment

METHODS = (ll.hybrid_cls, ll.bayesian, ll.asymptotic_cls)


def _limit(method, setup, cl=0.95):
    """The limit, or infinity where a truncated-normal signal is known to leave none."""
    try:
        return method(ll.counting(**setup), cl).observed
    except ll.NoAnswerError as error:
        known = setup["constraint"] == "normal" and setup["sigma_s"] > 0.15
        if known and re.search("improper|levels off", str(error)):
            return np.inf
        raise


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(100, 150))
def test_limits_are_positive_rise_and_scale(method, seed):
    setup = experiment(seed)
    limit = _limit(method, setup)
    assert 0 < _limit(method, setup, 0.5) <= limit <= _limit(method, setup, 0.999)
    assert _limit(method, setup | {"n": 1.2 * setup["n"] + 1}) >= limit * (1 - 1e-7)
    assert _limit(method, setup | {"s": 250}) == pytest.approx(limit / 250, rel=1e-7)


@pytest.mark.parametrize("seed", range(200, 240))
def test_curves_stay_in_range_and_posteriors_integrate_to_one(seed):
    model = ll.counting(**experiment(seed, shapes=("lognormal", "gamma"), widest=0.5))
    hybrid, bayes, asymptotic = (method(model) for method in METHODS)
    mu = hybrid.observed * np.linspace(0, 3, 40)
    for result in hybrid, asymptotic:
        assert ((result.cls(mu) >= 0) & (result.cls(mu) <= 1)).all()
        assert result.cls(result.observed) == pytest.approx(0.05, rel=1e-4)
        assert (np.diff(result.expected) >= 0).all()
    ratio = asymptotic.profile.ratio(mu - mu[10])
    assert ((ratio >= 0) & (ratio <= 1)).all()

    low, high = ll.bayesian(model, 0.999).interval
    x, weights = np.polynomial.legendre.leggauss(12)
    edges = np.union1d(np.linspace(low, high, 60), low + (high - low) * np.geomspace(1e-6, 1, 40))
    half = np.diff(edges) / 2
    mass = bayes.pdf(edges[:-1, None] + half[:, None] * (1 + x)) @ weights @ half
    assert mass == pytest.approx(0.999, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1, "b": 1}, "n must be at least 0"),
        ({"n": float("nan"), "b": 1}, "n must be finite"),
        ({"n": "3", "b": 1}, "n must be a number"),
        ({"n": [[1], 2], "b": 1}, "n must be a number"),
        ({"n": 1, "b": np.inf}, "b must be finite"),
        ({"n": 1, "b": 1, "s": 0}, "s must be above 0"),
        ({"n": 1, "b": 1, "m": 2}, "not both"),
        ({"n": 1}, "background is missing"),
        ({"n": 1, "b": 1, "tau": 2}, "tau belongs to a control region"),
        ({"n": 1, "m": 1, "tau": 0}, "tau must be above 0"),
        ({"n": 1, "b": 1, "sigma_s": -0.1}, "sigma_s must be at least 0"),
        ({"n": 1, "b": 1, "sigma_b": 30}, "0.3 for 30%"),
        ({"n": 1, "b": 1, "constraint": "flat"}, "'lognormal', 'gamma', 'normal'"),
    ],
)
def test_bad_models_are_named(arguments, message):
    with pytest.raises(ll.InputError, match=message):
        ll.counting(**arguments)


@pytest.mark.parametrize("method", METHODS)
def test_bad_arguments_are_named(method):
    model = ll.counting(n=3, b=2)
    with pytest.raises(ll.InputError, match=r"95% as 0\.95"):
        method(model, cl=95)
    with pytest.raises(ll.InputError, match="expected a Model"):
        method("card.txt")
    result = method(model)
    for mu, message in (-1, "at least 0"), ([1, np.nan], "finite"):
        with pytest.raises(ll.InputError, match=message):
            (result.tail if method is ll.bayesian else result.cls)(mu)


@pytest.mark.parametrize("method", METHODS)
def test_results_pickle_print_and_keep_shapes(method):
    result = method(ll.counting(n=5, m=3, sigma_s=0.2, sigma_b=0.3))
    copy = pickle.loads(pickle.dumps(result))
    curve = "pdf" if method is ll.bayesian else "cls"
    assert copy == result
    assert getattr(copy, curve)(2) == getattr(result, curve)(2)
    assert type(getattr(copy, curve)(2)) is float
    assert getattr(copy, curve)(np.ones((2, 3))).shape == (2, 3)
    assert getattr(copy, curve)([]).shape == (0,)
    assert f"{result.observed:.7g}" in repr(result)
    assert f"<td>{result.observed:.7g}</td>" in result._repr_html_()


@pytest.mark.parametrize("name", ["three-channel.txt", "every-line.txt", "every-modifier.json"])
def test_order_does_not_matter_to_the_fit(name):
    model = ll.load(Path(__file__).parents[2] / "data" / name)
    channels = [ll.Channel(c.name, c.n, c.processes[::-1]) for c in model.channels[::-1]]
    first = ll.asymptotic_cls(model)
    second = ll.asymptotic_cls(ll.Model(channels, model.nuisances[::-1], model.correlations))
    assert second.observed == pytest.approx(first.observed, abs=first.error)
    assert second.expected == pytest.approx(first.expected, rel=1e-8)
