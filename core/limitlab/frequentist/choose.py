"""Picks the ensemble that suits a model."""

from dataclasses import replace

from limitlab.errors import InputError, check_number
from limitlab.frequentist.counts import Counts
from limitlab.frequentist.interface import Ensemble
from limitlab.frequentist.sums import Sums
from limitlab.frequentist.toys import Toys
from limitlab.model.constraints import MAX_COUNT
from limitlab.model.counting import MIN_WIDTH, Counting, as_counting, counting
from limitlab.model.model import Model

MIN_TOYS, MAX_TOYS = 100, 1_000_000


def check_toys(toys: object, least: int = MIN_TOYS) -> int:
    """Return a number of toys as an integer."""
    if (number := check_number("toys", toys, least, MAX_TOYS)) % 1:
        raise InputError(f"toys must be a whole number, not {number:g}")
    return int(number)


def exposure(b: float, tau: float, sigma_b: float) -> float:
    """The τ of a control region that alone measures b as well as one of `tau` and a width do.

    The relative variances 1/(τ·b) and σ_b² add. A `tau` of 0 stands for no control region.
    """
    if tau:
        return tau / (1 + tau * b * sigma_b**2)
    return 1 / (b * sigma_b**2) if b > 1e-100 and sigma_b >= MIN_WIDTH else 0.0


def counts_only(c: Counting) -> Sums:
    """The experiment with σ_b counted as a smaller control region, and without σ_s."""
    tau = exposure(c.b, 0.0 if c.m is None else c.tau, c.sigma_b)
    return Sums(Counts(float(c.b), tau), c.n, c.m if c.m and not c.sigma_b else tau * c.b, c.s)


def stand_in(model: Model, most: float) -> Model | None:
    """A counting model's `counts_only` form, unless both counts are likely to exceed `most`."""
    if (c := as_counting(model)) is None:
        return None
    sums = counts_only(c)
    if not (tau := sums.counts.tau):
        return counting(c.n, c.s, c.b)
    if sums.smaller_mean > most or not 1e-9 <= tau <= MAX_COUNT or sums.m > MAX_COUNT:
        return None
    return counting(c.n, c.s, m=sums.m, tau=tau)


def is_counts_only(c: Counting) -> bool:
    """Whether `counts_only` changes nothing. A gamma width on an estimate is a control region."""
    return not c.sigma_s and (not c.sigma_b or (c.m is None and c.shape_b == "gamma"))


def ensemble(model: Model, toys: int | None) -> Ensemble:
    """Sums in closed form where they exist, and a sample through the fitter elsewhere."""
    if (c := as_counting(model)) and is_counts_only(c):
        return counts_only(c)
    return Toys(model, toys)


def for_discovery(model: Model, toys: int | None) -> Ensemble:
    """The ensemble for q₀ without a signal, in which the signal's own width plays no part."""
    if (c := as_counting(model)) and is_counts_only(c := replace(c, sigma_s=0.0)):
        return counts_only(c).for_one_value()
    return Toys(model, toys, tests_signals=False)
