"""The fitter: the parameters that maximise the likelihood, for many data sets or μ at once."""

from functools import lru_cache

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.likelihood import closed_form
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.newton import minimise
from limitlab.likelihood.problem import Fit, Point, Problem, Strength, joined
from limitlab.likelihood.starts import Corners, WideYields
from limitlab.numerics.arrays import Array, Mask

# Points are fitted in batches of about this many derivatives. That bounds the memory, and was
# found by trial to be the quickest.
BATCH_ENTRIES = 100_000
# A lower minimum counts as another one if it is lower by this much more than rounding.
DISTINCT = 1e-7
# Each round of other starts that succeeds finds a lower minimum, so few are ever needed.
MAX_ROUNDS = 30


def fit(
    likelihood: Likelihood,
    mu: Array,
    data: Data | None = None,
    start: Fit | None = None,
    *,
    nearest: bool = False,
) -> Fit:
    """Profile the likelihood at each μ. `data` has one row or one per μ, and `start` one per μ.

    This is the lowest minimum, or with `nearest` just one that lies downhill from the start. The
    deviance is infinite where no parameters keep every expected count from going negative.
    """
    data = data or likelihood.data
    if (found := closed_form.fit(likelihood, mu, data)) is not None:
        return found
    if mu.min() < 0 and (hopeless := (mu < 0) & lacks_background(likelihood, data)).any():
        found = fit(likelihood, np.where(hopeless, 0.0, mu), data, start, nearest=nearest)
        return found._replace(mu=mu, deviance=np.where(hopeless, np.inf, found.deviance))
    problem = Problem(likelihood, data)
    if start is None:
        point = _first_point(problem, mu)
    else:
        along_tangent = start.tangent * (mu - start.mu)[:, None]
        point = Point(mu, problem.move(start.theta, along_tangent)[0], start.y)
    found = _in_batches(problem, point)
    return found if nearest and np.isfinite(found.deviance).all() else lowest(problem, found)


def best_fit(likelihood: Likelihood, data: Data, strength: Strength) -> Fit:
    """The lowest minimum with μ fitted as well, for each row of data."""
    problem = Problem(likelihood, data, strength)
    return lowest(problem, _in_batches(problem, _first_point(problem, 0 * strength.unit)))


@np.errstate(all="ignore")  # A yield of zero has no logarithm, and is no reason for a start.
def lowest(problem: Problem, found: Fit) -> Fit:
    """The fits, each replaced by any lower minimum that other starts lead to.

    If there is none, this returns `found` itself.
    """
    if not len(problem.likelihood.mode):
        return found
    rows = np.arange(len(found.mu))
    for _ in range(MAX_ROUNDS):
        some, fits = problem.rows(rows), found.rows(rows)
        others = [search.starts(some.data, fits) for search in _searches(problem.likelihood)]
        owner, theta = map(np.concatenate, zip(*others, strict=True))
        if not len(owner):
            break
        again = some.rows(owner)
        tried = _in_batches(again, _first_point(again, fits.mu[owner])._replace(theta=theta))
        order = np.lexsort((tried.deviance, owner))
        owner, first = np.unique(owner[order], return_index=True)
        tried, before = tried.rows(order[first]), fits.deviance[owner]
        gains = (tried.deviance < before * (1 - 1e-12) - DISTINCT) | np.isnan(before) & ~np.isnan(
            tried.deviance
        )
        if not len(rows := rows[owner[gains]]):
            break
        found = found.with_rows(rows, tried.rows(gains))
    if (failed := np.isnan(found.deviance)).any():
        raise NoAnswerError(_no_minimum(problem, found.mu[failed][0]))
    return found


def lacks_background(likelihood: Likelihood, data: Data) -> Mask:
    """Whether each row of data has a bin with signal and no background, which forbids μ < 0."""
    signal, background = np.hsplit(likelihood.columns.to_sides(data.rates), 2)
    return np.asarray(((signal > 0) & (background == 0)).any(axis=1))


def _first_point(problem: Problem, mu: Array) -> Point:
    """The parameters that the constraints favour, and the y of a perfect fit."""
    each_row = np.zeros((len(mu), 1))
    theta = problem.likelihood.start(problem.data) + each_row
    return Point(mu, theta, (problem.data.counts > 0) + each_row)


def _in_batches(problem: Problem, point: Point) -> Fit:
    likelihood = problem.likelihood
    width = likelihood.blocks.width + 1
    size = max(BATCH_ENTRIES // (width * (len(likelihood.arrays.rates) + width)), 1)
    if len(point.mu) <= size:
        return minimise(problem, point)
    parts = (slice(first, first + size) for first in range(0, len(point.mu), size))
    return joined(
        *(minimise(problem.rows(part), Point(*[a[part] for a in point])) for part in parts)
    )


@lru_cache(maxsize=4)
def _searches(likelihood: Likelihood) -> list[Corners | WideYields]:
    corners = [Corners(likelihood)] if len(likelihood.columns.basis.uneven) else []
    return [WideYields(likelihood), *corners]


def _no_minimum(problem: Problem, mu: float) -> str:
    if problem.strength:
        return "the likelihood has no maximum in mu: constrain the signal's normalisation"
    message = f"the fit found no minimum at mu = {mu:g}: check that the counts suit the rates"
    if (problem.data.weights == 0).any():
        message += ", and give a range to any free parameter that the data do not determine"
    return message
