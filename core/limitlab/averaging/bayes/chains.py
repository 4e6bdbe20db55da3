"""The particles as Markov chains: their draws of μ, whether they have mixed, and the limit."""

import math

import numpy as np
from scipy import special

from limitlab.averaging.bayes.draws import Draws, quantile
from limitlab.averaging.bayes.joint import JointPosterior, Tilt
from limitlab.averaging.bayes.particles import ISLANDS, Particles
from limitlab.averaging.bayes.taper import Taper
from limitlab.numerics.arrays import Array
from limitlab.numerics.estimate import Estimate

# The tilt reaches into the tail by factors of TILT_STEP, each after so many moves to find it.
TILT_STEP, TUNING_MOVES = 0.05, 3
# This share of each chain is left out, so that a longer one also forgets more of its start.
BURN_IN = 0.15
# Chains have mixed if R̂ is below this for every parameter (Gelman and Rubin, 1992).
MIXED = 1.2
# Above this, most of them are stuck near their start.
MOSTLY_STUCK = 1.5
# The islands' masses serve as weights only if they are effectively more than this many.
LEAST_ISLANDS = 5.0
# Sixteen islands know their own scatter only roughly: Student's t passes 3.6 as seldom as a normal
# variable passes 3.
SAFETY = 1.2


class Chains:
    """`size` chains on each island, made with `moves` at each stage, that aim at the limit at α.

    After `extend` there are `draws` and their `limit`. `r_hat` is the largest over the parameters.
    """

    def __init__(self, posterior: JointPosterior, alpha: float, size: int, moves: int) -> None:
        self.posterior, self.alpha = posterior, alpha
        self.particles = Particles(posterior, size, moves)
        level, deepest = 1.0, min(alpha, TILT_STEP)
        while level > deepest:
            level = max(level * TILT_STEP, deepest)
            x = self._tune()
            weights = np.exp(-self.particles.tilt(x)[0])
            median, far = quantile(x, weights, np.array([0.5, level]))
            self.particles.lean(Tilt(level, median, (median - far) / special.ndtri(level)))
        self._tune()
        self.warm_up = self.particles.gradients
        self._taper = Taper(posterior, self.particles.x, self.particles.direction())
        self._x: list[Array] = []
        self._scores: list[Array] = []
        self._start = self.particles.x.copy()
        self._sums, self._squares = np.zeros((2, *self._start.shape))

    def __len__(self) -> int:
        return len(self._x)

    def extend(self, count: int) -> None:
        """Add so many draws to each chain."""
        for _ in range(count):
            self.particles.move()
            self._x.append(self.particles.x[:, 0].copy())
            self._scores.append(self._taper(self.particles.x, self.particles.score()))
            self._sums += (moved := self.particles.x - self._start)
            self._squares += moved**2
        means = self._sums / len(self)
        within = (self._squares / len(self) - means**2).mean(axis=0)
        between = (self._start + means).var(axis=0)
        self.r_hat = float(np.sqrt(1 + between / np.maximum(within, 1e-300)).max())
        self._estimate()

    def _tune(self) -> Array:
        seen = []
        for _ in range(TUNING_MOVES):
            self.particles.tune()
            seen.append(self.particles.x[:, 0].copy())
        return np.array(seen)

    def _estimate(self) -> None:
        # Chains that have mixed have forgotten their start. Others keep to the modes that their
        # island found, and then each island counts by its estimate of their mass, if those agree.
        first = int(BURN_IN * len(self))
        x, scores = np.array(self._x[first:]), np.stack(self._scores[first:], axis=1)
        masses = special.softmax(self.particles.log_evidence)
        self.masses_agree = bool(1 / (masses @ masses) > LEAST_ISLANDS)
        weighted = self.r_hat > MIXED and self.masses_agree
        shares = masses if weighted else np.full(ISLANDS, 1 / ISLANDS)
        ratios = np.exp(-self.particles.tilt(x)[0])
        by_chain = shares.repeat(x.shape[1] // ISLANDS)
        self.draws = draws = Draws(x, scores, by_chain, ratios, self.alpha)

        influences = draws.influences().reshape(len(x), ISLANDS, -1)
        # The jackknife: the change on leaving out each island.
        by_islands = np.linalg.norm(influences.sum(axis=(0, 2)) / (1 - shares))
        error = max(
            np.linalg.norm(influences.sum(axis=0)), by_islands * (SAFETY if weighted else 1)
        )
        by_draw, unsettled = influences.sum(axis=2), self.r_hat > MIXED and not weighted
        is_stuck = unsettled and self.r_hat > MOSTLY_STUCK
        apart = _disagreement(by_draw, masses) if unsettled else 0.0
        if is_stuck:  # nothing then shows which island is right
            apart = ISLANDS * by_draw.sum(axis=0).std()
        error = math.hypot(error, apart, _drift(by_draw))
        ends, errors = draws.interval(float(error))
        low, limit, high = self.posterior.mu(np.insert(ends, 1, draws.limit)).tolist()
        error = (high - low) / (2 * errors)
        if is_stuck:
            # The heaviest islands can lie too far off for influences, which are linear, to show it.
            weights = masses.repeat(x.shape[1] // ISLANDS) * ratios
            by_masses = self.posterior.mu(quantile(x, weights, np.array([self.alpha])))[0]
            error = max(error, abs(by_masses - limit))
        self.limit = Estimate(limit, float(error))


def _changes(influences: Array) -> Array:
    """Half the change in each island's result, from the first half of its draws to the second."""
    half = len(influences) // 2
    return np.asarray(ISLANDS * (influences[-half:].sum(axis=0) - influences[:half].sum(axis=0)))


def _drift(influences: Array) -> float:
    """How far all the islands moved together, beyond two standard errors of that.

    Chains that are still leaving their start agree with each other, so no scatter shows it.
    """
    changes = 2 * _changes(influences)
    return float(np.sqrt(max(changes.mean() ** 2 - 4 * changes.var(ddof=1) / ISLANDS, 0)))


def _disagreement(influences: Array, masses: Array) -> float:
    """How far the islands' results differ beyond their noise, from influences by draw and island.

    That does not average away if their shares are unknown. It is the larger of their spread and of
    the change on weighting them by `masses`.
    """
    offsets, noise = ISLANDS * influences.sum(axis=0), _changes(influences).var(ddof=1)
    # Chance alone raises the spread's square to twice the noise, or the change's to four times, in
    # fewer than one case in ten.
    return float(np.sqrt(max(offsets.var() - 2 * noise, (masses @ offsets) ** 2 - 4 * noise, 0)))
