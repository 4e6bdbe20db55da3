"""Newton's method at fixed μ: how far each step may go, and when to stop."""

import math
from typing import NamedTuple

import numpy as np

from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.linear import dot
from limitlab.likelihood.newton_step import Local
from limitlab.model.responses import Exponential, Linear, Polynomial, Power
from limitlab.numerics.arrays import Array, Index, Mask

MAX_STEPS = 200
# At negative μ, a y beyond this shows that no parameters keep the channel's mean above zero.
IMPOSSIBLE = 1e20


class Points(NamedTuple):
    """The state of the points that are still moving."""

    theta: Array
    y: Array
    strength: Array
    spread: Array
    offset: Array
    tolerance: Array
    radius: Array
    previous: Array


class Newton:
    """Finds the minimum nearest to each start."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self.log_rate, is_factor = np.zeros(len(likelihood.mode)), likelihood.is_poisson.copy()
        for k, _, response in likelihood.model.links:
            if isinstance(response, Exponential | Polynomial):
                sides = abs(math.log(response.up)), abs(math.log(response.down or 1.0))
                self.log_rate[k] = max(self.log_rate[k], *sides)
            elif isinstance(response, Linear | Power):
                is_factor[k] = True
        self.is_factor = is_factor & np.isfinite(likelihood.low)
        self.origin = np.where(self.is_factor, likelihood.low, 0.0)
        self.headroom = likelihood.is_normal * (likelihood.mode - self.origin)
        self.bounded = bool(np.isfinite([likelihood.low, likelihood.high]).any())

    @np.errstate(all="ignore")  # A start that runs away ends as NaN, and is reported as failed.
    def minimise(self, mu: Array, data: Data, theta: Array, y: Array) -> tuple[Array, Array, Mask]:
        """The parameters, each channel's y, and whether each point converged."""
        likelihood = self.likelihood
        found, ratios, converged = theta.copy(), y.copy(), np.zeros(len(mu), dtype=bool)
        spread = likelihood.spread(data) + np.zeros_like(theta)
        # A factor moves in ln(θ − origin + offset): in plain ln θ if a count keeps it above zero.
        counted = likelihood.is_poisson & (data.centres > 0) & (self.origin == 0)
        points = Points(
            theta,
            y,
            strength=np.where(likelihood.columns.is_signal, mu[:, None], 1.0),
            spread=spread,
            offset=np.where(counted, 1e-300, np.maximum(spread, self.headroom)),
            # The step that passes the test is still taken. That squares the error, which the
            # curved valley then multiplies by the count.
            tolerance=1e-7 / np.sqrt(1 + data.counts.max(axis=1) + 0 * mu),
            radius=np.full(len(mu), 1.0),
            previous=np.zeros_like(theta),
        )
        rows: Index = np.arange(len(mu))
        for count in range(MAX_STEPS):
            # Steps that lengthen slowly break the cycles that bolder ones can fall into.
            growth, longest = (2.0, 3.0) if count < 30 else (1.2, 0.5)
            points, gain = self._advance(points, data, np.minimum(growth * points.radius, longest))
            if count >= 30:
                gain[(points.y.max(axis=1) > IMPOSSIBLE) & (mu[rows] < 0)] = 0.0
            go = gain >= points.tolerance
            if go.all():
                continue
            found[rows], ratios[rows], converged[rows] = (
                points.theta,
                points.y,
                gain < points.tolerance,
            )
            if not go.any():
                break
            # Dropping finished points costs more than it saves unless there are many.
            if go.size * found.shape[1] > 100 or np.isnan(gain).any():
                rows, data, points = rows[go], data.rows(go), Points(*(a[go] for a in points))
        return found, ratios, converged

    def _advance(self, points: Points, data: Data, radius: Array) -> tuple[Points, Array]:
        likelihood, (theta, y, strength, spread, offset, tolerance, _, previous) = (
            self.likelihood,
            points,
        )
        unit, bend, rate = spread, None, self.log_rate + 1e-3 / np.maximum(spread, np.abs(theta))
        if self.bounded:
            unit = np.where(offset < spread, theta / (spread * data.weights), spread)
            bend = self.is_factor / (np.abs(theta - self.origin) + offset)
            rate += bend
        local = Local(likelihood, data, strength, theta, unit, rate, bend)
        if (
            self.bounded
            and (side := 1.0 * (theta <= likelihood.low) - (theta >= likelihood.high)).any()
        ):
            step, y_full, gain = local.step_at_bounds(y, side)
        else:
            step, y_full, gain = local.step(y)

        # A point's radius, in e-folds of a yield, halves whenever the point turns back on itself.
        reach = step * rate
        if (back := dot(previous, 2 * reach + previous) < -1e-12).any():
            radius = np.where(back, np.abs(previous).max(axis=1) / 2, radius)
        share = np.minimum(radius / np.abs(reach).max(axis=1), 1.0)[:, None]
        # A step that the radius or a bound cuts short has not done what it promised.
        step, gain = step * share, gain + (share[:, 0] < 1) * (gain > 1e-14)
        if bend is None:
            theta = theta + step
        else:
            log_step = step * bend + 1e-200
            wanted = theta + step * (np.expm1(log_step) / log_step)
            theta = np.minimum(np.maximum(wanted, likelihood.low), likelihood.high)
            gain = gain + (theta != wanted).any(axis=1)
        # While a mean is stuck at zero its y is unbounded, and is let grow only gradually.
        y_full = np.where(
            gain[:, None] < tolerance[:, None], y_full, np.minimum(y_full, 5 * (y + 1))
        )
        y = y + share * (y_full - y)
        return Points(theta, y, strength, spread, offset, tolerance, radius, reach * share), gain
