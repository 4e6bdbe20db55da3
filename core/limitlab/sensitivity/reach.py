"""How far a plan can go: its systematic floor, and the signal or exposure that a goal needs.

Exact results move in steps, so a goal that is reached may be lost again a little further on.
"Needed" is always the least signal or exposure that reaches it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from limitlab import scan
from limitlab.errors import InputError, check_choice, check_level, check_positive
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.counting import MIN_WIDTH
from limitlab.numerics.arrays import Array, Index
from limitlab.numerics.roots import solve_increasing
from limitlab.sensitivity.plan import METHODS, NUMBERS, Method, Plan, median_mean

Goal = float | Literal["exclusion"]

TOO_MANY = "it would take more than 10¹² events"
_NO_LIMIT = "a truncated-normal signal this uncertain may be zero, so none is ever excluded"
# Keeps an answer that lies on a step on the side that reaches the goal.
_HAIR = 1 + 1e-13
# An endless exposure is extrapolated from one with this many events. What is left of the error's
# square counts as 0 below _NEGLIGIBLE of its size there.
_MANY_EVENTS, _NEGLIGIBLE = 1e10, 1e-4
# A search starts at _LEAST_EVENTS, which counts as none, and ends at _MOST_EVENTS.
_LEAST_EVENTS, _MOST_EVENTS = 1e-9, 0.999 * MAX_COUNT
# Slopes are differences over _NUDGE of the value, and Newton's method ends with a step below
# _LAST_STEP of it. Infinite margins count as _VAST, so that they can be subtracted.
_NUDGE, _LAST_STEP, _VAST = 1e-6, 1e-5, 1e9
# Beyond this count, the steps of the median are finer than the search.
_SMOOTH_COUNT = 1e7
_TINY = 1e-300


@dataclass(frozen=True)
class Needed:
    """A signal in events, or an exposure. If none is enough it is infinite, with a `reason`."""

    value: float
    reason: str = ""

    def __str__(self) -> str:
        return f"never: {self.reason}" if self.reason else f"{self.value:.4g}"


def _check(plan: Plan, method: str) -> None:
    check_choice("method", method, METHODS)
    if not isinstance(plan, Plan) or any(np.ndim(getattr(plan, name)) for name in NUMBERS):
        raise InputError("expected a Plan of single numbers, such as Plan(s=5, b=8)")


def _check_goal(goal: Goal) -> float:
    if isinstance(goal, str):
        raise InputError(f'goal must be a significance, such as 5, or "exclusion", not {goal!r}')
    return check_positive("goal", goal, 0.1, 100)


def _lasting(plan: Plan) -> Plan:
    """The plan with only the uncertainties that outlast any exposure."""
    return replace(
        plan,
        tau=None if plan.control_grows else plan.tau,
        sigma_s=0.0 if plan.widths_shrink else plan.sigma_s,
        sigma_b=0.0 if plan.widths_shrink else plan.sigma_b,
        widths_shrink=False,
    )


def lasting_cause(plan: Plan) -> str:
    """In words, what keeps the background uncertain at any exposure. Empty if nothing does."""
    lasting = _lasting(plan)
    causes = {
        "the control region's fixed size": lasting.tau is not None,
        "the background's uncertainty": lasting.sigma_b >= MIN_WIDTH and plan.b > 0,
    }
    return " and ".join(cause for cause, applies in causes.items() if applies)


def _without_noise(plan: Plan, error: Callable[[Array], Array]) -> float:
    """What remains of an `error` whose square falls as 1/exposure towards a constant."""
    events = plan.s + plan.b + (1 / plan.tau if plan.tau else 0)
    far, nearer = error(min(_MANY_EVENTS / events, plan.max_exposure) * np.array([1, 0.5]))
    if math.isinf(far):
        return math.inf
    square = 2 * far**2 - nearer**2
    return math.sqrt(square) if square > _NEGLIGIBLE * far**2 else 0.0


def limit_floor(plan: Plan, method: Method = "hybrid", *, cl: float = 0.95) -> float:
    """The median limit on μ at infinite exposure: 0 unless an uncertainty on b lasts.

    >>> round(limit_floor(Plan(s=5, b=8, sigma_b=0.1, constraint="normal")), 4)  # 1.96·σ·b/s
    0.3136
    """
    _check(plan, method)
    lasting = _lasting(replace(plan, s=plan.b or 1.0))
    if not plan.s:
        return math.inf
    if not lasting_cause(plan):
        return math.inf if math.isinf(replace(lasting, s=1.0).limit(1, method, cl=cl)) else 0.0
    floor = _without_noise(lasting, lambda exposure: lasting.limit(exposure, method, cl=cl))
    return float(floor * lasting.s / plan.s)


def significance_ceiling(plan: Plan, method: Method = "hybrid") -> float:
    """The median significance at infinite exposure: infinite unless an uncertainty on b lasts.

    >>> round(significance_ceiling(Plan(s=5, b=8, sigma_b=0.1, constraint="normal")), 4)  # s/(σ·b)
    6.25
    """
    _check(plan, method)
    lasting = _lasting(plan)
    if not plan.s or not lasting_cause(plan):
        return math.inf if plan.s else 0.0
    with np.errstate(divide="ignore"):
        inverse = _without_noise(lasting, lambda x: 1 / lasting.significance(x, method))
    return 1 / inverse if inverse else math.inf


def _crossing(margin: Callable[[Array], Array], guess: float, least: float, most: float) -> float:
    """Where a smooth, rising `margin` passes 0: `least` if before that, infinity if past `most`."""
    low, high = margin(np.array([least, most]))
    if low >= 0 or high < 0:
        return least if low >= 0 else math.inf

    def gap(x: Array, _: Index) -> tuple[Array, Array]:
        inside = np.clip(x, least, most)
        here, beyond = np.clip(margin(inside * [1, 1 + _NUDGE]), -_VAST, _VAST)[:, None]
        return here, np.where(x == inside, (beyond - here) / (_NUDGE * x), 0.0)

    return float(solve_increasing(gap, np.clip([guess], least, most), tolerance=_LAST_STEP)[0])


def _score(count: Array, plan: Plan) -> Array:
    """The hybrid significance of a real count, continued below zero."""
    log_p = scan.hybrid_log_p_value(count, **plan.setup)
    return np.asarray(-special.ndtri_exp(np.minimum(log_p, -_TINY)))


def _answer(value: float, reason: str = TOO_MANY) -> Needed:
    return Needed(float(value), reason if math.isinf(value) else "")


def _variance(plan: Plan) -> float:
    """Roughly, that of the background's count around its estimate."""
    return float((plan.b + 1) * (1 + 1 / (plan.tau or math.inf)) + (plan.sigma_b * plan.b) ** 2)


def signal_needed(plan: Plan, goal: Goal, method: Method = "hybrid", *, cl: float = 0.95) -> Needed:
    """The least signal, in events at an exposure of 1, whose median result reaches the goal.

    The goal is a significance, or "exclusion" of that signal if it is absent.

    >>> print(signal_needed(Plan(s=1, b=0), "exclusion"))
    2.996
    """
    _check(plan, method)
    if goal == "exclusion":
        return _answer(replace(plan, s=1.0).limit(1, method, cl=cl), _NO_LIMIT)
    z, most = _check_goal(goal), _MOST_EVENTS - plan.b
    guess = z * math.sqrt(_variance(plan)) + z * z / 2
    if most <= 0:
        return _answer(math.inf)
    if method == "asymptotic":
        signal = _crossing(
            lambda s: replace(plan, s=s).significance(1, method) - z, guess, _LEAST_EVENTS, most
        )
        return _answer(signal if signal > _LEAST_EVENTS else 0.0)
    excess = _crossing(lambda x: _score(plan.b + x, plan) - z, guess, _LEAST_EVENTS, most)
    if math.isinf(excess):
        return _answer(excess)
    return _answer(max(median_mean(math.ceil(plan.b + excess)) * _HAIR - plan.b, 0.0))


def _exposure_to_discover(plan: Plan, z: float, guess: float) -> float:
    # The significance peaks just as the median count steps up, so only those exposures are tried.
    def exposure(count: Array | float) -> Array:
        return np.asarray(median_mean(count) / (plan.s + plan.b) * _HAIR)

    most = (plan.s + plan.b) * plan.max_exposure - 1
    if most < 1:
        return math.inf
    start = guess * (plan.s + plan.b)
    count = _crossing(lambda n: _score(n, plan.at(exposure(n))) - z, start, 1.0, most)
    return count if math.isinf(count) else float(exposure(math.ceil(count)))


def _exposure_to_exclude(plan: Plan, cl: float, guess: float, ends: tuple[float, float]) -> float:
    # The limit is lowest just before the median count steps up. A real count that joins those
    # points gives a smooth curve, which tells the first whole count that excludes.
    def joined(exposure: Array) -> Array:
        setup = plan.at(exposure).setup
        n = np.minimum(scan.expected_count(**setup), MAX_COUNT - 1)
        from_n, above = np.exp(scan.hybrid_log_p_value([n, n + 1], **setup))
        return np.asarray(
            np.maximum(n - np.clip((0.5 - above) / (from_n - above + _TINY), 0, 1), 0)
        )

    def margin(exposure: Array, count: Array | float) -> Array:
        limit = scan.hybrid_limit(count, cl=cl, **plan.at(exposure).setup)
        return np.asarray(np.log(plan.s * exposure) - np.log(limit.filled(np.inf)))

    first = _crossing(lambda x: margin(x, joined(x)), guess, *ends)
    if math.isinf(first) or (count := math.ceil(joined(np.array([first]))[0])) > _SMOOTH_COUNT:
        return first
    return _crossing(lambda x: margin(x, count), first, first * (1 - _NUDGE), ends[1])


def exposure_needed(
    plan: Plan, goal: Goal, method: Method = "hybrid", *, cl: float = 0.95
) -> Needed:
    """The least exposure whose median result reaches a significance, or "exclusion" of μ = 1.

    >>> print(exposure_needed(Plan(s=2, b=8, sigma_b=0.1), 3))
    never: with the background's uncertainty, the significance levels off at 2.34σ
    """
    _check(plan, method)
    excluding = goal == "exclusion"
    z = float(special.ndtri((1 + check_level(cl)) / 2)) if excluding else _check_goal(goal)
    if not plan.s:
        return Needed(math.inf, "there is no signal")
    cause = lasting_cause(plan)
    if excluding and (floor := limit_floor(plan, method, cl=cl)) >= 1:
        reason = f"with {cause}, the limit on μ levels off at {floor:.3g}"
        return Needed(math.inf, _NO_LIMIT if math.isinf(floor) else reason)
    if not excluding and (ceiling := significance_ceiling(plan, method)) <= z:
        return Needed(math.inf, f"with {cause}, the significance levels off at {ceiling:.3g}σ")

    guess = z * z * (_variance(plan) + plan.s) / max(plan.s, 1e-30) ** 2
    least = _LEAST_EVENTS / (plan.s + plan.b)
    if plan.tau and not plan.control_grows:
        least = max(least, 2 * plan.tau / MAX_COUNT)
    ends = least, plan.max_exposure
    if least >= plan.max_exposure:
        return _answer(math.inf)
    if method == "hybrid" and excluding:
        return _answer(_exposure_to_exclude(plan, cl, guess, ends))
    if method == "hybrid":
        return _answer(_exposure_to_discover(plan, z, guess))

    def margin(exposure: Array) -> Array:
        if excluding:
            return np.asarray(-np.log(plan.limit(exposure, method, cl=cl)))
        return np.asarray(plan.significance(exposure, method) - z)

    exposure = _crossing(margin, guess, *ends)
    return _answer(exposure if exposure > least else 0.0)
