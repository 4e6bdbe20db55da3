"""Sequential Monte Carlo with Hamiltonian moves, on many particles at once.

The particles follow the densities reference^(1 − β) · posterior^β as β rises from 0 to 1, so that
every mode gets its share (Del Moral, Doucet and Jasra, 2006). At each stage they are resampled, and
moved by Hamiltonian Monte Carlo (Neal, arXiv:1206.1901). They live on islands that never exchange
particles, whose scatter measures the error.
"""

import math

import numpy as np
from scipy import special

from limitlab.averaging.bayes.joint import JointPosterior, Tilt
from limitlab.averaging.points import LOG_ZERO, SEED
from limitlab.numerics.arrays import Array, Mask

ISLANDS = 16
# A first point with a negative mean is drawn again. If nearly all have one, as can happen with many
# bins, the draws narrow towards the nominal yields, and the first moves spread them out again.
FIRST_WIDTHS = np.append(np.ones(30), 0.8 ** np.arange(30))
# Each rise of β leaves this effective share of the particles. With thousands of bins that would
# take hundreds of stages, so β also grows by at least a factor of LEAST_GROWTH.
KEPT_SHARE, LEAST_GROWTH = 0.7, 1.25
# The rises that are tried differ by this factor, as a stage need not be exact.
RISE_STEP = 1.2
# An island has lost the posterior if ln of its evidence is this far below the best.
HOPELESS = 60.0
# The step is tuned until this share of the trajectories is accepted. Its logarithm moves by
# ADAPTATION times the miss. A lower share leaves narrow tails too seldom visited.
ACCEPTANCE, ADAPTATION = 0.8, 1.5
# A trajectory lasts about a quarter period of the widest coordinate, in at most so many steps.
DURATION, MAX_STEPS = 2.1, 40
# Only large models have islands of so few particles. They can afford fewer steps on the way.
FEW_PARTICLES, MAX_STEPS_IF_FEW = 16, 8
# Each particle's step is drawn afresh from this range, as the posterior's narrow places need short
# steps, and no one length may resonate.
JITTER = 0.1, 1.4
# A wall rejects a trajectory whatever its steps. So half the particles hold still the parameters
# that make walls, and the others shorten their steps in them until this share is accepted.
WALL_ACCEPTANCE = 0.55
# A trajectory that ends at a negative mean in an empty bin is rejected however short its steps.
# Such ends do not shorten the step, unless they are this share of all.
MOST_PAST_EDGE = 0.7
# So many jumps follow each trajectory at β = 1, from a normal this much wider than the prior. With
# fewer, a heavy tail of μ that only jumps can reach fills up too slowly, and the limit is low.
JUMPS, JUMP_WIDTH = 3, 1.5
# The information is averaged over PROBES particles, anew each time β has grown by REFRESH, and
# over more of them at the end.
PROBES, LAST_PROBES, REFRESH = 8, 32, 2.0


class Particles:
    """`x` holds `size` particles for each island in turn, which follow the posterior once made.

    `log_evidence` is each island's estimate of the posterior's mass, and `gradients` counts work.
    """

    def __init__(self, posterior: JointPosterior, size: int, moves: int) -> None:
        self.posterior, self.rng = posterior, np.random.default_rng([SEED, size])
        self.beta, self.tilt, self.step, self.gradients = 0.0, Tilt(), 0.5, 0
        self.log_evidence, self.caution = np.zeros(ISLANDS), 1.0
        self.x = _first_points(posterior, ISLANDS * size, self.rng)
        self._anneal(moves)

    def _anneal(self, moves: int) -> None:
        refreshed = 0.0
        while self.beta < 1:
            with np.errstate(all="ignore"):
                ratio = self.posterior.log_density(self.x)[0]
                ratio -= self.posterior.log_reference(self.x)[0]
            ratio = np.where(np.isfinite(ratio), ratio, -np.inf)
            beta = min(max(self.beta + _largest_rise(ratio), LEAST_GROWTH * self.beta), 1.0)
            self._resample((beta - self.beta) * ratio)
            self.beta = beta
            if beta > REFRESH * refreshed or beta == 1:
                known, refreshed = self.posterior.information(self.x, PROBES), beta
            self.mass = self.posterior.mass_matrix(self.x, known, beta)
            self._restart()
            for _ in range(moves):
                self.tune()

    def lean(self, tilt: Tilt) -> None:
        """Follow the posterior times this `tilt` from now on."""
        self._resample(tilt(self.x[:, 0])[0] - self.tilt(self.x[:, 0])[0])
        self.tilt = tilt
        known = self.posterior.information(self.x, LAST_PROBES)
        self.mass = self.posterior.mass_matrix(self.x, known, 1.0)
        self._restart()

    def tune(self) -> None:
        """Make a move, and adapt the number and the length of the steps."""
        # Turning slopes make the mass matrix heavy, and the particles then lie wider than M⁻¹.
        # On the way, every coordinate should mix. At the end, it is μ that must.
        wider = self.x[:, self.mass.shared].std(axis=0) / np.linalg.norm(self.mass.root, axis=0)
        widest = wider.max() if self.beta < 1 else wider[0]
        is_dear = self.beta < 1 and len(self.x) <= ISLANDS * FEW_PARTICLES
        most = MAX_STEPS_IF_FEW if is_dear else MAX_STEPS
        self.steps = min(math.ceil(DURATION * max(widest, 1) / self.step), most)
        accepted, bold, ends = self.move()
        counted = ~bold
        if (beyond := self.posterior.is_past_edge(ends))[counted].mean() < MOST_PAST_EDGE:
            counted &= ~beyond
        self.step *= math.exp(ADAPTATION * (accepted[counted].mean() - ACCEPTANCE))
        if bold.any():
            change = ADAPTATION * (accepted[bold].mean() - WALL_ACCEPTANCE)
            self.caution = min(self.caution * math.exp(2 * change), 1.0)

    def move(self) -> tuple[Mask, Mask, Array]:
        """One leapfrog trajectory each, and Metropolis's test.

        Returns which were accepted, which were bold enough to move towards walls, and their ends.
        """
        step = self.step * self.rng.uniform(*JITTER, (len(self.x), 1))
        bold = np.zeros(len(self.x), dtype=bool)
        if (makes_wall := self.posterior.makes_wall).any():
            bold[self.rng.integers(2) :: 2] = True
            step = step * np.where(makes_wall, self.caution * bold[:, None], 1.0)
        momentum, x, force = self.rng.normal(size=self.x.shape), self.x, self.force
        before = self.log - np.vecdot(momentum, momentum) / 2
        with np.errstate(all="ignore"):  # a trajectory that overflows is rejected
            for i in range(self.steps):
                momentum += (step if i else step / 2) * force
                x = x + self.mass.velocity(step * momentum)
                log, force = self._at(x)
            momentum += step / 2 * force
            gain = log - np.vecdot(momentum, momentum) / 2 - before
        accepted = self._metropolis(gain, x, log, force)
        if len(self.posterior.steep):
            for _ in range(JUMPS if self.beta == 1 else 1):
                self._jump()
        return accepted, bold, x

    @np.errstate(all="ignore")
    def _jump(self) -> None:
        """Propose a fresh value for one steep parameter, and move μ to make up for it."""
        posterior, x, rows = self.posterior, self.x.copy(), np.arange(len(self.x))
        k = self.rng.choice(posterior.steep, len(x))
        x[rows, k] = self.rng.normal(posterior.centres[k], JUMP_WIDTH * posterior.widths[k])
        odds = (posterior.log_reference(self.x)[0] - posterior.log_reference(x)[0]) / JUMP_WIDTH**2
        x[:, 0], log_jacobian = posterior.make_up(self.x, x, self.beta)
        log, force = self._at(x)
        self.gradients += len(x)  # for the yields in `make_up`
        self._metropolis(log - self.log + odds + log_jacobian, x, log, force)

    def _metropolis(self, gain: Array, x: Array, log: Array, force: Array) -> Mask:
        """Move each particle to its row of `x`, with the probability e^`gain`."""
        accepted = gain > -self.rng.exponential(size=len(x))
        for mine, proposed in (self.x, x), (self.log, log), (self.force, force):
            mine[accepted] = proposed[accepted]
        return accepted

    def direction(self) -> Array:
        """A step that raises x₀ by 1, with the other coordinates following it."""
        row = self.mass.covariance(np.zeros(1, dtype=np.intp))[0]
        return np.asarray(row / row[0])

    def score(self) -> Array:
        """The slope of ln(density) along `direction`."""
        along = self.mass.root[:, 0]
        return np.asarray(self.force[:, self.mass.shared] @ along / (along @ along))

    def _restart(self) -> None:
        with np.errstate(all="ignore"):
            self.log, self.force = self._at(self.x)

    def _at(self, x: Array) -> tuple[Array, Array]:
        """ln of the present density, and the force that it exerts."""
        self.gradients += len(x)
        log, gradient = self.posterior.log_density(x)
        if (beta := self.beta) < 1:
            start, start_gradient = self.posterior.log_reference(x)
            log = beta * log + (1 - beta) * start
            gradient = beta * gradient + (1 - beta) * start_gradient
        tilt, slope = self.tilt(x[:, 0])
        gradient[:, 0] += slope
        return log + tilt, self.mass.force(gradient)

    def _resample(self, log_weights: Array) -> None:
        """Systematic resampling within each island."""
        log_weights = np.maximum(log_weights.reshape(ISLANDS, -1), LOG_ZERO)
        self.log_evidence += special.logsumexp(log_weights, axis=1)
        size = log_weights.shape[1]
        shares = special.softmax(log_weights, axis=1)
        edges = np.minimum(size * shares.cumsum(axis=1), size)
        edges[:, -1] = size
        reached = np.floor(edges + self.rng.random((ISLANDS, 1))).astype(np.intp)
        self.x = self.x.repeat(np.diff(reached, axis=1, prepend=0).ravel(), axis=0)
        # An island that has lost the posterior would only spoil the tuning. It starts again from
        # the particles of others, but with no weight to speak of.
        islands, best = self.x.reshape(ISLANDS, size, -1), self.log_evidence.max()
        lost = self.log_evidence < best - HOPELESS
        islands[lost] = islands[self.rng.choice(np.flatnonzero(~lost), lost.sum())]
        self.log_evidence[lost] = best - HOPELESS / 2


@np.errstate(all="ignore")
def _first_points(posterior: JointPosterior, count: int, rng: np.random.Generator) -> Array:
    """Draws from the path's start, among the points at which no bin's mean is negative."""
    x, missing = np.empty((count, len(posterior.centres))), np.arange(count)
    for width in FIRST_WIDTHS:
        x[missing] = posterior.centres + width * posterior.widths * rng.normal(
            size=x[missing].shape
        )
        if not len(missing := missing[(posterior.means(x[missing]) < 0).any(axis=1)]):
            break
    return x


def _largest_rise(log_ratio: Array) -> float:
    """The largest rise in β that leaves `KEPT_SHARE`, among steps of `RISE_STEP`.

    It is sought where the median particle's weight is between e^−10 and e^−0.001 of the best.
    """
    below = log_ratio[log_ratio > -np.inf] - log_ratio.max()
    usual = max(-float(np.median(below)), 1.0)
    for rise in RISE_STEP ** np.arange(math.log(1e4, RISE_STEP)) * 1e-3 / usual:
        weights = np.exp(RISE_STEP * rise * below)
        if weights.mean() ** 2 < KEPT_SHARE * (weights**2).mean():
            break
    return float(rise)
