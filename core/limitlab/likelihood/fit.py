"""The fitter: the parameters that maximise the likelihood, for many data sets or μ at once."""

from functools import lru_cache

import numpy as np

from limitlab.errors import NoAnswerError
from limitlab.likelihood import closed_form
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.newton import DISTINCT, ROUNDING, minimise
from limitlab.likelihood.problem import Fit, Point, Problem, Strength, joined
from limitlab.likelihood.starts.corners import Corners
from limitlab.likelihood.starts.factors import Factors
from limitlab.likelihood.starts.minimum import Minimum, Starts
from limitlab.likelihood.starts.scattered import scattered
from limitlab.likelihood.starts.wide_yields import WideYields
from limitlab.numerics.arrays import Array, Mask

# Points are fitted in batches of about this many derivatives. That bounds the memory, and was
# found by trial to be the quickest.
BATCH_ENTRIES = 300_000
# Each round of other starts that succeeds finds a lower minimum, so few are ever needed.
MAX_ROUNDS = 30
# More fits than this are toys, among which a rare miss moves no result. They get no random starts.
MANY_FITS = 1000


def fit(problem: Problem, mu: Array, start: Fit | None = None, *, nearest: bool = False) -> Fit:
    """The best parameters at each μ or, if the problem leaves μ free, starting from it.

    The problem's data have one row or one per μ, and `start` has one per μ. The result is the
    lowest minimum, or with `nearest` just one that lies downhill from the start. The deviance is
    infinite where no parameters keep every expected count from going negative.
    """
    likelihood, data = problem.likelihood, problem.data
    if not problem.strength and (found := closed_form.fit(likelihood, mu, data)) is not None:
        return found
    if mu.min() < 0 and (hopeless := (mu < 0) & lacks_background(likelihood, data)).any():
        found = fit(problem, np.where(hopeless, 0.0, mu), start, nearest=nearest)
        return found._replace(mu=mu, deviance=np.where(hopeless, np.inf, found.deviance))
    if start is None or not start.deviance.max() < np.inf:
        point = _first_point(problem, mu)
    else:
        along_tangent = start.tangent * (mu - start.mu)[:, None]
        point = Point(mu, problem.move(start.theta, along_tangent)[0], start.y)
    found = _in_batches(problem, point)
    return found if nearest and found.deviance.max() < np.inf else lowest(problem, found)


def lowest(
    problem: Problem, found: Fit, strength: Strength | None = None, rounds: int = MAX_ROUNDS
) -> Fit:
    """The fits, each replaced by any lower minimum that other starts lead to.

    If there is none, this returns `found` itself. With `strength`, those starts fit μ as well.
    """
    rows, some, fits = np.arange(len(found.mu)), problem, found
    for _ in range(rounds if found.theta.size else 0):
        if not (starts := [each for each in _other_starts(some, fits) if len(each[0])]):
            break
        owner, theta = _distinct(starts)
        again = problem.rows(rows[owner], strength)
        to_beat = np.nan_to_num(fits.deviance, nan=np.inf, posinf=np.inf)
        point = _first_point(again, fits.mu[owner])._replace(theta=theta)
        tried = _in_batches(again, point, to_beat[owner])

        order = np.lexsort((tried.deviance, owner))
        owner, first = np.unique(owner[order], return_index=True)
        tried = tried.rows(order[first])
        gains = tried.deviance < to_beat[owner] * (1 - ROUNDING) - DISTINCT * problem.tolerance
        gains |= np.isnan(fits.deviance[owner]) & ~np.isnan(tried.deviance)
        if not len(rows := rows[owner[gains]]):
            break
        some, fits = problem.rows(rows), tried.rows(gains)
        found = found.with_rows(rows, fits)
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


def _batches(likelihood: Likelihood, rows: int) -> list[slice]:
    width = likelihood.blocks.width + 1
    size = max(BATCH_ENTRIES // (width * (len(likelihood.arrays.rates) + width)), 1)
    return [slice(first, first + size) for first in range(0, rows, size)]


def _in_batches(problem: Problem, point: Point, to_beat: Array | None = None) -> Fit:
    if len(parts := _batches(problem.likelihood, len(point.mu))) == 1:
        return minimise(problem, point, to_beat)
    fits = []
    for part in parts:
        bar = None if to_beat is None else to_beat[part]
        fits.append(minimise(problem.rows(part), point.rows(part), bar))
    return joined(*fits)


@np.errstate(all="ignore")  # A yield of zero has no logarithm, and is no reason for a start.
def _other_starts(problem: Problem, fits: Fit) -> list[Starts]:
    factors, corners = _searches(problem.likelihood)
    parts, found = _batches(problem.likelihood, len(fits.mu)), []
    for part in parts:
        whole = len(parts) == 1
        minimum = Minimum(problem, fits) if whole else Minimum(problem.rows(part), fits.rows(part))
        starts = list(WideYields(factors, minimum).starts())
        if corners:
            across, doubtful = corners.starts(minimum)
            starts.append(across)
            if len(fits.mu) <= MANY_FITS:
                starts.append(scattered(minimum, doubtful))
        found += [(rows + part.start, theta) for rows, theta in starts]
    return found


def _distinct(starts: list[Starts]) -> Starts:
    rows, theta = map(np.concatenate, zip(*starts, strict=True))
    table = np.ascontiguousarray(np.column_stack([rows, theta]))
    # Seen as strings of bytes, long rows are far quicker to sort.
    first = np.unique(table.view(f"V{table.strides[0]}"), return_index=True)[1]
    return rows[first], theta[first]


@lru_cache(maxsize=4)
def _searches(likelihood: Likelihood) -> tuple[Factors, Corners | None]:
    return Factors(likelihood), Corners(likelihood) if len(
        likelihood.columns.basis.uneven
    ) else None


def _no_minimum(problem: Problem, mu: float) -> str:
    if problem.strength:
        return "the likelihood has no maximum in mu: constrain the signal's normalisation"
    message = f"the fit found no minimum at mu = {mu:g}: check that the counts suit the rates"
    if (problem.data.weights == 0).any():
        message += ", and give a range to any free parameter that the data do not determine"
    return message
