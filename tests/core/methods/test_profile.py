"""The profile likelihood and asymptotic CLs, against independent fits."""

import mpmath
import numpy as np
import pytest
from scipy import optimize

import limitlab as ll
from limitlab.likelihood import blocks
from limitlab.likelihood.likelihood import likelihood_of
from tests.core import slow_reference as slow
from tests.core.experiments import SHAPES, experiment


@pytest.mark.parametrize("seed", range(45))
def test_t_against_a_search_over_a_grid(seed):
    setup = experiment(seed, tops=(30, 300)) | {"sigma_b": (0.1, 0.4, 1)[seed // 15]}
    setup |= {"b": setup["b"] + 0.1} if "b" in setup else {}
    mu = np.array([0.01, 0.1, 0.6, 3]) * (setup["n"] + 2)
    expected = [slow.deviance(mu=each, **setup) for each in mu]
    assert ll.profile(ll.counting(**setup)).t(mu) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize(
    ("n", "sigma", "mu"), [(1e9, 1, 5e8), (1e9, 1e-5, 7e4), (3, 1e-4, 4), (0, 0.01, 2)]
)
def test_t_tilde_at_a_billion_against_mpmath(n, sigma, mu):
    def deviance(mu):
        def mean(eta):
            return mu + 10**9 * (1 + mpmath.mpf(sigma)) ** eta

        def slope(eta):
            return (1 - n / mean(eta)) * (mean(eta) - mu) * mpmath.log1p(sigma) + eta

        eta = mpmath.findroot(slope, (-1e6, 1), solver="bisect", maxsteps=300, verify=False)
        return 2 * (mean(eta) - n * mpmath.log(mean(eta))) + eta**2

    with mpmath.workdps(50):
        exact = float(deviance(mu) - deviance(0))
    fit = ll.profile(ll.counting(n=n, b=1e9, sigma_b=sigma))
    assert fit.t_tilde(mu) == pytest.approx(exact, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("constraint", SHAPES)
@pytest.mark.parametrize(("n", "m"), [(0, 0), (0, 3), (1, 0), (3, 0), (20, 10)])
@pytest.mark.parametrize("tau", [2, 0.344072])
def test_vanishing_widths_meet_the_closed_form(constraint, n, m, tau):
    mu = np.array([-5, -0.5, 0, 2, 9])
    closed = ll.profile(ll.counting(n=n, m=m, tau=tau))
    fitted = ll.profile(
        ll.counting(n=n, m=m, tau=tau, sigma_s=1e-6, sigma_b=1e-6, constraint=constraint)
    )
    assert fitted.t(mu) == pytest.approx(closed.t(mu), rel=1e-9, abs=1e-9)
    assert fitted.b_profiled(mu) == pytest.approx(closed.b_profiled(mu), abs=1e-6)
    assert (fitted.mu_hat, fitted.b_hat) == (n - m / tau, m / tau)


@pytest.mark.parametrize(
    ("setup", "mu", "t"),
    [
        ({"n": 3, "b": 2}, -2.5, np.inf),
        ({"n": 0, "b": 2}, -2, 0),
        ({"n": 3, "b": 0, "sigma_s": 0.2}, -1, np.inf),
        ({"n": 3, "b": 0, "sigma_b": 0.2}, 0, np.inf),
        ({"n": 0, "b": 2, "sigma_b": 1}, -4, 1),
        # The fit must leave the boundary that it meets: t = 2(s + b) − Σ (yield·σ)².
        (
            {"n": 0, "b": 4.5, "sigma_s": 0.64, "sigma_b": 0.18, "constraint": "normal"},
            -1.9,
            3.065244,
        ),
        ({"n": 0, "b": 3e8, "sigma_b": 0.5, "constraint": "normal"}, 1.5, 4 + 3),
    ],
)
def test_a_mean_never_goes_below_zero(setup, mu, t):
    assert ll.profile(ll.counting(**setup)).t(mu) == pytest.approx(t, abs=1e-9)


def test_the_three_statistics_differ_as_defined():
    deficit, excess = (ll.profile(ll.counting(n=n, m=8, sigma_b=0.1)) for n in (3, 20))
    assert deficit.t_tilde(5) == pytest.approx(deficit.t(5) - deficit.t(0))
    assert deficit.q_tilde(5) == deficit.t_tilde(5)
    assert excess.t_tilde([5, 30]) == pytest.approx(excess.t([5, 30]))
    assert excess.q_tilde([5, 30]) == pytest.approx([0, excess.t(30)])
    assert excess.t_tilde(excess.interval(0.9)) == pytest.approx(2.705543454)


@pytest.mark.parametrize("constraint", SHAPES)
@pytest.mark.parametrize("background", [{"m": 8}, {"b": 6}])
def test_the_ridge_of_the_surface_is_the_profile(constraint, background):
    model = ll.counting(n=5, sigma_s=0.2, sigma_b=0.25, constraint=constraint, **background)
    fit, mu = ll.profile(model), np.array([-2.0, 1.0, 8.0])
    ridge = fit.b_profiled(mu)
    assert fit.surface(mu, ridge) == pytest.approx(fit.t(mu), abs=1e-8)
    assert (fit.surface(mu, ridge * [[0.95], [1.05]]) > fit.t(mu)).all()


@pytest.mark.parametrize("n", [0, 5, 2e8])
def test_a_truncated_normal_signal_levels_off(n):
    def model(sigma_s):
        return ll.counting(n=n, m=800, tau=100, sigma_b=0.1, sigma_s=sigma_s, constraint="normal")

    with pytest.raises(ll.NoAnswerError, match="levels off"):
        ll.asymptotic_cls(model(0.62))
    with pytest.raises(ll.NoAnswerError, match=r"\+2σ.*levels off"):
        _ = ll.asymptotic_cls(model(0.3)).expected


def _channels(counts):
    channels = [
        ll.channel(f"c{i}", n, {"s": 1.0 + i}, {"top": 4.0, "fakes": 2.0 + i})
        for i, n in enumerate(counts)
    ]
    nuisances = [ll.nuisance("top", {"top": 1.3}), ll.nuisance("fakes", {"fakes": 1.5, "s": 1.1})]
    return ll.Model(channels, nuisances, [("top", "fakes", 0.4)])


@pytest.mark.parametrize("counts", [(9, 14), (4, 2), (0, 3), (0, 0)])
def test_several_channels_against_a_general_minimiser(counts):
    n, precision = np.array(counts), np.linalg.inv([[1, 0.4], [0.4, 1]])

    def means(x):
        return (
            x[0] * np.array([1, 2]) * 1.1 ** x[2] + 4 * 1.3 ** x[1] + np.array([2, 3]) * 1.5 ** x[2]
        )

    def objective(x):
        mean = np.maximum(means(x), 1e-30)
        return 2 * (mean - n * np.log(mean)).sum() + x[1:] @ precision @ x[1:]

    def lowest(bound):
        limits = {
            "bounds": [bound, (-9, 9), (-9, 9)],
            "constraints": {"type": "ineq", "fun": means},
        }
        return optimize.minimize(
            objective, [bound[0] or 0, 0, 0], method="SLSQP", tol=1e-13, **limits
        )

    fit, best = ll.profile(_channels(counts)), lowest((None, None))
    assert [fit.mu_hat, *fit.theta_hat.values()] == pytest.approx(best.x, abs=1e-5)
    assert fit.t(3) == pytest.approx(lowest((3, 3)).fun - best.fun, abs=1e-7)


def test_eliminating_each_bins_own_parameters_changes_no_fit(monkeypatch):
    channels = _channels((30, 2, 0, 12)).channels
    extra = [
        ll.nuisance("shape", {"top": ll.Shift(0.5, -0.3), "s": ll.Polynomial(1.2, 0.9)}),
        ll.nuisance("scale", ["fakes"], ll.Free()),
        ll.nuisance("top", {"top": (0.8, 1.4), "fakes": ll.Linear(1.1)}),
        *(ll.nuisance(f"g{i}", [(f"c{i}", "top")], ll.Gamma(0.3)) for i in range(4)),
        *(ll.nuisance(f"h{i}", {(f"c{i}", "top"): ll.Shift(1, -0.4)}) for i in range(3)),
    ]
    model = ll.Model(channels, extra)
    dense = ll.asymptotic_cls(model)
    monkeypatch.setattr(blocks, "FEW_PARAMETERS", 0)
    monkeypatch.setattr(blocks, "ARRAY_COST", 0)
    likelihood_of.cache_clear()
    assert likelihood_of(model).blocks.n_local == 2
    by_bin = ll.asymptotic_cls(model)
    likelihood_of.cache_clear()
    assert (by_bin.observed, *by_bin.expected) == pytest.approx(
        (dense.observed, *dense.expected), rel=1e-8
    )


@pytest.mark.parametrize("n", [40, 1e4, 1e9])
def test_a_free_background_leaves_the_limit_without_one(n):
    free = ll.Model([ll.channel("c", n, {"s": 1}, {"b": 1})], [ll.nuisance("f", ["b"], ll.Free())])
    result = ll.asymptotic_cls(free)
    assert result.profile.t_tilde([0, n / 2]) == pytest.approx([0, 0], abs=1e-9)
    t = ll.profile(ll.counting(n=n, b=0)).t(result.observed)
    assert t == pytest.approx(1.959963985**2, rel=1e-6)


def test_a_mu_that_no_parameters_allow_has_infinite_t():
    channels = [ll.channel(f"c{n}", n, {"s": 1}, {"b": 2}) for n in (0, 3)]
    opposed = ll.nuisance("a", {("c0", "b"): 1.3, ("c3", "b"): 1 / 1.3})
    fit = ll.profile(ll.Model(channels, [opposed]))
    assert np.isfinite(fit.t([-1.9, -2.1, -50])).tolist() == [True, False, False]


def test_a_mismatch_that_is_cheap_to_mend_is_still_mended():
    wide = ll.profile(ll.counting(n=17, b=20, sigma_s=2, constraint="gamma"))
    assert np.diff(wide.t([1e20, 1e25]))[0] == pytest.approx(2 * np.log(1e5) / 2**2)
    setup = {"n": 1e5, "m": 1e5, "tau": 1e6, "sigma_s": 5, "sigma_b": 1e-6}
    with pytest.raises(ll.NoAnswerError, match="levels off"):
        ll.asymptotic_cls(ll.counting(**setup, constraint="normal"), 0.5)


@pytest.mark.parametrize(
    "setup",
    [{"n": 1e9, "b": 20, "sigma_s": 0.3, "sigma_b": 1e-6}, {"n": 9e8, "b": 1e9, "sigma_b": 1}],
)
def test_limits_where_a_truncated_normal_factor_reaches_zero(setup):
    result = ll.asymptotic_cls(ll.counting(**setup, constraint="normal"))
    before, after = result.cls(result.observed * np.array([1 - 1e-8, 1 + 1e-8]))
    assert before > 0.05 > after
