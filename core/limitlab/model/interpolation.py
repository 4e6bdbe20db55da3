"""The formulae of the responses, which interpolate between the yields at θ = −1, 0 and +1.

A *curve* yields its value at θ and then, only if they are asked for, its first two derivatives.
`up` and `down` are arrays with one entry per response, and `down` is NaN for a symmetric one.
"""

from collections.abc import Callable, Iterator

import numpy as np

from limitlab.model.responses import Exponential, Polynomial, Power, Shift
from limitlab.numerics.arrays import Array, Mask

Curve = Callable[[Array], Iterator[Array]]

# A factor of zero is held here, so that its logarithm and two derivatives stay finite.
ZERO = 1e-100
# Combine joins the two sides of a lnN within this distance of 0. pyhf joins a shift's within 1.
EXPONENTIAL_REACH = 0.5


def odd_and_even(up: Array, down: Array) -> tuple[Array, Array]:
    """The a and b for which a·θ + b·|θ| is `up` at θ = 1 and `down` at θ = −1."""
    even = np.where(np.isnan(down), 0.0, (up + down) / 2)
    return up - even, even


def identity(theta: Array) -> Iterator[Array]:
    """θ itself."""
    yield theta
    zero = np.zeros(theta.shape)
    yield from (zero + 1, zero)


def rounded_abs(reach: float) -> Curve:
    """|θ|, with its corner rounded within ±`reach` as in pyhf's code 4p and Combine's lnN."""

    def curve(theta: Array) -> Iterator[Array]:
        x = np.minimum(np.maximum(theta * (1 / reach), -1.0), 1.0)
        x2 = x * x
        yield theta * x * (15 / 8 + x2 * (3 / 8 * x2 - 10 / 8))
        yield x * (15 / 4 + x2 * (9 / 4 * x2 - 20 / 4))
        yield (x2 - 1) * (45 / 4 / reach * x2 - 15 / 4 / reach)

    return curve


def logarithm(theta: Array) -> Iterator[Array]:
    """ln θ."""
    theta = np.maximum(theta, ZERO)
    yield np.log(theta)
    slope = 1 / theta
    yield from (slope, -slope * slope)


_POWERS = np.arange(1.0, 7.0)
_AT_ONE = np.array([_POWERS**0, _POWERS, _POWERS * (_POWERS - 1)])
# From a sextic's value less 1, slope and curvature at +1 and at −1, to its coefficients.
_SEXTIC = np.linalg.inv(np.vstack([_AT_ONE, _AT_ONE * (-1) ** _POWERS]))


class Sextic:
    """pyhf's code 4: exponential beyond ±1, and a polynomial between that matches it there.

    For a factor as steep as 10, the polynomial dips below zero. As in pyhf, so does the yield.
    """

    def __init__(self, up: Array, down: Array) -> None:
        down = np.where(np.isnan(down), 1 / up, down)
        self._rise, self._fall = rise, fall = np.log(up), np.log(down)
        ends = [up - 1, up * rise, up * rise**2, down - 1, down * fall, down * fall**2]
        self._series = _SEXTIC @ np.array(ends)
        self._first = self._series * _POWERS[:, None]
        self._second = self._first[1:] * _POWERS[:-1, None]

    def log(self, theta: Array) -> Iterator[Array]:
        """The curve of ln|factor|."""
        # A sampler spends much of its time here, so arrays are reused where they can be.
        x = theta.clip(-1.0, 1.0)
        value = _horner(self._series, x)
        value *= x
        value += 1
        value += ZERO
        log = np.where(theta > 0, self._rise, -self._fall)
        log *= theta - x
        log += np.log(np.abs(value))
        yield log
        slope = _horner(self._first, x)
        slope /= value
        yield slope
        yield _horner(self._second, x) / value - slope * slope

    def is_negative(self, theta: Array) -> Mask:
        """Whether the factor is below zero."""
        x = np.minimum(np.maximum(theta, -1.0), 1.0)
        return np.asarray(x * _horner(self._series, x) < -1)

    @property
    def may_dip(self) -> Mask:
        """False for the responses whose terms are too small ever to outweigh the 1."""
        return np.asarray(np.abs(self._series).sum(axis=0) >= 1)


def _horner(coefficients: Array, x: Array) -> Array:
    total = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return np.asarray(total)


def log_linear(up: Array, down: Array) -> Curve:
    """ln of 1 plus a shift."""
    odd, even = odd_and_even(up - 1, down - 1)

    def curve(theta: Array) -> Iterator[Array]:
        corner = rounded_abs(1.0)(theta)
        value = np.maximum(1 + odd * theta + even * next(corner), ZERO)
        yield np.log(value)
        yield (slope := (odd + even * next(corner)) / value)
        yield even * next(corner) / value - slope * slope

    return curve


def linear_range(up: float, down: float) -> tuple[float, float]:
    """The range of θ around 0 in which a linear factor is positive."""
    odd, even = (float(part) for part in odd_and_even(np.array(up - 1), np.array(down - 1)))
    zeros = [-1 / slope for side in (-1, 1) if -1 <= side * (slope := odd + side * even) < 0]
    if even:
        # Between ±1 the factor is the polynomial of `rounded_abs`.
        inner = np.roots([3 / 8 * even, 0, -10 / 8 * even, 0, 15 / 8 * even, odd, 1])
        zeros += inner.real[(inner.imag == 0) & (np.abs(inner) < 1)].tolist()
    elif abs(odd) > 1:
        zeros.append(-1 / odd)
    low = max((zero for zero in zeros if zero < 0), default=-np.inf)
    return low, min((zero for zero in zeros if zero > 0), default=np.inf)


@np.errstate(divide="ignore", over="ignore")
def respond(kind: type, up: Array, down: Array, theta: Array) -> Array:
    """The events that shifts add at θ, or the factors that other responses give."""
    if kind is Power:
        return np.asarray(np.maximum(theta, 0.0) ** up)
    if kind is Shift:
        odd, even = odd_and_even(up, down)
        return np.asarray(odd * theta + even * next(rounded_abs(1.0)(theta)))
    if kind is Exponential:
        odd, even = odd_and_even(np.log(up), np.log(down))
        return np.asarray(np.exp(odd * theta + even * next(rounded_abs(EXPONENTIAL_REACH)(theta))))
    if kind is Polynomial:
        sextic = Sextic(up, down)
        return np.where(sextic.is_negative(theta), -1, 1) * np.exp(next(sextic.log(theta)))
    return np.asarray(np.exp(next(log_linear(up, down)(theta))))
