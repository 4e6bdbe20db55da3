"""A model's effects as sums over a few functions of the parameters.

Most responses are multiples of θ, of a rounded |θ| or of ln θ. So with φ(θ) a short list of such
*basis functions*, each of one parameter, all yields follow from two matrix products:

    yield = (rate + φ·shift weights) × exp(φ·factor weights)

Only a `Polynomial` or a `Linear` response needs a basis function of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from limitlab.caching import cached_property
from limitlab.model import interpolation
from limitlab.model.arrays import EffectArrays, ModelArrays
from limitlab.model.interpolation import Curve, Sextic
from limitlab.model.responses import Exponential, Linear, Power, Shift
from limitlab.numerics.arrays import Array, Index, Mask


class Weights(NamedTuple):
    """The entries of a matrix from basis functions to columns."""

    function: Index
    column: Index
    weight: Array


_NO_WEIGHTS = Weights(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))


class Basis:
    """The basis functions, of which the first are the parameters themselves.

    `parameter` says which one each function depends on. The `steep` functions are ln|factor| for
    a factor that can turn negative.
    """

    def __init__(self, arrays: ModelArrays) -> None:
        self._size = len(arrays.constraints)
        self._curves: list[tuple[Curve, Index]] = []
        self._logarithms = range(0)
        self.steep: Index = np.zeros(0, dtype=np.intp)
        self._own: list[int] = []
        self.parameter: Index = np.arange(self._size)
        factors, shifts = [_NO_WEIGHTS], [_NO_WEIGHTS]
        for kind, effects in arrays.effects.items():
            (shifts if kind is Shift else factors).extend(self._weights(kind, effects))
        self.factors, self.shifts = (
            Weights(*map(np.concatenate, zip(*parts, strict=True))) for parts in (factors, shifts)
        )

    def __call__(self, theta: Array) -> Iterator[Array]:
        """φ at each point and then, if they are asked for, φ′ and φ″."""
        if not self._curves:
            return interpolation.identity(theta)
        curves = [curve(theta.take(k, axis=1)) for curve, k in self._curves]
        orders = zip(interpolation.identity(theta), *curves, strict=True)
        return (np.concatenate(parts, axis=1) for parts in orders)

    def is_negative(self, theta: Array) -> Mask:
        """Whether the factor behind each of the `steep` functions is below zero at each point."""
        return self._steep.is_negative(theta.take(self.parameter[self.steep], axis=1))

    @cached_property
    def uneven(self) -> Index:
        """The parameters with a response that bends between θ = −1 and +1."""
        functions = np.arange(self._size, len(self.parameter))
        return np.bincount(self.parameter[functions[~self.is_logarithm(functions)]]).nonzero()[0]

    @cached_property
    def is_own_factor(self) -> Mask:
        """Whether each function is the logarithm of one response's whole factor."""
        is_own = np.zeros(len(self.parameter), dtype=bool)
        is_own[self._own] = True
        return is_own

    def is_logarithm(self, functions: Index) -> Mask:
        """Whether each of these functions is ln θ."""
        return (self._logarithms.start <= functions) & (functions < self._logarithms.stop)

    def _weights(self, kind: type, effects: EffectArrays) -> Iterator[Weights]:
        k, j, up, down = effects
        if kind is Power:
            logarithms = self._one_per_parameter(interpolation.logarithm, k)
            self._logarithms = range(logarithms.min(), len(self.parameter))
            yield Weights(logarithms, j, up)
        elif kind is Shift or kind is Exponential:
            sides = (up, down) if kind is Shift else (np.log(up), np.log(down))
            odd, even = interpolation.odd_and_even(*sides)
            yield Weights(k, j, odd)
            if len(uneven := even.nonzero()[0]):
                reach = 1.0 if kind is Shift else interpolation.EXPONENTIAL_REACH
                corners = self._one_per_parameter(interpolation.rounded_abs(reach), k[uneven])
                yield Weights(corners, j[uneven], even[uneven])
        else:
            # A response usually acts on several bins in a row, which then share its function.
            order = np.lexsort((down, up, k))
            table = np.array([k, up, np.where(np.isnan(down), np.inf, down)])[:, order]
            is_new = np.concatenate([[True], (table[:, 1:] != table[:, :-1]).any(axis=0)])
            first = order[is_new]
            if kind is Linear:
                start = self._add(interpolation.log_linear(up[first], down[first]), k[first])
            else:
                start = self._add((sextic := Sextic(up[first], down[first])).log, k[first])
                if len(steep := sextic.may_dip.nonzero()[0]):
                    self.steep = start + steep
                    self._steep = Sextic(up[first[steep]], down[first[steep]])
            self._own += range(start, len(self.parameter))
            yield Weights(start + is_new.cumsum() - 1, j[order], np.ones(len(j)))

    def _one_per_parameter(self, curve: Curve, k: Index) -> Index:
        """Add the curve once for each parameter among `k`, and give each entry's function."""
        used = np.bincount(k).nonzero()[0]
        return self._add(curve, used) + used.searchsorted(k)

    def _add(self, curve: Curve, parameters: Index) -> int:
        self._curves.append((curve, parameters))
        self.parameter = np.concatenate([self.parameter, parameters])
        return len(self.parameter) - len(parameters)
