"""Damped Newton's method (Levenberg and Marquardt) for many fits at once.

A step along a curved valley climbs its wall, and the next comes back down. So a step may go uphill
as long as the next few make up for it: the watchdog technique of Nocedal and Wright, Numerical
Optimization, 2nd ed., §15.6. If they do not, the fit returns to its best point with more damping,
which makes sure that it ends.
"""

import numpy as np

from limitlab.likelihood.parabolas import NO_MEAN
from limitlab.likelihood.problem import TOLERANCE, Fit, Point, Problem, joined
from limitlab.likelihood.step import Step
from limitlab.numerics.arrays import Array, Mask

# The share of a deviance that rounding leaves uncertain.
ROUNDING = 1e-13
# Enough to cross the 140 e-folds between a yield of 1 and the farthest μ that a search tries.
MAX_STEPS = 400
# The watchdog returns to the best point after this many steps that fail to improve on it.
PATIENCE = 5
# Steps that gain less than this share of what was expected of them were too bold.
LEAST_GAIN = 0.1
# The damping is in units of the priors' curvature. The least keeps a flat direction from dividing
# by zero. The first that is tried after a failure barely changes a good step.
LEAST_DAMPING, FIRST_DAMPING, DAMPING_FACTOR = 1e-9, 0.1, 10.0
# A damped step understates what is left to gain, unless the damping is as slight as this.
SLIGHT_DAMPING = 0.01
# No parameters can raise a mean that is still zero or negative while its y passes this.
IMPOSSIBLE_Y = 1e20
# Dropping the fits that have ended is worth its cost after this many steps, or if they hold this
# many derivatives (both found by trial).
DROP_AFTER, DROP_SIZE = 6, 1000

# A fit from another start is damped at first, to keep it near that start.
TRIAL_DAMPING = 1.0
# It is given up if, near its end, it cannot beat the best fit even by falling several times as
# far as expected. Both were found by trial.
NEAR_END, HOPE = 3.0, 4.0
# So is one that has not beaten it after these steps, or after the second number in a model of at
# most so many derivatives. Their steps are cheap, and their valleys can be long.
TRIAL_STEPS, SMALL_TRIAL_STEPS, SMALL = 15, 100, 20
# A minimum that is lower by less than this many tolerances is the same one.
DISTINCT = 10.0


@np.errstate(all="ignore")  # A step that overflows is taken back, like any other bad one.
def minimise(problem: Problem, point: Point, to_beat: Array | None = None) -> Fit:
    """The minimum that lies downhill from each point.

    The deviance is infinite where a mean cannot be kept from going below zero, and NaN where the
    fit does not end, or is given up because it will not fall below `to_beat`.
    """
    rows, ended = np.arange(len(point.mu)), []
    watchdog = _Watchdog(point, LEAST_DAMPING if to_beat is None else TRIAL_DAMPING)
    size = problem.data.rates.shape[1] * problem.likelihood.blocks.width
    trial_steps = SMALL_TRIAL_STEPS if size <= SMALL else TRIAL_STEPS
    for count in range(1, MAX_STEPS + 1):
        step = Step(problem, point, watchdog.damping)
        remaining = step.remaining * (1 + watchdog.damping[:, 0] / SLIGHT_DAMPING)
        done = converged = remaining < problem.tolerance + ROUNDING * np.fmin(
            step.deviance, 1 / ROUNDING
        )
        if np.count_nonzero(converged):
            done = converged = converged & step.keeps_active_set(problem.tolerance)
        if count > DROP_AFTER:
            done = done | _is_impossible(step)
        if count == MAX_STEPS:
            # A fit that never found a point without a negative mean has none to find.
            ended.append((rows, _result(step, converged, ~watchdog.was_allowed)))
            break
        if to_beat is not None:
            done = done | (remaining < NEAR_END) & (
                step.deviance - HOPE * remaining > to_beat[rows]
            )
            done |= (count > trial_steps) & (watchdog.lowest > to_beat[rows])

        if (n_done := np.count_nonzero(done)) == len(rows):
            ended.append((rows, _result(step, converged)))
            break
        point = watchdog.next_point(point, step)
        if n_done and (count > DROP_AFTER or n_done * size > DROP_SIZE):
            ended.append((rows[done], _result(step, converged).rows(done)))
            rows, problem, point = rows[~done], problem.rows(~done), point.rows(~done)
            watchdog.keep(~done)
    if len(ended) == 1:
        return ended[0][1]
    order, fits = zip(*ended, strict=True)
    return joined(*fits).rows(np.concatenate(order).argsort())


def _is_impossible(step: Step) -> Mask:
    return np.asarray(((step.mean < NO_MEAN) & (step.to.y > IMPOSSIBLE_Y)).any(axis=1))


def _result(step: Step, converged: Mask, hopeless: Mask | bool = False) -> Fit:
    deviance = np.where(converged, step.lowest(), np.where(hopeless, np.inf, np.nan))
    if step.mean.min() < NO_MEAN:
        deviance[_is_impossible(step)] = np.inf
    return Fit(*step.to, deviance, 2 * step.slope, step.tangent)


class _Watchdog:
    """Each fit's best point and what was found there, the failures since, and the damping."""

    def __init__(self, point: Point, damping: float) -> None:
        self.best, self.lowest = point, np.full(len(point.mu), np.inf)
        self.promised: Array = np.zeros(len(point.mu))
        self.failures: Array = self.promised
        self.was_allowed: Mask = self.promised > 0
        self.damping: Array = np.full((len(point.mu), 1), damping)
        self.shortfall: Array = np.zeros(point.y.shape)
        self.price: Array = self.shortfall + 4

    def next_point(self, point: Point, step: Step) -> Point:
        """Judge `point`, and go on to where its step leads or back to the best point."""
        self.was_allowed = self.was_allowed | (step.mean >= 0).all(axis=1)
        fall = self.lowest - step.deviance
        if step.shortfall is not None:
            # An exact penalty: a negative mean is charged twice the most that it has gained, 2y.
            self.price = np.maximum(self.price, 4 * step.terms.y)
            fall -= np.vecdot(self.price, step.shortfall - self.shortfall)
        better = (fall >= -TOLERANCE - ROUNDING * self.lowest) | (self.lowest == np.inf)
        if step.shortfall is not None:
            self.shortfall = np.where(better[:, None], step.shortfall, self.shortfall)
        eased = np.maximum(self.damping / DAMPING_FACTOR, LEAST_DAMPING)
        if np.count_nonzero(better) == len(better) and not np.count_nonzero(self.failures):
            self.best, self.lowest, self.promised = point, step.deviance, step.remaining
            self.damping = eased
            return step.to

        # One failure is usual. After more, damping settles the point on the valley floor. It also
        # ends a cycle, in which each failure is followed by a step that gains next to nothing.
        is_cycling = (fall < LEAST_GAIN * self.promised) & (self.damping[:, 0] < 1)
        is_stuck = (self.failures > 0) & (is_cycling | ~better)
        raised = np.maximum(self.damping * DAMPING_FACTOR, FIRST_DAMPING)
        kept = np.where(better[:, None], eased, self.damping)
        self.damping = np.where(is_stuck[:, None], raised, kept)
        self.best = _where(better, point, self.best)
        self.promised = np.where(better, step.remaining, self.promised)
        self.failures = (self.failures + 1) * ~better
        back = self.failures >= PATIENCE
        self.lowest = np.where(back, np.inf, np.where(better, step.deviance, self.lowest))
        return _where(back, self.best, step.to)

    def keep(self, rows: Mask) -> None:
        """Forget the other fits."""
        for name, value in vars(self).items():
            setattr(self, name, value.rows(rows) if isinstance(value, Point) else value[rows])


def _where(mask: Mask, chosen: Point, other: Point) -> Point:
    return Point(*[np.where(mask, a.T, b.T).T for a, b in zip(chosen, other, strict=True)])
