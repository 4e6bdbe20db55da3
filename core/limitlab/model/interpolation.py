"""The formulae of the responses.

Each curve yields its value and then, only if they are asked for, its first two derivatives in θ.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from limitlab.model.responses import Exponential, Linear, Polynomial, Power, Shift
from limitlab.numerics.arrays import Array

Curve = Callable[[Array], Iterator[Array]]

# A factor of zero is held here, so that its logarithm and derivatives stay finite.
ZERO = 1e-100


def _joined(up: Array, down: Array, reach: float) -> Curve:
    """up·θ above `reach`, −down·θ below −`reach`, and a smooth polynomial between."""
    odd, even = (up - down) / 2, (up + down) / 2

    def curve(theta: Array) -> Iterator[Array]:
        x = np.minimum(np.maximum(theta / reach, -1), 1)
        x2 = x * x
        yield theta * (odd + even / 8 * x * (15 + x2 * (3 * x2 - 10)))
        yield odd + even / 4 * x * (15 + x2 * (9 * x2 - 20))
        yield even / (4 * reach) * (15 + x2 * (45 * x2 - 60))

    return curve


def log_ratios(responses: Sequence[Exponential | Polynomial]) -> tuple[Array, Array]:
    """ln of the factor at θ = +1 and −1."""
    up = np.log([float(r.up) for r in responses])
    down = np.log([1.0 if r.down is None else float(r.down) for r in responses])
    return up, np.where([r.down is None for r in responses], -up, down)


def shift(responses: Sequence[Shift]) -> Curve:
    """Events added to the rate, as pyhf's code 4p."""
    down = [-r.up if r.down is None else r.down for r in responses]
    return _joined(np.array([r.up for r in responses]), np.array(down), 1.0)


# The curves below are factors f, and give ln f, f′/f and f″/f.


def exponential(responses: Sequence[Exponential]) -> Curve:
    """Combine's asymmetric log-normal."""
    exponent = _joined(*log_ratios(responses), 0.5)

    def curve(theta: Array) -> Iterator[Array]:
        parts = exponent(theta)
        yield next(parts)
        first, second = parts
        yield from (first, second + first * first)

    return curve


def polynomial(responses: Sequence[Polynomial]) -> Curve:
    """pyhf's code 4: exponential beyond ±1, and matched to second order by a sextic between."""
    up, down = log_ratios(responses)
    k = np.arange(1.0, 7.0)
    rows = [k**0, k, k * (k - 1)]
    ends = np.array(rows + [row * (-1) ** k for row in rows])
    targets = [
        np.exp(side) * side**order - (order == 0) for side in (up, down) for order in range(3)
    ]
    series = np.vstack([np.ones_like(up), np.linalg.solve(ends, targets)])
    derivatives = [np.polynomial.polynomial.polyder(series, order) for order in (1, 2)]

    def horner(terms: Array, x: Array) -> Array:
        total = terms[-1] * x
        for term in terms[-2:0:-1]:
            total += term
            total *= x
        return np.asarray(total + terms[0])

    def curve(theta: Array) -> Iterator[Array]:
        x = np.minimum(np.maximum(theta, -1), 1)
        value = np.maximum(horner(series, x), ZERO)
        yield np.log(value) + (theta - x) * np.where(theta > 0, up, -down)
        yield from (horner(terms, x) / value for terms in derivatives)

    return curve


def linear(responses: Sequence[Linear]) -> Curve:
    """1 plus a shift."""
    change = shift([Shift(r.up - 1, None if r.down is None else r.down - 1) for r in responses])

    def curve(theta: Array) -> Iterator[Array]:
        parts = change(theta)
        factor = np.maximum(1 + next(parts), ZERO)
        yield np.log(factor)
        yield from (derivative / factor for derivative in parts)

    return curve


def linear_range(up: float, down: float) -> tuple[float, float]:
    """The range of θ around 0 in which a linear factor is positive."""
    response = Linear(up, None if np.isnan(down) else down)
    ends = []
    for side, ratio in (-1, response.down), (1, response.up):
        fall = response.up - 1 if ratio is None else 1 - ratio
        end = 1 / fall if fall > 0 else np.inf
        if end < 1 and response.down is not None:
            curve, inside, end = linear([response]), 0.0, 1.0
            while inside < (middle := (inside + end) / 2) < end:
                positive = next(curve(np.array([side * middle])))[0] > np.log(2 * ZERO)
                inside, end = (middle, end) if positive else (inside, middle)
        ends.append(side * end)
    return float(ends[0]), float(ends[1])


def power(responses: Sequence[Power]) -> Curve:
    """θ to a power."""
    p = np.array([r.exponent for r in responses])
    bend, floor = p * (p - 1), ZERO ** (1 / np.where(p > 0, np.maximum(p, 1), 2 - 4 * p))

    def curve(theta: Array) -> Iterator[Array]:
        theta = np.maximum(theta, floor)
        yield p * np.log(theta)
        yield from (p / theta, bend / (theta * theta))

    return curve


@np.errstate(divide="ignore", over="ignore")
def respond(kind: type, up: Array, down: Array, theta: Array) -> Array:
    """The events that shifts add at θ, or the factors that other responses give."""
    if kind is Power:
        return np.asarray(np.maximum(theta, 0.0) ** up)
    curves = {Exponential: exponential, Polynomial: polynomial, Linear: linear, Shift: shift}
    responses = [kind(u, None if np.isnan(d) else d) for u, d in zip(up, down, strict=True)]
    value = next(curves[kind](responses)(theta))  # type: ignore[index, operator]
    return np.asarray(value if kind is Shift else np.exp(value))
