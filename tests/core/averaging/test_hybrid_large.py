"""Hybrid CLs where points are costly, so that a few samples must serve every μ."""

import json
import math

import numpy as np
import pytest
from scipy import special

import limitlab as ll
from limitlab import impacts
from limitlab.averaging.hybrid import groups, saddlepoint
from limitlab.averaging.space import Space
from limitlab.likelihood.likelihood import likelihood_of
from tests.core.averaging.brute import channels
from tests.core.generated import generated
from tests.core.independent import families


def held(seed):
    """A generated workspace, with its free normalisations held."""
    model = ll.loads(json.dumps(families.workspace(seed)))
    flat = [k.name for k in model.nuisances if isinstance(k.constraint, ll.Free | ll.Uniform)]
    return impacts.without(model, flat)


def make_costly(monkeypatch):
    """From now on, every model gets the fewest points that any may have."""
    monkeypatch.setattr(groups, "COSTLY", 0)
    monkeypatch.setattr(groups, "COSTLY_FOR_CURVES", 0)
    monkeypatch.setattr(groups, "MAX_WORK", 1)


# In 22, a sample that is made for a larger μ misses nearly all of the tail at the limit.
@pytest.mark.parametrize("seed", [1, 2, 3, 22])
def test_the_error_is_true_with_few_points(seed, monkeypatch):
    fine = ll.hybrid_cls(held(seed))
    make_costly(monkeypatch)
    rough = ll.hybrid_cls(held(seed))
    assert rough.error < 0.03 * fine.observed
    assert abs(rough.observed - fine.observed) < 3 * math.hypot(rough.error, fine.error)


def test_the_band_and_curves_share_a_bounded_number_of_points(monkeypatch):
    fine = ll.hybrid_cls(generated(22, 58))
    mu = np.linspace(0, 1.2 * fine.observed, 50)
    band, cls, clsb = fine.expected, fine.cls(mu), fine.clsb(mu)
    make_costly(monkeypatch)
    drawn, sample = [], Space.sample

    def counted(space, scores, *rest):
        drawn.append(len(scores))
        return sample(space, scores, *rest)

    monkeypatch.setattr(Space, "sample", counted)
    rough = ll.hybrid_cls(generated(22, 58))
    assert rough.expected == pytest.approx(band, rel=0.03)
    assert rough.cls(mu) == pytest.approx(cls, rel=0.1)
    assert rough.clsb(mu) == pytest.approx(clsb, rel=0.1)
    assert rough.expected_cls(mu).shape == (5, 50)
    assert sum(drawn) < 15_000


def test_the_band_of_many_bins_against_toys():
    """The band joins bins of nearly equal s/b, and the toys do not."""
    x = np.linspace(0, 1, 400)
    s, b = np.exp(-(((x - 0.4) / 0.15) ** 2)), 30 * np.exp(-x)
    model = channels(s, b, b.round(), [ll.nuisance("x", {"b": 1.02})])
    result, rng = ll.hybrid_cls(model), np.random.default_rng(0)
    b = likelihood_of(model).yields(rng.normal(size=(20_000, 1)))[1]
    for sigmas in 0, 1:
        mu, level = result.expected[2 + sigmas], special.ndtr(sigmas)
        weights = np.log1p(mu * s / (30 * np.exp(-x)))
        threshold = np.quantile(rng.poisson(b) @ weights, level)
        inside = (rng.poisson(b + mu * s) @ weights <= threshold).sum()
        assert inside == pytest.approx(0.05 * level * len(b), abs=4 * math.sqrt(inside))


def test_a_threshold_far_above_the_means_holds_every_outcome():
    """Newton's first step overshoots here, as far as the bound on the tilt."""
    weights, means = np.array([1.0, 1e-3]), np.array([[1e-3, 1e3]])
    assert saddlepoint.log_tail(weights, 1e3, means, upper=False) == pytest.approx(0, abs=1e-12)
    assert saddlepoint.saddlepoint(weights, 1e200, means)[0] == -saddlepoint.MAX_GROWTH


def test_a_deficit_that_a_few_points_carry_is_refused():
    """CL_b is near 10⁻³⁰."""
    with pytest.raises(ll.NoAnswerError, match=r"so far below .* use the asymptotic limit"):
        ll.hybrid_cls(held(166))
