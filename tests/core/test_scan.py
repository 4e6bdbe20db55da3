import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab import scan
from tests.core.experiments import SHAPES

SINGLE = {
    scan.hybrid_limit: lambda model: ll.hybrid_cls(model).observed,
    scan.bayesian_limit: lambda model: ll.bayesian(model).observed,
    scan.asymptotic_limit: lambda model: ll.asymptotic_cls(model).observed,
    scan.hybrid_significance: lambda model: ll.significance(model, "hybrid").z,
    scan.asymptotic_significance: lambda model: ll.significance(model).z,
}


@pytest.mark.parametrize("function", SINGLE)
@pytest.mark.parametrize("constraint", SHAPES)
@pytest.mark.parametrize("source", ["b", "m"])
def test_a_scan_equals_a_loop(function, constraint, source):
    arrays = {"n": np.array([[0], [4], [90]]), source: [0, 3, 3, 50], "s": [1, 2, 3, 4]}
    arrays |= {"sigma_s": [0.1, 0, 0.15, 0], "sigma_b": [[0.3], [0], [0.2]]}
    arrays |= {"tau": [1, 1, 3, 0.5]} if source == "m" else {}
    values = function(**arrays, constraint=constraint)
    for index in np.ndindex(3, 4):
        one = {name: np.broadcast_to(x, (3, 4))[index] for name, x in arrays.items()}
        expected = SINGLE[function](ll.counting(**one, constraint=constraint))
        assert values[index] == pytest.approx(expected, rel=1e-7)


def test_expected_limits():
    setup = {"s": 2, "m": 12, "tau": 3, "sigma_s": 0.2, "sigma_b": 0.3}
    model, sigmas = ll.counting(n=4, **setup), np.arange(-2, 3)
    hybrid, asymptotic = ll.hybrid_cls(model).expected, ll.asymptotic_cls(model).expected
    assert scan.expected_hybrid_limit(sigmas, **setup).tolist() == pytest.approx(hybrid, rel=1e-8)
    assert scan.expected_asymptotic_limit(sigmas, **setup).tolist() == pytest.approx(
        asymptotic, rel=1e-7
    )


def test_entries_without_a_limit_are_masked():
    setup = {"n": 5, "b": 3, "sigma_s": [0, 0.1, 0.3, 0.7], "constraint": "normal"}
    assert scan.limit_ratio(**setup).mask.tolist() == [False, False, True, True]
    assert scan.asymptotic_limit(**setup).mask.tolist() == [False, False, False, True]
    assert scan.limit_ratio(**setup, flat_in="yield").tolist() == [1, 1, 1, 1]


def test_a_bad_entry_is_named():
    with pytest.raises(ll.InputError, match="b must be at least 0, not -2"):
        scan.hybrid_limit(3, b=[1, -2])


def test_expected_counts_with_a_control_region_are_negative_binomial_quantiles():
    """At τ = 1, P(N ≤ m) is exactly ½, so the median is m at any size."""
    m, sigmas = np.array([0, 7, 3e4, 5e5, 1e9]), np.array([[-5], [-2], [1], [4]])
    assert (scan.expected_count(0, m=m, tau=1) == m).all()
    quantiles = stats.nbinom.ppf(stats.norm.cdf(sigmas), m[:-1] + 1, 0.5)
    assert (scan.expected_count(sigmas, m=m[:-1], tau=1) == quantiles).all()
    with pytest.raises(ll.InputError, match="sigmas must be between"):
        scan.expected_count(-30, b=1e5, sigma_b=0.2)
