"""What each lesson says, against the core and against formulae written out here.

The fixed numbers of a question are checked once. Live sentences are checked along their controls.
"""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, stats

import limitlab as ll
from limitlab import data_model
from limitlab.sensitivity import Plan, significance_ceiling
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.teaching.catalogue import LESSONS
from limitlab_dashboard.teaching.place import Place
from limitlab_dashboard.teaching.setting import free, held, opening
from limitlab_dashboard.teaching.words import fill
from limitlab_dashboard.text import headline, number
from tests.dashboard.helpers import OPENING

approx = pytest.approx


def says(name, step, **moved):
    """All the words of a step with its controls moved, without their emphasis."""
    lesson = LESSONS[name]
    place = Place(lesson, step)
    assert set(moved) <= free(place)
    values = {**OPENING, **opening(place), "view": "lessons", "lesson": name, "step": step}
    values |= {k: x if isinstance(x, str) else float(x) for k, x in moved.items()}
    analysis = Analysis(values | held(values))
    sources = [place.step.text, *(f"[{k}: {x}]" for k, x in place.step.readouts.items())]
    return " ".join(fill(x, analysis) for x in sources).replace("**", "").replace("\u00a0", " ")


def answers(name):
    """The right answer with its reply, and all the others."""
    found = {True: "", False: ""}
    for answer in LESSONS[name].answers.values():
        found[answer.right] += f"{answer.text}. {answer.reply} "
    return found[True], found[False]


def percent(share):
    return f"{number(100 * share)}%"


def grid(**axes):
    return pytest.mark.parametrize(list(axes), list(itertools.product(*axes.values())))


def poisson_t(n, mean):
    return 2 * (stats.poisson.logpmf(n, n) - stats.poisson.logpmf(n, mean))


def limits(model, **prior):
    return ll.hybrid_cls(model).observed, ll.bayesian(model, **prior).observed


def two_channels(n_1=2, b_1=0.5, n_2=4, b_2=6):
    channels = ("one", n_1, 1, b_1), ("two", n_2, 2, b_2)
    return ll.Model([ll.channel(c, n, {"s": s}, {"b": b}) for c, n, s, b in channels])


def test_1_five_on_three_is_no_surprise():
    five, six = (ll.significance(ll.counting(n=n, b=3), "hybrid").p_value for n in (5, 6))
    right, wrong = answers("excess")
    assert f"once in {1 / five:.0f} runs. The chance is {percent(five)}" in right
    assert 1 / 6 < five < 1 / 5
    assert "Even 6 or more" in wrong
    assert six > 1 / 20
    assert (1 / stats.norm.sf(3), 1 / stats.norm.sf(5)) == approx((740, 3.5e6), rel=0.005)


@grid(n=[0, 5, 10, 16], b=[0.5, 3, 20])
def test_1_the_p_value_and_the_best_fit(n, b):
    p, text = stats.poisson.sf(n - 1, b), says("excess", 2, n=n, b=b)
    assert f"they hold {percent(p)}" in text
    z = stats.norm.isf(p)
    assert ("passes 5σ" if z >= 5 else "passes 3σ" if z >= 3 else "short of 3σ") in text
    best, text = ll.profile(ll.counting(n=n, b=b)).mu_hat, says("excess", 4, n=n, b=b)
    assert (f"like $s$ = {number(best)} best" if best > 0 else "no signal best") in text
    assert f"{percent(p)} of the time" in text
    assert data_model.probability(np.arange(99), s=2, b=b).sum() == approx(1)


@grid(n=[0, 3, 5, 12], s=[0, 2.5])
def test_1_the_likelihood_is_the_height_of_one_bar(n, s):
    text = says("excess", 3, n=n, s=s)
    assert f"height is {number(stats.poisson.pmf(n, s + 3))}" in text
    peak = np.argmax(data_model.probability(n, s=np.arange(30), b=3))
    assert (f"peaks at $s$ = {peak}," if peak else "any signal makes the fit worse") in text


def test_2_the_sceptic_splits_the_difference():
    fit = ll.profile(ll.counting(n=20, m=10))
    assert f"$b$ = {number(fit.b_profiled(0))}," in answers("control-region")[0]
    assert (fit.mu_hat, fit.b_hat) == approx((10, 10))
    assert "expects 20 in the signal region, where you saw 20, and 10 in" in says(
        "control-region", 2, s=10, b=10
    )
    assert fit.surface(13, 7) < fit.surface(13, 13)  # the slant
    for b, verdict in (15, "on it"), (16, "higher"), (14, "lower"):
        assert verdict in says("control-region", 3, s=0, b=b)


@grid(n=[3, 20], m=[2, 10], s=[0, 4, 12])
def test_2_the_profile_is_the_outline_of_the_hill(n, m, s):
    b = np.linspace(0, 40, 400_001)
    hill = stats.poisson.pmf(n, s + b) * stats.poisson.pmf(m, b)
    height = hill.max() / (stats.poisson.pmf(n, n) * stats.poisson.pmf(m, m))
    text = says("control-region", 4, n=n, m=m, s=s)
    assert f"through $b$ = {number(b[hill.argmax()])}, at {percent(height)}" in text
    assert f"m/τ$ = {m} and" in text
    assert f"n − m/τ$ = {number(n - m)}." in text


def test_3_counting_the_background_costs_a_third():
    known, counted = (ll.significance(ll.counting(n=20, **x)).z for x in ({"b": 10}, {"m": 10}))
    assert f"excess is {known:.1f}σ" in says("unknown-background", 1)
    assert f"about {counted:.1f}σ" in answers("unknown-background")[0]
    assert 1 - counted / known == approx(1 / 3, abs=0.01)


@grid(n=[0, 7, 20], s=[0, 3, 25])
def test_3_refitting_never_makes_a_fit_worse(n, s):
    known, counted = poisson_t(n, s + 10), ll.profile(ll.counting(n=n, m=10)).t(s)
    assert counted <= known
    text = says("unknown-background", 2, n=n, s=s)
    assert f"gets $t_s$ = {number(known)}." in text
    assert f"and gets {number(counted)}." in text


@grid(tau=[0.2, 1, 30], b=[10, 40])
def test_3_the_errors_add_in_quadrature(tau, b):
    fit = ll.profile(ll.counting(n=50, m=tau * b, tau=tau))
    error = math.sqrt(2e-4 / fit.t(fit.mu_hat + np.array([-0.01, 0.01])).sum())
    text = says("unknown-background", 4, n=50, b=b, tau=tau)
    assert f"measured to ±{number(error)}, where a known background would give ±7.07" in text
    many = ll.profile(ll.counting(n=5e5, m=1e4 * tau * b, tau=tau))
    assert many.t(many.mu_hat + 100 * error) == approx(1, abs=0.01)
    text = says("unknown-background", 3, tau=tau)
    assert "$m/τ$ stays at 10." in text
    assert f"±{number(stats.poisson.std(10 * tau) / tau)} events" in text
    assert ("control region is now the larger" in text) == (tau < 0.5)


def test_4_the_fit_goes_negative_and_is_unbiased():
    model = ll.counting(n=3, b=8)
    assert f"At $s$ = {number(ll.profile(model).mu_hat)}." in answers("negative-signal")[0]
    assert f"once in {1 / ll.hybrid_cls(model).clb:.0f} runs" in says("negative-signal", 1)
    fits = np.array([ll.profile(ll.counting(n=n, b=8)).mu_hat for n in range(50)])
    chances = stats.poisson.pmf(np.arange(50), 9)
    assert fits @ chances == approx(1)
    assert fits.clip(0) @ chances > 1.5


@grid(n=[0, 3, 8, 15], s=[0.5, 2, 12])
def test_4_the_three_statistics(n, s):
    t, zero = poisson_t(n, s + 8), poisson_t(n, 8)
    tilde = t - zero * (n < 8)
    q = tilde * (s >= n - 8)
    moved, sided, last = (says("negative-signal", step, n=n, s=s) for step in (2, 3, 4))
    assert (f"{number(t)} becomes {number(tilde)}" if n < 8 else "nothing to mend") in moved
    assert (f"agree, at {number(q)}" if q else "want more signal") in sided
    for value, words in (t, "asks"), (tilde, "allows"), (q, "also"):
        assert f"= {number(value)} {words}" in last


def test_5_a_quiet_year_excludes_everything():
    method = ll.hybrid_cls(ll.counting(n=0, b=4))
    right, wrong = answers("bad-luck")
    assert (
        f"All of them, even zero. The background alone gives no events only {method.clb:.1%}"
        in right
    )
    assert f"above {method.observed:.0f} events. That is what CLs says" in wrong
    s = np.linspace(0, 5, 11)
    assert method.clsb(s) == approx(np.exp(-s - 4))
    assert method.cls(s) == approx(np.exp(-s))
    assert f"5% at {method.observed:.3f} events" in says("bad-luck", 4)
    tails = np.array([ll.hybrid_cls(ll.counting(n=n, b=4)).clsb(s) for n in range(10)])
    wrongly = (stats.poisson.pmf(np.arange(10)[:, None], s + 4) * (tails < 0.05)).sum(axis=0)
    assert 0 < wrongly.min() <= wrongly.max() <= 0.05


@grid(n=[0, 4], b=[0, 1, 2.5, 12])
def test_5_the_two_rules(n, b):
    mean, method = stats.gamma.isf(0.05, n + 1), ll.hybrid_cls(ll.counting(n=n, b=b))
    first, last = (says("bad-luck", step, n=n, b=b) for step in (2, 4))
    assert f"the mean is {headline(mean)}" in first
    assert (f"limit of {headline(mean - b)}" if b < mean else "excluded every signal") in first
    assert (f"rule gives {headline(mean - b)}" if b < mean else "excludes everything") in last
    assert f"CLs gives a limit of {headline(method.observed)}" in last
    assert method.observed >= mean - b - 1e-9
    for s in 1, 8:
        clsb, clb = stats.poisson.cdf(n, [s + b, b])
        text = says("bad-luck", 3, n=n, b=b, s=s)
        assert f"is CLs, here {percent(clsb / clb)}" in text
        assert ("Both" if clsb / clb < 0.05 else "does not" if clsb < 0.05 else "Neither") in text


@grid(n=[0, 5, 40], sigma_b=[0, 0.5, 1], constraint=["lognormal", "gamma", "normal"])
def test_6_no_background_parts_the_limits(n, sigma_b, constraint):
    assert "equal" in answers("same-number")[0]
    widths = {"n": n, "sigma_b": sigma_b, "constraint": constraint}
    hybrid, bayes = limits(ll.counting(b=3, **widths))
    assert hybrid == approx(bayes, rel=1e-6)
    text = says("same-number", 2, **widths)
    assert f"She has {headline(hybrid)} events. He has {headline(hybrid)}." in text


@grid(m=[0, 1, 9], tau=[0.1, 0.3])
def test_6_nor_does_a_poor_control_region_anywhere_along_the_curve(m, tau):
    model, s = ll.counting(n=5, m=m, tau=tau, sigma_b=0.5), np.linspace(0, 15, 16)
    assert ll.hybrid_cls(model).cls(s) == approx(ll.bayesian(model).tail(s), abs=1e-6)
    limit = headline(ll.hybrid_cls(model).observed)
    assert f"together: {limit} and {limit}" in says("same-number", 3, m=m, tau=tau)


@grid(n=[0, 5], s=[1, 5])
def test_6_a_sum_over_counts_is_an_integral_over_means(n, s):
    above, whole = (integrate.quad(lambda x: stats.poisson.pmf(n, x), y, 99)[0] for y in (s + 3, 3))
    assert above == approx(ll.hybrid_cls(ll.counting(n=n, b=3)).clsb(s))
    text = says("same-number", 4, n=n, s=s, sigma_b=0)
    assert f"{percent(above / whole)} as frequent" in text
    assert f"{percent(above / whole)} sure" in text


def test_7_an_uncertain_signal_raises_both_and_bayes_more():
    known, (hybrid, bayes) = (limits(ll.counting(n=3, b=3, sigma_s=x)) for x in (0, 0.3))
    assert known[0] < hybrid < bayes
    assert f"it is {bayes / hybrid - 1:.1%} higher" in answers("signal-uncertainty")[0]
    assert "limits are equal" in says("signal-uncertainty", 2, sigma_s=0)
    assert f"both priors give {headline(known[1])}" in says("signal-uncertainty", 4, sigma_s=0)


@grid(n=[0, 12], sigma_s=[0.05, 0.3, 1])
def test_7_the_ratio_is_fixed_and_the_other_prior_cancels_it(n, sigma_s):
    gap = math.exp(math.log1p(sigma_s) ** 2) - 1
    assert f"is {percent(gap)} above" in says("signal-uncertainty", 2, n=n, sigma_s=sigma_s)
    hybrid, bayes = limits(ll.counting(n=3, b=3, sigma_s=sigma_s), flat_in="yield")
    assert bayes == approx(hybrid, rel=1e-6)
    text = says("signal-uncertainty", 4, sigma_s=sigma_s, flat_in="yield")
    assert f"tie is back, at {headline(bayes)}" in text


def test_7_only_the_normal_shape_loses_its_limit_and_only_past_a_fifth():
    assert "hardly matters" in says("signal-uncertainty", 3, sigma_s=0.2)
    assert "there is no Bayesian limit" in says("signal-uncertainty", 3, sigma_s=0.25)
    with pytest.raises(ll.NoAnswerError, match="improper"):
        ll.bayesian(ll.counting(n=3, b=3, sigma_s=0.25, constraint="normal"))
    for shape in "gamma", "lognormal":
        limit = ll.bayesian(ll.counting(n=3, b=3, sigma_s=1, constraint=shape)).observed
        text = says("signal-uncertainty", 3, sigma_s=1, constraint=shape)
        assert "tame the weight" in text
        assert f"[Bayesian limit: {headline(limit)}]" in text


def test_8_the_formula_is_too_tight_at_low_counts():
    right, wrong = answers("asymptotics")
    missed, empty = 1 - ll.coverage(0).probability("asymptotic_cls", 2), ll.counting(n=0, b=0)
    assert missed == approx(math.exp(-2))
    assert f"about {missed:.0%} of experiments. {missed:.1%} of runs" in right
    assert f"limit of {ll.asymptotic_cls(empty).observed:.2f}" in right
    assert f"never falls below {ll.hybrid_cls(empty).observed:.3f}" in wrong
    models = [ll.counting(n=n, b=n) for n in (1, 10, 100)]
    gaps = [1 - ll.asymptotic_cls(m).observed / ll.frequentist_cls(m).observed for m in models]
    claim = "{:.0%} too low at 1 event, {:.0%} at 10, and {:.0%} at 100".format(*gaps)
    assert claim in says("asymptotics", 4)


@grid(b=[0, 1, 20], s=[1, 2, 7])
def test_8_coverage_is_a_sum_over_counts(b, s):
    counts = np.arange(80)
    kept = [ll.asymptotic_cls(ll.counting(n=n, b=b)).observed >= s for n in counts]
    covered, text = stats.poisson.pmf(counts, s + b) @ kept, says("asymptotics", 3, b=b, s=s)
    assert f"covers in {percent(covered)}" in text
    assert ("breaks" in text) == (covered < 0.95)
    for method in "hybrid_cls", "frequentist_cls":
        assert ll.coverage(b).probability(method, np.linspace(0, 5 * s, 60)).min() >= 0.95
    model = ll.counting(n=s, b=b)
    exact, rough = ll.frequentist_cls(model).observed, ll.asymptotic_cls(model).observed
    assert f"{percent(1 - rough / exact)} too low" in says("asymptotics", 2, n=s, b=b)


def upgrades(s=25, b=50, tau=2, sigma_b=0.3):
    return {
        "more data": Plan(s=4 * s, b=4 * b, tau=tau, sigma_b=sigma_b).significance(),
        "the larger control region": Plan(s=s, b=b, tau=4 * tau, sigma_b=sigma_b).significance(),
        "halving the systematic": Plan(s=s, b=b, tau=tau, sigma_b=sigma_b / 2).significance(),
    }


def test_9_the_systematic_is_the_best_buy_and_sets_a_ceiling():
    found = upgrades()
    assert max(found, key=found.get) == "halving the systematic"
    assert "Half the systematic" in answers("planning")[0]
    assert f"handsome {25 / math.sqrt(50):.1f}σ" in says("planning", 1)
    ceiling = math.log(75 / 50) / math.log(1.3)
    plan = Plan(s=25, b=50, tau=2, sigma_b=0.3)
    assert significance_ceiling(plan) == approx(ceiling)
    assert plan.significance(1e4) == approx(ceiling, rel=1e-3)
    assert f"levels off at {number(ceiling)}σ" in says("planning", 2)
    assert "no ceiling" in says("planning", 2, sigma_b=0)
    assert Plan(s=25, b=50, tau=2, sigma_b=0.05).significance(100) > 5


@grid(b=[20, 50], tau=[0.2, 2, 20], sigma_b=[0, 0.05, 0.6])
def test_9_the_largest_error_decides(b, tau, sigma_b):
    found = upgrades(b=b, tau=tau, sigma_b=sigma_b)
    best = max(found, key=found.get)
    assert f"no upgrade beats {best}." in says("planning", 3, b=b, tau=tau, sigma_b=sigma_b)
    assert found["more data"] > found["the larger control region"]
    outweighs = (sigma_b * b) ** 2 / (b + b / tau)
    if not 0.5 < outweighs < 2:
        assert (best == "halving the systematic") == (outweighs > 1)


def test_9_the_errors_add_in_quadrature():
    # With many events and a small width, the significance is the signal over that total.
    total = math.sqrt(1e6 + 1e6 / 2 + 1e3**2)
    assert Plan(s=2 * total, b=1e6, tau=2, sigma_b=1e-3).significance() == approx(2, rel=0.005)
    assert f"±{number(total)} events in all" in says("planning", 4, b=1e6, sigma_b=1e-3)


def test_10_two_channels_part_the_limits_either_way():
    hybrid, bayes = limits(two_channels())
    assert f"CLs gives {hybrid:.3f} and Bayes {bayes:.3f}" in answers("second-channel")[0]
    found = [limits(two_channels(n_1=n_1, n_2=6 - n_1)) for n_1 in range(7)]
    assert {hybrid < bayes for hybrid, bayes in found} == {True, False}
    weights = [np.log1p(mu * np.array([1 / 0.5, 2 / 6])) for mu in (1, 3)]
    assert [w @ (1, 7) < w @ (2, 4) for w in weights] == [True, False]


@grid(b_1=[0.5, 3], b_2=[1, 6])
def test_10_equal_purity_makes_one_channel(b_1, b_2):
    hybrid, bayes = limits(two_channels(b_1=b_1, b_2=b_2))
    hunt, last = (says("second-channel", step, b_1=b_1, b_2=b_2) for step in (3, 4))
    if b_2 == 2 * b_1:
        merged = ll.hybrid_cls(ll.counting(n=6, s=3, b=b_1 + b_2)).observed
        assert (hybrid, bayes) == approx((merged, merged), rel=1e-5)
        assert "found it" in hunt
        assert f"one count of 6, and both limits are {headline(merged)}" in last
    else:
        assert f"channel {1 if 1 / b_1 > 2 / b_2 else 2} counts for more" in hunt
        assert f"CLs gives {headline(hybrid)}, and Bayes gives {headline(bayes)}" in last
