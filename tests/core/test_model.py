import math

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab import data_model
from limitlab.likelihood.likelihood import Likelihood
from limitlab.model.counting import as_counting

CHANNEL = ll.channel("c", 3, {"s": 1}, {"top": 2, "fakes": 1})
WIDTH = ll.nuisance("a", {"top": 1.1})
PAIR = [WIDTH, ll.nuisance("b", {"fakes": 1.1})]


@pytest.mark.parametrize(
    ("response", "factors"),
    [  # From Combine 10.6 and pyhf 0.7.6.
        (ll.Exponential(1.5, 0.7), [0.49, 0.91353703, 1.10528546, 1.22474487]),
        (ll.Polynomial(1.5, 0.7), [0.49, 0.91095996, 1.10373722, 1.22249360]),
        (ll.Linear(1.5, 0.7), [0.4, 0.91123962, 1.11123962, 1.23964844]),
        (ll.Shift(0.5, -0.3), [0.4, 0.91123962, 1.11123962, 1.23964844]),
    ],
)
def test_interpolation_matches_the_other_tools(response, factors):
    likelihood = Likelihood(ll.Model([CHANNEL], [ll.nuisance("a", {"s": response})]))
    signal, _ = likelihood.yields(np.array([[-2], [-0.25], [0.25], [0.5]]))
    assert signal[:, 0] == pytest.approx(factors, abs=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ll.Model([CHANNEL, CHANNEL]), "'c' is used 2 times"),
        (lambda: ll.Model([ll.channel("c", 1, {}, {"b": 1})]), "no signal"),
        (lambda: ll.Model([CHANNEL, ll.channel("d", 2, {}, {"b": 0})]), "nothing is expected"),
        (lambda: ll.Model([CHANNEL], [ll.nuisance("a", {"tpo": 1.1})]), "no such process"),
        (lambda: ll.Model([CHANNEL], [ll.nuisance("a", {"s": 2, ("c", "s"): 3})]), "acts twice"),
        (lambda: ll.Model([CHANNEL], PAIR, [("a", "b", 1)]), "positive definite"),
        (lambda: ll.Model([CHANNEL], PAIR, [("a", "z", 0.1)]), "'z', which is not a nuisance"),
        (lambda: ll.nuisance("a", {"top": -1}), "'a' on 'top': up must be above 0"),
        (lambda: ll.correlations("ab", [[1, 0.2], [0.3, 1]]), "symmetric"),
        (lambda: ll.Uniform(2, 1), "low must be below high"),
    ],
)
def test_bad_models_are_named(make, message):
    with pytest.raises(ll.InputError, match=message):
        make()


def test_only_models_of_the_counting_form_are_read_as_one():
    both = {"top": 1.2, "fakes": 1.2}
    merged = as_counting(ll.Model([CHANNEL], [ll.nuisance("a", both), ll.nuisance("b", both)]))
    assert (merged.b, math.log1p(merged.sigma_b)) == pytest.approx((3, 2**0.5 * math.log(1.2)))
    for effects in {"top": 1.2}, both | {"s": 1.2}, {"top": 1.2, "fakes": 1.3}, {"s": (0.7, 1.2)}:
        assert as_counting(ll.Model([CHANNEL], [ll.nuisance("a", effects)])) is None


def test_the_data_model_and_its_draws():
    exact = stats.poisson.pmf(7, 9) * stats.poisson.pmf(11, 12)
    assert data_model.probability(7, 11, s=5, b=4, tau=3) == pytest.approx(exact, rel=1e-12)
    draws = [data_model.draw(s=5, b=4, tau=3, seed=seed) for seed in range(2000)]
    assert np.mean(draws, axis=0) == pytest.approx([9, 12], abs=0.3)
