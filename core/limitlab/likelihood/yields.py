"""Every process's yield as a function of the nuisance parameters, with analytic derivatives.

Arrays have one row per point. A *column* is a process in a channel, and a *slot* is a pair
(column, parameter) with an effect, so that the work grows with the effects that exist.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from limitlab.caching import cached_property
from limitlab.model import interpolation
from limitlab.model.interpolation import Curve
from limitlab.model.model import Model
from limitlab.model.responses import Exponential, Linear, Polynomial, Power, Shift
from limitlab.numerics.arrays import Array, Index

CURVES: dict[type, Callable[[Any], Curve]] = {
    Exponential: interpolation.exponential,
    Polynomial: interpolation.polynomial,
    Linear: interpolation.linear,
    Power: interpolation.power,
    Shift: interpolation.shift,
}


def multiplying(
    rows: Index, columns: Index, entries: Array, shape: tuple[int, int]
) -> Callable[[Array], Array]:
    """A function that multiplies points, one to a row, by the matrix with these entries."""
    if shape[0] * shape[1] <= max(20_000, 25 * len(entries)):
        dense = np.zeros(shape)
        dense[rows, columns] = entries
        return lambda values: values @ dense
    from scipy import sparse  # Only large models pay for the import.

    matrix = sparse.csr_array((entries, (columns, rows)), shape=shape[::-1])
    return lambda values: (matrix @ values.T).T


def summing(index: Index, size: int) -> Callable[[Array], Array]:
    """A function that adds entry i of each row into entry index[i] of a row of `size`."""
    places = np.arange(len(index))
    if len(index) == size and (index == places).all():
        return lambda values: values
    return multiplying(places, index, np.ones(len(index)), (len(index), size))


class Group(NamedTuple):
    """The effects that share one formula."""

    curve: Curve
    slots: Index
    parameters: Index
    to_columns: Callable[[Array], Array]


class Expansion(NamedTuple):
    """Yields by column, and their derivatives by slot."""

    value: Array
    first: Array
    second: Array
    log_slope: Array
    shift_slope: Array | None


class Yields:
    """Yield = (rate + Σ shifts) × Π factors."""

    def __init__(self, model: Model) -> None:
        self.n_channels, self.n_parameters = len(model.bins), len(model.nuisances)
        n_columns = len(model.columns)
        self.rates = np.array([p.rate for _, p in model.columns])
        self.is_signal = np.array([p.signal for _, p in model.columns])
        self.channel = np.array([i for i, _ in model.columns], dtype=np.intp)
        self.to_channels = summing(self.channel, self.n_channels)
        # Every channel's signal, and then every channel's background.
        self.to_sides = summing(
            self.channel + self.n_channels * ~self.is_signal, 2 * self.n_channels
        )

        places = sorted({(j, k) for k, j, _ in model.links})
        slot_of = {place: slot for slot, place in enumerate(places)}
        self.column, self.parameter = np.array(places, dtype=np.intp).reshape(-1, 2).T
        self.slot_channel = self.channel[self.column]

        # Symmetric log-normals, by far the most common effects, are one matrix product.
        self._slot_exponents = np.zeros(len(places))
        # One plain factor θ per column skips the logarithm, so that b̂ = m/τ to the last digit.
        plain = {j: k for k, j, response in reversed(model.links) if response == Power()}
        members: dict[tuple[type, bool], list[Any]] = {}
        for k, j, response in model.links:
            if isinstance(response, Exponential) and response.down is None:
                self._slot_exponents[slot_of[j, k]] = math.log(response.up)
            else:
                key = type(response), isinstance(response, Power) and plain.get(j) == k
                members.setdefault(key, []).append((slot_of[j, k], response))
        shape = self.n_parameters, n_columns
        self._log_normals = multiplying(self.parameter, self.column, self._slot_exponents, shape)
        groups = {}
        for (kind, is_plain), found in members.items():
            slots = np.array([slot for slot, _ in found], dtype=np.intp)
            curve = CURVES[kind]([response for _, response in found])
            to_columns = summing(self.column[slots], n_columns)
            groups[kind, is_plain] = Group(curve, slots, self.parameter[slots], to_columns)
        self.shifts, self._plain = groups.pop((Shift, False), None), groups.get((Power, True))
        self.factors = list(groups.values())

    def value(self, theta: Array, rates: Array) -> Array:
        """The yield of every column, with μ = 1."""
        log_factor = self._log_normals(theta)
        for group in self.factors:
            if group is not self._plain:
                log_factor += group.to_columns(next(group.curve(theta[:, group.parameters])))
        factor = np.exp(log_factor, out=log_factor)
        if plain := self._plain:
            factor[:, self.column[plain.slots]] *= np.maximum(theta[:, plain.parameters], 0)
        if shifts := self.shifts:
            rates = rates + shifts.to_columns(next(shifts.curve(theta[:, shifts.parameters])))
        return np.asarray(rates * factor)

    def expand(self, theta: Array, rates: Array, strength: Array) -> Expansion:
        """Yields and derivatives, with each column multiplied by its `strength` (μ or 1)."""
        log_factor = self._log_normals(theta)
        slope = np.repeat(self._slot_exponents[None], len(theta), axis=0)
        bend = slope * slope
        for curve, slots, parameters, to_columns in self.factors:
            log, first, second = curve(theta[:, parameters])
            log_factor += to_columns(log)
            bend[:, slots] += 2 * slope[:, slots] * first + second
            slope[:, slots] += first
        factor = strength * np.exp(log_factor)
        if self.shifts is None:
            value = rates * factor
            each = value[:, self.column]
            return Expansion(value, each * slope, each * bend, slope, None)

        curve, slots, parameters, to_columns = self.shifts
        added, first, second = curve(theta[:, parameters])
        value = (rates + to_columns(added)) * factor
        each, scale = value[:, self.column], factor[:, self.column[slots]]
        shift_slope, curvature = np.zeros_like(slope), each * bend
        shift_slope[:, slots] = scale * first
        curvature[:, slots] += scale * (2 * slope[:, slots] * first + second)
        return Expansion(value, each * slope + shift_slope, curvature, slope, shift_slope)

    def jacobian(self, expansion: Expansion) -> Array:
        """∂(channel total)/∂θ, as (point, channel, parameter)."""
        return self._to_jacobian(expansion.first).reshape(-1, self.n_channels, self.n_parameters)

    def curvature(self, expansion: Expansion, weights: Array) -> Array:
        """Σ over channels of weight × ∂²(channel total)/∂θ², as (point, parameter, parameter)."""
        a, b, to_matrix = self._pairs
        weights = weights[:, self.slot_channel]
        terms = weights * expansion.second
        if len(a):
            cross = (weights * expansion.first)[:, a] * expansion.log_slope[:, b]
            if expansion.shift_slope is not None:
                cross += (weights * expansion.log_slope)[:, a] * expansion.shift_slope[:, b]
            terms = np.concatenate([terms, cross], axis=1)
        return np.ascontiguousarray(to_matrix(terms)).reshape(
            -1, self.n_parameters, self.n_parameters
        )

    def curvature_operator(self, expansion: Expansion, weights: Array) -> Callable[[Array], Array]:
        """A function that multiplies a vector by `curvature`, without forming the matrix."""
        weights, slope, shift = (
            weights[:, self.slot_channel],
            expansion.log_slope,
            expansion.shift_slope,
        )
        to_columns, to_parameters = self._slot_sums

        def times(vector: Array) -> Array:
            v = vector[:, self.parameter]

            def rest_of_column(x: Array) -> Array:
                return to_columns(x * v)[:, self.column] - x * v

            terms = expansion.second * v + expansion.first * rest_of_column(slope)
            if shift is not None:
                terms += slope * rest_of_column(shift)
            return to_parameters(weights * terms)

        return times

    @cached_property
    def _slot_sums(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
        return summing(self.column, len(self.rates)), summing(self.parameter, self.n_parameters)

    @cached_property
    def _to_jacobian(self) -> Callable[[Array], Array]:
        index = self.slot_channel * self.n_parameters + self.parameter
        return summing(index, self.n_channels * self.n_parameters)

    @cached_property
    def _pairs(self) -> tuple[Index, Index, Callable[[Array], Array]]:
        """All ordered pairs of different slots in one column."""
        first = np.searchsorted(self.column, self.column)
        size = np.searchsorted(self.column, self.column, side="right") - first
        a = np.repeat(np.arange(len(size)), size)
        b = first[a] + np.arange(len(a)) - (np.cumsum(size) - size)[a]
        a, b = a[a != b], b[a != b]
        k, n = self.parameter, self.n_parameters
        return a, b, summing(np.concatenate([k * (n + 1), k[a] * n + k[b]]), n * n)
