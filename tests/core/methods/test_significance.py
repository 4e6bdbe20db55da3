import mpmath
import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab.numerics import poisson
from tests.core import slow_reference as slow
from tests.core.experiments import SHAPES


@pytest.mark.parametrize(
    ("n", "m", "tau"), [(1, 0, 1), (3, 9, 1), (60, 3, 2), (900, 5, 10), (5000, 40, 0.01)]
)
def test_hybrid_with_a_control_region_is_the_binomial_test(n, m, tau):
    exact = mpmath.log(mpmath.betainc(n, m + 1, 0, 1 / mpmath.mpf(1 + tau), regularized=True))
    result = ll.significance(ll.counting(n=n, m=m, tau=tau), "hybrid")
    assert result.log_p_value == pytest.approx(float(exact), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("constraint", SHAPES)
def test_hybrid_with_widths(constraint):
    setup = {"m": 6, "tau": 2, "sigma_b": 0.3, "constraint": constraint}
    _, (b, weights) = slow.priors(20, **setup)
    p_value = ll.significance(ll.counting(n=20, **setup), "hybrid").p_value
    assert p_value == pytest.approx(stats.poisson.sf(19, b) @ weights, rel=1e-7)


@pytest.mark.parametrize("method", ["asymptotic", "hybrid"])
def test_edge_cases(method):
    def z(**setup):
        return ll.significance(ll.counting(**setup), method).z

    assert z(n=0, b=0) == z(n=0, m=0) == z(n=2, b=30) == z(n=1e6, m=2e6, sigma_b=0.1) == 0
    assert z(n=1, b=0) == np.inf
    assert z(n=1e9 + 50 * 1e9**0.5, b=1e9) == pytest.approx(50, rel=1e-3)
    assert z(n=1e9, b=1e5, sigma_b=0.1) == pytest.approx(np.log(1e4) / np.log(1.1), rel=1e-4)


@pytest.mark.parametrize("n", [0, 2.5, 150, 300, 10**4, 10**7])
@pytest.mark.parametrize("z", [-60, -9, -4.6, -3.9, 0, 4.1, 12, 500])
def test_poisson_tails_against_their_series(n, z):
    mean = (n + 1) * np.exp(z / np.sqrt(n + 1))
    with mpmath.workdps(40):
        x, a = mpmath.mpf(mean), mpmath.mpf(n) + 1
        log_term = float(a * mpmath.log(x) - x - mpmath.loggamma(a + 1))
    if z <= 0:
        terms = np.cumprod(mean / (n + 1 + np.arange(1, 60_000)))
        assert poisson.log_sf(n, mean) == pytest.approx(
            log_term + np.log1p(terms.sum()), rel=1e-9, abs=1e-9
        )
    elif n % 1 == 0:
        terms = np.cumprod(np.maximum(n + 1 - np.arange(60_000), 0) / mean)
        assert poisson.log_cdf(n, mean) == pytest.approx(log_term + np.log(terms.sum()), rel=1e-9)
    else:
        exact = mpmath.log(mpmath.gammainc(n + 1, mean, regularized=True))
        assert poisson.log_cdf(n, mean) == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.parametrize("n", [5230, 3.7e6, 8e10])
def test_an_enormous_excess_over_a_product_of_priors(n):
    narrow = ll.counting(n=n, m=1, sigma_b=1e-8, constraint="normal")
    exact = np.log(n + 2) - (n + 1) * np.log(2)  # the binomial test, for m = 1 and τ = 1
    assert ll.significance(narrow, "hybrid").log_p_value == pytest.approx(exact, rel=1e-5)
