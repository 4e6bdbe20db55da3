"""The one-channel experiment with one signal and one background."""

import math
from dataclasses import dataclass
from typing import Literal

from limitlab.errors import InputError, check_choice, check_number, check_positive
from limitlab.model.constraints import MAX_COUNT, ControlRegion, Gamma, Normal
from limitlab.model.model import Model
from limitlab.model.parts import Channel, Effect, Nuisance, Process
from limitlab.model.responses import Exponential, Linear, Power

Shape = Literal["lognormal", "gamma", "normal"]
SHAPES = ("lognormal", "gamma", "normal")
MAX_WIDTH = 5.0
# Narrower widths move no result by a part in 10⁹ of its yield, and count as zero.
MIN_WIDTH = 1e-9


def counting(
    n: float,
    s: float = 1.0,
    b: float | None = None,
    *,
    m: float | None = None,
    tau: float | None = None,
    sigma_s: float = 0.0,
    sigma_b: float = 0.0,
    constraint: Shape = "lognormal",
) -> Model:
    """A single count, n ~ Poisson(μ·s + b).

    Parameters
    ----------
    n
        Events seen in the signal region.
    s
        Signal events at μ = 1. With the default, μ counts events.
    b
        The estimated background. Give either this or `m`.
    m, tau
        Events seen in a control region, m ~ Poisson(τ·b). τ defaults to 1.
    sigma_s, sigma_b
        Relative widths, 0.3 for 30%. With `m`, `sigma_b` is that of the transfer factor.
    constraint
        The shape of both widths: "lognormal", "gamma" or (truncated) "normal".
    """
    n = check_number("n", n, 0, MAX_COUNT)
    s = check_positive("s", s, 1e-30, MAX_COUNT)
    check_choice("constraint", constraint, SHAPES)
    if b is not None and m is not None:
        raise InputError("give b (an estimate) or m (a control region's count), not both")
    nuisances = []
    if m is not None:
        control = ControlRegion(m, 1.0 if tau is None else tau)
        nuisances.append(Nuisance("control", [Effect("background", Power())], control))
    elif b is None:
        raise InputError("the background is missing: give b (0 for none), or m and tau")
    elif tau is not None:
        raise InputError("tau belongs to a control region: give m in place of b, or leave tau out")
    rate = 1.0 if b is None else check_number("b", b, 0, MAX_COUNT)
    for name, width, process in ("sigma_b", sigma_b, "background"), ("sigma_s", sigma_s, "signal"):
        if (width := _check_width(name, width)) >= MIN_WIDTH:
            nuisances.append(_width(name, width, process, constraint))
    processes = [Process("signal", s, signal=True), Process("background", rate)]
    return Model([Channel("signal region", n, processes)], nuisances)


def _check_width(name: str, value: float) -> float:
    width = check_number(name, value, 0)
    if width > MAX_WIDTH:
        raise InputError(
            f"{name} must be at most {MAX_WIDTH:g}, not {width:g}: it is relative, 0.3 for 30%"
        )
    return width


def _width(name: str, width: float, process: str, shape: Shape) -> Nuisance:
    if shape == "lognormal":
        return Nuisance(name, [Effect(process, Exponential(1 + width))])
    # The parameter is the factor itself, which keeps all its digits as the factor nears zero.
    constraint = Gamma(width) if shape == "gamma" else Normal(1.0, width)
    return Nuisance(name, [Effect(process, Power())], constraint)


@dataclass(frozen=True)
class Counting:
    """The numbers behind a model of the form that :func:`counting` builds.

    With a control region, `b` is m/τ, and τ is relative to the signal region's background.
    """

    n: float
    s: float
    b: float
    m: float | None
    tau: float
    sigma_s: float
    sigma_b: float
    shape_s: Shape
    shape_b: Shape


def as_counting(model: Model) -> Counting | None:
    """Read a model back as a counting experiment, however it was made; None if it is not one.

    >>> as_counting(counting(n=20, m=5, tau=2)).b
    2.5
    """
    if model.layout.first_bin[-1] > 1 or model.correlations:
        return None
    (channel,) = model.channels
    live = {p.name: p for p in channel.processes if p.rate > 0}
    totals = {
        side: float(sum(p.rate for p in live.values() if p.signal == side))
        for side in (True, False)
    }
    widths: dict[bool, tuple[float, Shape]] = {}
    control = None
    for nuisance in model.nuisances:
        if any(
            e.process not in live and not isinstance(e.response, Exponential | Linear | Power)
            for e in nuisance.effects
        ):
            return None
        if not (effects := [e for e in nuisance.effects if e.process in live]):
            continue
        side = live[effects[0].process].signal
        if sorted(e.process for e in effects) != sorted(p for p in live if live[p].signal == side):
            return None
        if len(responses := {e.response for e in effects}) > 1:
            return None
        match nuisance.constraint, responses.pop(), widths.get(side):
            case ControlRegion(low=0, high=math.inf) as found, Power(1), _ if not (side or control):
                control = found
            case Gamma(width, 0, math.inf), Power(1), None:
                widths[side] = width, "gamma"
            case Normal(1, width, None, low, math.inf), Power(1), None if low <= 0:
                widths[side] = width, "normal"
            case constraint, Linear(float(up), None), None if constraint == Normal():
                widths[side] = abs(up - 1), "normal"
            case constraint, Exponential(float(up), None), None if constraint == Normal():
                widths[side] = max(up, 1 / up) - 1, "lognormal"
            case constraint, Exponential(float(up), None), (other, "lognormal") if (
                constraint == Normal()
            ):
                widths[side] = math.expm1(math.hypot(math.log(up), math.log1p(other))), "lognormal"
            case _:
                return None
    (sigma_s, shape_s), (sigma_b, shape_b) = (
        widths.get(side, (0.0, "lognormal")) for side in (True, False)
    )
    if max(sigma_s, sigma_b) > MAX_WIDTH:
        return None
    m, tau = (control.m, control.tau / totals[False]) if control else (None, 1.0)
    b = totals[False] if m is None else m / tau
    return Counting(float(channel.n), totals[True], b, m, tau, sigma_s, sigma_b, shape_s, shape_b)
