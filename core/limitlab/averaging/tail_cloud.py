"""Points that follow a tail probability, however far out or sharp its edge is.

The probability depends mostly on one direction of the scores. Along it, points are drawn from a
table of prior × probability. Across it they stay normal, and the edge's curvature is sheared away.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from limitlab.averaging.event import Event
from limitlab.averaging.points import heavier
from limitlab.averaging.space import Cloud, Space, shear
from limitlab.numerics.arrays import Array

_FAR = np.geomspace(9, 1e7, 20)
GRID = np.concatenate([-_FAR[::-1], np.linspace(-8, 8, 129), _FAR])
# The table falls as this power of −ln(integrand), so that no weight is ever large.
POWER = 4.0
CURVED_AXES = 12
# The edge is sheared where it is this much sharper than the prior, and the counts are not few.
STIFF, NOISE = 2.5, 0.15


class TailSampler:
    """Makes clouds for `event` at the signal strength `mu`, with yields by group."""

    def __init__(self, space: Space, groups: Array, axes: Array, event: Event, mu: float) -> None:
        self.space, self.groups, self.event, self.mu = space, groups, event, mu
        self.direction = direction = axes[0]
        self.centre = np.zeros(space.dimensions)
        for turn in range(8):
            means, slopes = (array[0] for array in space.slopes(self.centre[None], np.array([mu])))
            self.leverage = event.leverage(means @ groups)
            by_channel = groups @ self.leverage
            self.level = by_channel @ means
            gradient = (by_channel * means) @ slopes / self.level
            self.slope = float(np.linalg.norm(gradient))
            if self.slope > 1e-12:
                direction = gradient / self.slope
            reach = max(float(np.linalg.norm(self.centre)), 1.0)
            if turn and reach * np.linalg.norm(direction - self.direction) < 0.2:
                break
            # Going half way damps the swings of a strongly curved edge.
            mixed = direction + (turn > 1) * self.direction * 0.999
            self.direction = mixed / np.linalg.norm(mixed)
            self.grid, self.log_table, log_tail = _tabulate(self._log_tail_along)
            mean, edge = _moments(self.grid, log_tail)
            self.centre = self.direction * (mean if edge is None else edge)
        self.noise = float(np.sqrt(by_channel**2 @ means) / self.level)
        self.stiffness = 0.0 if edge is None else self.slope / self.noise
        self._first = axes[0] * (1 if axes[0] @ self.direction >= 0 else -1)
        self._curved = curved = self._turn(axes[1 : CURVED_AXES + 1])
        self._widths = np.ones(len(curved))
        if len(curved) and self.slope > 1e-12:
            # An edge that curves inwards narrows the points, as far as its flatter side allows.
            rise = self._rise(self.centre + 2 * np.concatenate([curved, -curved])).reshape(2, -1)
            self._widths = np.clip(1 + (-mean * rise).min(0) / (2 * self.slope), 0.4, 400) ** -0.3

    def cloud(self, points: Array, across: Array) -> Cloud:
        """The cloud from normal `points`; `across` is their part off the first axis, as scores."""
        along, log_density = _draw(self.grid, self.log_table, special.ndtr(points[:, 0]))
        curved = points[:, 1 : len(self._curved) + 1]
        stretched, log_slope = heavier(curved)
        scores = self._turn(across) + (stretched * self._widths - curved) @ self._curved
        log_density -= np.einsum("pk,pk->p", points[:, 1:], points[:, 1:]) / 2
        log_density -= log_slope + np.log(self._widths).sum()
        if self.stiffness > STIFF and self.noise < NOISE and len(self._curved):
            along += shear(
                lambda moved: self._rise(moved)[:, None] / self.noise,
                self.centre + scores,
                self.direction[None],
                np.array([self.stiffness]),
            )[:, 0]
        scores += along[:, None] * self.direction
        return grouped(self.space.cloud(scores, log_density), self.groups)

    def _turn(self, rows: Array) -> Array:
        """Rows at right angles to the first axis, turned along with it onto the direction."""
        halfway = (self._first + self.direction) / (1 + self._first @ self.direction)
        return np.asarray(rows - (rows @ self.direction)[:, None] * halfway)

    def _means(self, scores: Array) -> Array:
        return self.space.cloud(scores).means(self.mu) @ self.groups

    def _rise(self, scores: Array) -> Array:
        return np.asarray(np.log(self._means(scores) @ self.leverage / self.level))

    def _log_tail_along(self, along: Array) -> Array:
        return self.event.log_probability(self._means(along[:, None] * self.direction))


def grouped(cloud: Cloud, groups: Array) -> Cloud:
    """The cloud with its channels added up into groups."""
    if groups.shape == (1, 1):
        return cloud
    return Cloud(cloud.log_weight, cloud.signal @ groups, cloud.background @ groups)


def _tabulate(log_tail: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """A grid fine enough for prior × tail, ln of the density to draw from, and ln tail."""
    grid, values = GRID, log_tail(GRID)
    for _ in range(12):
        log_mass = np.maximum(values, -1e200) - grid**2 / 2
        table = -POWER * np.log1p((log_mass.max() - log_mass) / POWER)
        width, top = np.diff(grid), np.maximum(table[1:], table[:-1])
        rough = ((np.abs(np.diff(table)) > 0.5) | (width > 0.2)) & (top > -12)
        if not rough.any():
            break
        new = (grid[:-1][rough, None] + width[rough, None] * np.arange(1, 8) / 8).ravel()
        grid, order = np.unique(np.concatenate([grid, new]), return_index=True)
        values = np.concatenate([values, log_tail(new)])[order]
    log_mass = np.maximum(values, -1e200) - grid**2 / 2
    return grid, -POWER * np.log1p((log_mass.max() - log_mass) / POWER), values


def _moments(grid: Array, log_tail: Array) -> tuple[float, float | None]:
    """The mean under prior × tail, and where the tail changes, if that carries any weight."""
    log_tail = np.maximum(log_tail, -1e200)
    log_mass = log_tail - grid**2 / 2
    mass = np.exp(log_mass - log_mass.max())
    width, middle = np.diff(grid), (grid[1:] + grid[:-1]) / 2
    share = (mass[1:] + mass[:-1]) * width
    change = share / width * np.minimum(np.abs(np.diff(log_tail)), 1)
    edge = float(change @ middle / change.sum()) if change.sum() > 1e-6 * share.sum() else None
    return float(share @ middle / share.sum()), edge


def _draw(grid: Array, table: Array, uniform: Array) -> tuple[Array, Array]:
    """Quantiles of the density whose logarithm is `table` joined by lines, and ln density."""
    width, rise = np.diff(grid), np.diff(table)
    rise = np.where(np.abs(rise) < 1e-9, 1e-9, np.clip(rise, -600, 600))
    mass = np.exp(table[:-1]) * width * special.exprel(rise)
    edges = np.concatenate([[0.0], mass.cumsum()])
    target = uniform * edges[-1]
    i = np.searchsorted(edges, target) - 1
    climbed = np.log1p(np.minimum((target - edges[i]) / mass[i], 1 - 1e-16) * np.expm1(rise)[i])
    log_norm = np.log(edges[-1] / np.sqrt(2 * np.pi))
    return grid[i] + (width / rise)[i] * climbed, table[i] + climbed - log_norm
