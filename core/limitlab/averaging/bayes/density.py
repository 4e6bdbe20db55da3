"""The posterior of μ by importance sampling: the marginal likelihood at nodes, and a spline."""

import math

import numpy as np

from limitlab.averaging.bayes.importance import MarginalLikelihood
from limitlab.averaging.bayes.modes import same_sided
from limitlab.averaging.bayes.nodes import MAX_NODES, Nodes, covering
from limitlab.averaging.bayes.table import PARTS, Curves, Table
from limitlab.averaging.points import log_mean, scatter
from limitlab.errors import NoAnswerError
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# The points in each replicate at first. Each round of more nodes halves some intervals.
FIRST_SIZE, MAX_HALVINGS = 128, 10
# Goals below this are strict: they get closer nodes.
STRICT = 5e-4
# Once a replicate holds DEAR numbers, any other goal gives way to a FAIR error.
DEAR, FAIR = 25_000, 2.5e-3
# Two splines can agree by chance, so no interval may hold more of the posterior than this.
MAX_SHARE, MAX_SHARE_IF_STRICT = 0.35, 0.1
# A tail that falls more slowly than μ^−SLOW is cut at CUT times the limit. If what lies beyond
# would move the limit by more than IMPROPER of itself, there is no limit.
SLOW, CUT, IMPROPER = 1.5, 1e6, 1e-3
# The weights are trusted if their effective size is at least this share of the points. Same-sided
# effects give shoulders that a proposal can miss unseen, so there it must fit closely. Found by
# comparison with sequential Monte Carlo on the seeded families of the tests.
LEAST_EFFICIENCY, LEAST_IF_SAME_SIDED = 0.15, 0.7


class PoorProposal(Exception):
    """A few points carry too much of the weight for their scatter to show the error."""


class ImportancePosterior:
    """The posterior, refined until the limit at α has the relative error `goal`, if it can be."""

    def __init__(self, marginal: MarginalLikelihood, alpha: float, goal: float) -> None:
        self.marginal, self.alpha, self.goal = marginal, alpha, goal
        self.nodes = covering(marginal)
        self.offset, self.cut = self.nodes.offset, _cut(self.nodes)
        self._refine()
        marginal.release()

    def pdf(self, mu: Array) -> Array:
        return self.curves.pdf(mu)

    def tail(self, mu: Array) -> Array:
        return self.curves.tail(mu)

    def limit(self, alpha: float) -> Estimate:
        if math.isclose(alpha, self.alpha):
            return self._limit
        return ImportancePosterior(self.marginal, alpha, self.goal).limit(alpha)

    def _refine(self) -> None:
        """Add nodes and points until the limit is good enough."""
        goal, strict, size, halvings = self.goal, self.goal < STRICT, FIRST_SIZE, 0
        space = self.marginal.space
        most = max(space.max_size, FIRST_SIZE)
        while True:
            y, logs = self.nodes.y, self._logs(size)
            table = Table(y, logs, self.cut)
            at = table.quantile(self.alpha)
            mu = math.exp(at) - self.offset
            beyond = beyond_cut(self.nodes, logs, self.alpha)
            noise, shifts = _errors(table, Table(y, logs, self.cut, degree=3), at, self.alpha)
            interpolation = float(np.linalg.norm(shifts))
            # The nodes were chosen to meet the goal, and cannot vouch for much better.
            error = math.hypot(noise, max(interpolation, goal * mu / 3))
            shares = -np.diff(table.tails[:-1:PARTS, 0], append=0)
            halve = shares > (MAX_SHARE_IF_STRICT if strict else MAX_SHARE)
            if interpolation > max(goal * mu, noise) / 2:
                halve |= shifts > shifts.max() / 3
            is_dear = not strict and size * space.dimensions >= DEAR
            enough = FAIR if is_dear else goal / 2
            if halve.any() and halvings < MAX_HALVINGS and len(y) < MAX_NODES:
                worst = np.flatnonzero(halve)
                self.nodes = self.nodes.adding((y[worst] + y[worst + 1]) / 2)
                halvings += 1
            elif error > goal * mu and noise > enough * mu and size < most:
                size = min(size * (4 if noise > 1.7 * goal * mu and not is_dear else 2), most)
            else:
                self.curves = Curves(table, self.offset)
                self._limit = Estimate(mu, math.hypot(error, beyond))
                return

    def _logs(self, size: int) -> Array:
        """ln(density) at the nodes: a column for the mean, and then one for each replicate.

        Only nodes that bear on the limit get `size` points. The rest move with the last of those.
        """
        average, modes = self.marginal.average, self.nodes.modes
        turns = len(same_sided(self.marginal.space.likelihood.model.arrays))
        least = LEAST_IF_SAME_SIDED if turns else LEAST_EFFICIENCY
        # Most poor proposals show at the top, before any work is spent on the other nodes.
        if not average(modes[self.nodes.logs.argmax()], FIRST_SIZE).efficiency > least:
            raise PoorProposal
        logs = np.array([average(each, FIRST_SIZE).logs for each in modes]) + self.nodes.y[:, None]
        rough = log_mean(logs)
        bearing = rough > rough.max() + math.log(5 * self.goal * self.alpha)
        first, last = np.flatnonzero(bearing)[[0, -1]]
        inner = modes[first : last + 1]
        change = [average(each, size).logs - average(each, FIRST_SIZE).logs for each in inner]
        logs += np.pad(change, ((first, len(modes) - 1 - last), (0, 0)), "edge")
        if not all(average(each, size).efficiency > least for each in inner):
            raise PoorProposal
        return np.column_stack([log_mean(logs), logs])


def _cut(nodes: Nodes) -> float:
    """The y at which the posterior is cut, which is infinite if its tail falls quickly enough."""
    core = math.exp(nodes.y[nodes.logs > nodes.logs.max() - 2].max())
    # An improper posterior has no core, so there the rough limit bounds it.
    cut = math.log(CUT * min(core, 1e3 * nodes.marginal.space.scale))
    here, further = np.interp([cut, cut + 4], nodes.y, nodes.logs)
    return math.inf if (here - further) / 4 + 1 > SLOW else cut


def beyond_cut(nodes: Nodes, logs: Array, alpha: float) -> float:
    """What the posterior beyond the cut would add to the limit, which must be little."""
    if nodes.y[-1] <= (cut := _cut(nodes)):
        return 0.0
    near, far = (math.exp(Table(nodes.y, logs, end).quantile(alpha)) for end in (cut, math.inf))
    if far - near > IMPROPER * (near - nodes.offset):
        raise NoAnswerError(
            "the posterior is improper, because the signal can vanish or a free parameter "
            "can absorb it: give the signal a log-normal or gamma constraint, "
            "or use flat_in='yield'"
        )
    return far - near


def _errors(table: Table, lower: Table, at: float, alpha: float) -> tuple[float, Array]:
    """The noise on the limit at y = `at`, and how far the spline in each interval may shift it."""
    y = np.array([at])
    per_mass = math.exp(at) / (table.density(y)[0, 0] * table.total[0])
    noise = per_mass * scatter((table.tail(y)[0, 1:] - alpha) * table.total[1:])
    # The limit moves by this much for each unit of mass that is added to a part.
    lever = np.where(table.edges[1:] > at, 1 - alpha, -alpha)[:, None] * per_mass
    starts = np.arange(0, len(lever), PARTS)
    # A `lower` degree shows the shift, as far as it stands out from the replicates' scatter.
    shifts = np.add.reduceat(lever * (table.masses - lower.masses), starts)
    shifts = np.maximum(np.abs(shifts[:, 0]) - shifts[:, 1:].std(axis=1), 0)
    # Where both splines ring they agree, and a fifth of the mass is taken to be in doubt.
    doubt = np.add.reduceat(np.abs(lever * table.masses)[:, 0], starts) / 5
    return noise, shifts + doubt * table.rings[: len(starts)]
