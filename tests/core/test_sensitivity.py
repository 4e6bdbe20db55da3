import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from limitlab import scan
from limitlab.sensitivity import (
    Plan,
    at_exposure,
    exposure_needed,
    limit_floor,
    signal_needed,
    significance_ceiling,
)
from limitlab.sensitivity.plan import median_count
from tests.core.experiments import SHAPES

ROOT = Path(__file__).parents[2]
SIGMAS = np.arange(-2, 3)
METHODS = {"hybrid": ll.hybrid_cls, "asymptotic": ll.asymptotic_cls}
PLANS = [
    Plan(5, 8, tau=1, sigma_b=0.1),
    Plan(1.3, 0.4),
    Plan(0.7, 6, sigma_s=0.2, sigma_b=0.3, constraint="gamma", widths_shrink=True),
    Plan(9, 3, tau=4, sigma_s=0.1, sigma_b=0.2, constraint="normal", control_grows=False),
    Plan(2, 0, tau=2),
]


def model_of(plan, n=0):
    widths = {"sigma_s": plan.sigma_s, "sigma_b": plan.sigma_b, "constraint": plan.constraint}
    source = {"m": plan.tau * plan.b, "tau": plan.tau} if plan.tau else {"b": plan.b}
    return ll.counting(n, plan.s, **source, **widths)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("plan", PLANS)
def test_bands_equal_a_loop_over_projected_models(plan, method):
    exposures = [0.3, 1, 17, 900, 1e5]
    bands = plan.limit(exposures, method, sigmas=SIGMAS[:, None], cl=0.9)
    growth = {"control_grows": plan.control_grows, "widths_shrink": plan.widths_shrink}
    for exposure, band in zip(exposures, bands.T, strict=True):
        model = at_exposure(model_of(plan), exposure, **growth)
        assert band == pytest.approx(METHODS[method](model, cl=0.9).expected, rel=2e-7)


@pytest.mark.parametrize("constraint", SHAPES)
@pytest.mark.parametrize("source", ["b", "m"])
@pytest.mark.parametrize("cl", [0.68, 0.9999999])
def test_sums_over_counts_equal_the_quadrature(constraint, source, cl):
    setup = {source: np.array([0, 0.02, 7, 300, 5000]), "constraint": constraint}
    setup |= {"sigma_b": [[0], [1e-3], [0.3], [2]], "sigma_s": [[0.1], [1], [0], [0.4]]}
    counts = scan.expected_count(SIGMAS[:, None, None], **setup)
    summed = scan.expected_hybrid_limit(SIGMAS[:, None, None], cl=cl, **setup)
    np.testing.assert_allclose(summed, scan.hybrid_limit(counts, cl=cl, **setup), rtol=2e-7)
    ratio, expected = scan.expected_limit_ratio(**setup), scan.limit_ratio(counts[2], **setup)
    np.testing.assert_allclose(ratio.filled(0), expected.filled(0), rtol=2e-7)


def test_expected_counts_are_quantiles():
    m = np.array([0, 3, 8, 500, 9000])
    counts = scan.expected_count(SIGMAS[:, None], m=m, tau=3)
    assert (counts == stats.nbinom.ppf(stats.norm.cdf(SIGMAS[:, None]), m + 1, 0.75)).all()
    assert (scan.expected_count(m=m, tau=1) == m).all()  # P(N ≤ m) is exactly a half


def test_the_median_count():
    means = np.append(np.linspace(0, 30, 3001), [1234.6, 1234.7, 1e6 + 0.5])
    assert (median_count(means) == stats.poisson.median(means)).all()


def test_significances_match_their_closed_forms():
    s, b, tau = np.array([[0.5], [5], [60]]), np.array([0.5, 8, 400]), 2
    plan, n, m = Plan(s, b, tau=tau), s + b, tau * b
    assert plan.significance(4, "s_over_root_b") == pytest.approx(2 * s / np.sqrt(b))
    known = np.sqrt(2 * (n * np.log1p(s / b) - s))
    assert plan.significance(1, "known_background") == pytest.approx(known)
    assert Plan(s, b).significance(1, "asymptotic") == pytest.approx(known)
    # Li and Ma, ApJ 272, 317, eq. 17.
    on_off = n * np.log((1 + tau) * n / (n + m)) + m * np.log((1 + tau) * m / (tau * (n + m)))
    assert plan.significance(1, "asymptotic") == pytest.approx(np.sqrt(2 * on_off))
    count = stats.poisson.median(n)
    binomial = stats.binom.sf(count - 1, count + m, 1 / (1 + tau))
    assert plan.significance() == pytest.approx(np.maximum(stats.norm.isf(binomial), 0))


def test_a_log_normal_signal_parts_the_limits_by_a_known_factor():
    width = np.array([0, 0.2, 1])
    ratio = Plan(1, [[0], [8]], tau=1, sigma_s=width, sigma_b=0.1).limit_ratio()
    assert ratio == pytest.approx(np.tile(np.exp(np.log1p(width) ** 2), (2, 1)), rel=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1e-5, 0.1, 1])
def test_floor_and_ceiling_of_a_log_normal_background(method, width):
    plan = Plan(5 * width, 8, tau=1, sigma_b=width)
    floor = plan.b / plan.s * (1 - (1 + width) ** stats.norm.ppf(0.025))
    assert limit_floor(plan, method) == pytest.approx(floor, rel=1e-4)
    ceiling = math.log1p(plan.s / plan.b) / math.log1p(width)
    assert significance_ceiling(plan, method) == pytest.approx(ceiling, rel=1e-4)
    shrinking = replace(plan, widths_shrink=True)
    assert (limit_floor(shrinking, method), significance_ceiling(shrinking)) == (0, math.inf)


def test_floor_and_ceiling_of_a_fixed_control_region():
    plan, prior = Plan(5, 8, tau=2, control_grows=False), stats.gamma(17, scale=1 / 2)
    assert limit_floor(plan) == pytest.approx((prior.median() - prior.ppf(0.025)) / 5, rel=1e-6)
    assert significance_ceiling(plan) == pytest.approx(stats.norm.isf(prior.sf(13)), rel=1e-6)


def reaches(plan, exposure, goal, method):
    if goal == "exclusion":
        return plan.limit(exposure, method) <= 1
    return plan.significance(exposure, method) >= goal


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("goal", ["exclusion", 3])
@pytest.mark.parametrize("plan", PLANS)
def test_what_is_needed_is_enough_and_no_less_is(plan, goal, method):
    less = np.append(np.linspace(0.3, 0.999, 700), 1 - 1e-6)
    exposure = exposure_needed(plan, goal, method).value
    assert reaches(plan, exposure * (1 + 1e-7), goal, method)
    assert not reaches(plan, exposure * less, goal, method).any()
    s = signal_needed(plan, goal, method).value
    assert reaches(replace(plan, s=s * (1 + 1e-7)), 1, goal, method)
    assert not reaches(replace(plan, s=s * less), 1, goal, method).any()


def test_without_background_one_event_discovers_and_three_exclude():
    plan = Plan(2, 0)
    assert signal_needed(plan, 5).value == pytest.approx(math.log(2))
    assert exposure_needed(plan, 5).value == pytest.approx(math.log(2) / 2)
    assert exposure_needed(plan, "exclusion").value == pytest.approx(math.log(20) / 2)


def test_large_counts_need_the_gaussian_amounts():
    plan = Plan(1e4, 1e9)
    assert exposure_needed(plan, 5).value == pytest.approx(250, rel=1e-4)
    assert exposure_needed(plan, "exclusion").value == pytest.approx(38.4146, rel=1e-4)
    assert signal_needed(plan, 3).value == pytest.approx(3 * 1e9**0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("plan", "goal", "method", "reason"),
    [
        (Plan(0, 3), 3, "hybrid", "no signal"),
        (Plan(1, 8, sigma_b=0.3), "exclusion", "hybrid", "background's uncertainty, the limit"),
        (Plan(5, 8, tau=1, control_grows=False), 3, "asymptotic", "control region's fixed size"),
        (Plan(5, 8, sigma_s=0.6, constraint="normal"), "exclusion", "asymptotic", "may be zero"),
        (Plan(1, 1e9), 5, "hybrid", "10¹² events"),
    ],
)
def test_never_has_a_reason(plan, goal, method, reason):
    needed = exposure_needed(plan, goal, method)
    assert needed.value == math.inf
    assert reason in str(needed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Plan(-1, 3), "s must be at least 0"),
        (lambda: Plan(1, 3, sigma_b=30), "it is relative"),
        (lambda: Plan([1, 2], [1, 2, 3]), "broadcast"),
        (lambda: Plan(1, 3, tau=0), "tau must be above 0"),
        (lambda: Plan(1, 3).limit(0), "exposure must be above 0"),
        (lambda: Plan(1, 3).limit(1e12), "at most 10¹² events"),
        (lambda: Plan(1, 3).limit(1, "bayes"), "method must be one of"),
        (lambda: signal_needed(Plan(1, 3), "discovery"), "goal must be"),
        (lambda: limit_floor(Plan([1, 2], 3)), "single numbers"),
        (lambda: at_exposure(ll.counting(1, b=3), 1e13), "times the exposure"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ll.InputError, match=message):
        call()


def test_a_projection_scales_shifts_and_can_leave_control_channels_alone():
    model = ll.Model(
        [ll.channel("on", 9, {"x": 2}, {"bkg": 4}), ll.channel("off", 30, None, {"bkg": 10})],
        [ll.nuisance("scale", ["bkg"], ll.Free()), ll.nuisance("shift", {"bkg": ll.Shift(1e-6)})],
    )
    fitted = 39 / 14
    assert [c.n for c in at_exposure(model, 4).channels] == pytest.approx(
        [16 * fitted, 40 * fitted]
    )
    fixed = at_exposure(model, 4, control_grows=False, widths_shrink=True)
    assert [c.n for c in fixed.channels] == pytest.approx([16 * fitted, 10 * fitted])
    assert [e.response.up for e in fixed.nuisances[1].effects] == pytest.approx([2e-6, 5e-7])


@pytest.mark.parametrize(
    "path", sorted((ROOT / "assets" / "models").glob("*.toml")), ids=lambda p: p.stem
)
def test_when_everything_improves_the_limit_falls_as_the_root_of_the_exposure(path):
    models = (at_exposure(ll.load(path), x, widths_shrink=True) for x in (1e4, 1e6))
    near, far = (ll.asymptotic_cls(model) for model in models)
    assert near.observed == pytest.approx(near.expected[2], rel=1e-5)
    assert near.observed / far.observed == pytest.approx(10, rel=0.01)
