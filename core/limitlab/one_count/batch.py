"""Many counting experiments of one kind, as arrays for the fitter and the quadrature."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import check_array
from limitlab.likelihood.likelihood import Data, Likelihood
from limitlab.likelihood.ratio import Ratio
from limitlab.model.counting import MIN_WIDTH, Shape, counting
from limitlab.numerics.arrays import Array, Index
from limitlab.one_count.background import Background
from limitlab.one_count.priors import Factor, factor_prior

# Tables are made for this many backgrounds at a time, which bounds the memory.
GROUP = 32


class Setup(TypedDict, total=False):
    """The arguments of :func:`limitlab.counting` other than n, as arrays."""

    s: ArrayLike
    b: ArrayLike | None
    m: ArrayLike | None
    tau: ArrayLike | None
    sigma_s: ArrayLike
    sigma_b: ArrayLike
    constraint: Shape


@cache
def _unit_likelihood(constraint: Shape, *names: str) -> Likelihood:
    unit: dict[str, Any] = dict.fromkeys(names, 1.0)
    return Likelihood(counting(0, constraint=constraint, **unit))


@dataclass(frozen=True)
class Batch:
    """Flat arrays, one entry per experiment. Each width is zero in all of them or in none.

    With a control region, `b` holds m. `sigmas` places an expected result within its band.
    """

    n: Array
    s: Array
    b: Array
    tau: Array
    sigma_s: Array
    sigma_b: Array
    sigmas: Array
    control: bool
    constraint: Shape

    def take(self, rows: Index | slice) -> "Batch":
        """Some of the experiments."""
        arrays: dict[str, Any] = {k: v[rows] for k, v in vars(self).items() if np.ndim(v)}
        return replace(self, **arrays)

    def distinct(self, *names: str) -> tuple["Batch", Index]:
        """One experiment for each background and value of the fields named; and each row's."""
        table = np.array([getattr(self, name) for name in (*names, "b", "tau", "sigma_b")])
        order = np.lexsort(table)
        is_new = np.append(True, np.diff(table[:, order]).any(axis=0))
        owner = np.empty_like(order)
        owner[order] = np.cumsum(is_new) - 1
        return self.take(order[is_new]), owner

    def groups(self, *names: str) -> Iterator[tuple["Batch", Index, Index]]:
        """`distinct` in groups, each with the rows that it serves and which member serves them."""
        kinds, owner = self.distinct(*names)
        for start in range(0, len(kinds.n), GROUP):
            rows = np.flatnonzero((owner >= start) & (owner < start + GROUP))
            yield kinds.take(slice(start, start + GROUP)), rows, owner[rows] - start

    def background(self) -> Background:
        """The priors of the backgrounds."""
        kinds, rows = self.distinct()
        m = kinds.b if self.control else None
        return Background.of(kinds.b, m, kinds.tau, kinds.sigma_b, self.constraint).take(rows)

    def signal(self) -> Factor | None:
        """The priors of the factors on the signals."""
        return factor_prior(self.constraint, self.sigma_s[:, None]) if self.sigma_s.any() else None

    def ratio(self) -> Ratio:
        """The likelihoods, as one model of unit widths whose rows differ in their constraints."""
        widths = {"sigma_b": self.sigma_b, "sigma_s": self.sigma_s}
        widths = {name: width for name, width in widths.items() if width.any()}
        likelihood = _unit_likelihood(self.constraint, *widths, "m" if self.control else "b")
        weights = [self.tau] * self.control + [
            {"lognormal": np.log(2) / np.log1p(w), "gamma": w**-2, "normal": 1 / w}[self.constraint]
            for w in widths.values()
        ]
        centres = np.repeat(likelihood.data.centres, len(self.n), axis=0)
        centres[:, : self.control] = (self.b / self.tau)[:, None]
        rates = np.column_stack([self.s, np.ones_like(self.b) if self.control else self.b])
        data = Data(self.n[:, None], centres, np.reshape(weights, (-1, len(self.n))).T, rates)
        return Ratio(likelihood, data)


def over_batches(
    work: Callable[[Batch], Array], n: ArrayLike, setup: Setup, sigmas: ArrayLike = 0
) -> Array:
    """Check and broadcast the arguments, and run `work` on each kind of experiment among them."""
    given: dict[str, Any] = {"n": n, **setup}
    constraint = given.pop("constraint", "lognormal")
    arrays = {name: check_array(name, x) for name, x in given.items() if x is not None}
    for end in np.min, np.max:
        ends: dict[str, Any] = {name: end(x) if x.size else 1.0 for name, x in arrays.items()}
        counting(**ends, constraint=constraint)
    control = "m" in arrays
    b = arrays["m" if control else "b"]
    sigma_s, sigma_b = (arrays.get(name, 0.0) for name in ("sigma_s", "sigma_b"))
    columns = np.broadcast_arrays(
        arrays["n"],
        arrays.get("s", 1.0),
        b,
        arrays.get("tau", 1.0),
        sigma_s * (sigma_s >= MIN_WIDTH),
        sigma_b * (sigma_b >= MIN_WIDTH) * (control | (b > 0)),
        check_array("sigmas", sigmas),
    )
    n, s, b, tau, sigma_s, sigma_b, sigmas = (column.ravel() for column in columns)
    batch = Batch(n, s, b, tau, sigma_s, sigma_b, sigmas, control, constraint)
    result, kind = np.empty(len(s)), 2 * (sigma_s > 0) + (sigma_b > 0)
    for rows in (np.flatnonzero(kind == each) for each in np.unique(kind)):
        result[rows] = work(batch.take(rows))
    return result.reshape(columns[0].shape)
