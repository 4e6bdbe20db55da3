"""The formulae of the responses. Each curve gives its value and first two derivatives in θ."""

from collections.abc import Callable, Sequence

import numpy as np

from limitlab.arrays import Array
from limitlab.model.responses import Exponential, Linear, Polynomial, Power, Shift

Curve = Callable[[Array], tuple[Array, Array, Array]]

# A factor of zero is held here, so that its logarithm and derivatives stay finite.
ZERO = 1e-100


def _joined(up: Array, down: Array, reach: float) -> Curve:
    """up·θ above `reach`, −down·θ below −`reach`, and a smooth polynomial between."""
    odd, even = (up - down) / 2, (up + down) / 2

    def curve(theta: Array) -> tuple[Array, Array, Array]:
        x = np.clip(theta / reach, -1, 1)
        x2 = x * x
        return (
            theta * (odd + even * x * (15 + x2 * (3 * x2 - 10)) / 8),
            odd + even * x * (15 + x2 * (9 * x2 - 20)) / 4,
            even * (15 + x2 * (45 * x2 - 60)) / (4 * reach),
        )

    return curve


def log_ratios(responses: Sequence[Exponential | Polynomial]) -> tuple[Array, Array]:
    """ln of the factor at θ = +1 and −1."""
    up = np.log([r.up for r in responses])
    down = np.log([1.0 if r.down is None else r.down for r in responses])
    return up, np.where([r.down is None for r in responses], -up, down)


def shift(responses: Sequence[Shift]) -> Curve:
    """Events added to the rate, as pyhf's code 4p."""
    down = [-r.up if r.down is None else r.down for r in responses]
    return _joined(np.array([r.up for r in responses]), np.array(down), 1.0)


# The curves below are factors f, and give ln f, f′/f and f″/f.


def exponential(responses: Sequence[Exponential]) -> Curve:
    """Combine's asymmetric log-normal."""
    exponent = _joined(*log_ratios(responses), 0.5)

    def curve(theta: Array) -> tuple[Array, Array, Array]:
        value, first, second = exponent(theta)
        return value, first, second + first * first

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
    coefficients = np.linalg.solve(ends, targets)

    def curve(theta: Array) -> tuple[Array, Array, Array]:
        x = np.clip(theta, -1, 1)
        value = first = second = np.zeros_like(x)
        for term in (*coefficients[::-1], 1.0):
            value, first, second = value * x + term, first * x + value, second * x + 2 * first
        value = np.maximum(value, ZERO)
        beyond = (theta - x) * np.where(theta > 0, up, -down)
        return np.log(value) + beyond, first / value, second / value

    return curve


def linear(responses: Sequence[Linear]) -> Curve:
    """1 plus a shift."""
    change = shift([Shift(r.up - 1, None if r.down is None else r.down - 1) for r in responses])

    def curve(theta: Array) -> tuple[Array, Array, Array]:
        value, first, second = change(theta)
        factor = np.maximum(1 + value, ZERO)
        return np.log(factor), first / factor, second / factor

    return curve


def linear_range(response: Linear) -> tuple[float, float]:
    """The range of θ around 0 in which a linear factor is positive."""
    ends = []
    for side, ratio in (-1, response.down), (1, response.up):
        fall = response.up - 1 if ratio is None else 1 - ratio
        end = 1 / fall if fall > 0 else np.inf
        if end < 1 and response.down is not None:
            curve, inside, end = linear([response]), 0.0, 1.0
            while inside < (middle := (inside + end) / 2) < end:
                positive = curve(np.array([side * middle]))[0][0] > np.log(2 * ZERO)
                inside, end = (middle, end) if positive else (inside, middle)
        ends.append(side * end)
    return ends[0], ends[1]


def power(responses: Sequence[Power]) -> Curve:
    """θ to a power."""
    p = np.array([r.exponent for r in responses])
    bend, floor = p * (p - 1), ZERO ** (1 / np.where(p > 0, np.maximum(p, 1), 2 - 4 * p))

    def curve(theta: Array) -> tuple[Array, Array, Array]:
        theta = np.maximum(theta, floor)
        return p * np.log(theta), p / theta, bend / (theta * theta)

    return curve
