"""Short ways to write the parts of a model."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import InputError, check_array, unknown
from limitlab.model.constraints import MAX_COUNT, Constraint, Normal
from limitlab.model.counting import MIN_WIDTH
from limitlab.model.parts import Channel, Effect, Nuisance, Process, indexed
from limitlab.model.responses import Exponential, Power, Response
from limitlab.model.values import Values, check_values, count_of
from limitlab.numerics.arrays import Array

Target = str | tuple[str, str]
Size = float | tuple[float, float] | Response


def channel(
    name: str,
    n: ArrayLike,
    signals: Mapping[str, ArrayLike] | None = None,
    backgrounds: Mapping[str, ArrayLike] | None = None,
) -> Channel:
    """A channel that saw `n` events, from the rates of its processes by name.

    For a histogram, give `n` and each rate as lists with a number for each bin.
    """
    processes = [Process(p, rate, signal=True) for p, rate in (signals or {}).items()]
    return Channel(name, n, processes + [Process(*item) for item in (backgrounds or {}).items()])


def nuisance(
    name: str,
    effects: Mapping[Target, Size] | Iterable[Target],
    constraint: Constraint | None = None,
) -> Nuisance:
    """A nuisance parameter, standard normal unless `constraint` says otherwise.

    `effects` maps a process, or (channel or bin, process), to a response. A number stands for
    ``Exponential(up)`` and a pair for the ratios (down, up). A plain list of processes
    multiplies each by the parameter itself, which suits a control region or a free scale.

    >>> nuisance("jes", {"top": (0.85, 1.25)}).effects[0].response
    Exponential(up=1.25, down=0.85)
    """
    if not isinstance(effects, Mapping):
        if constraint is None:
            raise InputError(f"nuisance {name!r} needs a size for each effect, or a constraint")
        effects = dict.fromkeys([effects] if isinstance(effects, str) else effects, Power())
    made = []
    for target, size in effects.items():
        where, process = target if isinstance(target, tuple) else (None, target)
        try:
            made.append(Effect(process, _response(size), where))
        except InputError as error:
            raise InputError(f"nuisance {name!r} on {process!r}: {error}") from None
    return Nuisance(name, made, constraint or Normal())


def _response(size: Size) -> Response:
    if isinstance(size, Response):
        return size
    pair = isinstance(size, tuple | list) and len(size) == 2
    response = Exponential(up=size[1], down=size[0]) if pair else Exponential(size)  # type: ignore[index]
    if response.bins > 1:  # A bare list for two bins could not be told from (down, up).
        raise InputError("put the sizes for each bin in a response, such as Shift([0.4, 0.1, 0])")
    return response


def bin_errors(name: str, channel: Channel, errors: Mapping[str, ArrayLike]) -> list[Nuisance]:
    """A nuisance for each bin, from the statistical errors of some processes' rates, in events.

    As in pyhf's ``staterror``, each is one factor on all these processes, normal around 1 with the
    relative error of their sum (the "lite" form of the Barlow–Beeston method).
    A bin with no error or no rate gets none.

    >>> region = channel("SR", n=[12, 5], signals={"s": [1, 2]}, backgrounds={"b": [10, 4]})
    >>> [(k.name, k.constraint.sigma) for k in bin_errors("stat", region, {"b": [1, 1]})]
    [('stat[0]', 0.1), ('stat[1]', 0.25)]
    """
    if not isinstance(channel, Channel) or not isinstance(errors, Mapping):
        raise InputError("give bin_errors a name, a Channel, and the errors of processes by name")
    rates = {process.name: process.rate for process in channel.processes}
    total, variance = np.zeros(channel.bins), np.zeros(channel.bins)
    for process, error in errors.items():
        if process not in rates:
            raise unknown("process", process, rates)
        sigma = check_values(f"the error of {process!r}", error, 0, MAX_COUNT)
        if count_of(sigma) != channel.bins:
            raise InputError(
                f"{process!r} needs an error for each bin of {channel.name!r}, "
                f"{channel.bins:,}, but has {count_of(sigma):,}"
            )
        total += rates[process]
        variance += sigma**2
    factor = Power()
    return [
        Nuisance(
            indexed(name, i, channel.bins),
            [Effect(process, factor, channel.bin_name(i)) for process in errors],
            Normal(1.0, width),
        )
        for i, width in enumerate(relative_errors(total, variance).tolist())
        if width >= MIN_WIDTH
    ]


def relative_errors(total: Values, variance: Values) -> Array:
    """The relative error of each bin's yield, or 0 where it has none."""
    with np.errstate(over="ignore"):  # The constraint refuses an infinite width.
        return np.atleast_1d(np.sqrt(variance) / np.where(total > 0, total, np.inf))


def correlations(names: Sequence[str], matrix: ArrayLike) -> list[tuple[str, str, float]]:
    """The pairs that :class:`Model` takes, from a correlation matrix in the order of `names`.

    >>> correlations(["top", "fakes"], [[1, 0.4], [0.4, 1]])
    [('top', 'fakes', 0.4)]
    """
    rho = check_array("the correlation matrix", matrix)
    size = len(names)
    if (
        rho.shape != (size, size)
        or not np.allclose(rho, rho.T)
        or not np.allclose(rho.diagonal(), 1)
    ):
        raise InputError(
            f"the correlation matrix must be {size} × {size} and symmetric, with 1 on its diagonal"
        )
    return [
        (names[i], names[j], float(rho[i, j])) for i, j in np.argwhere(np.triu(rho, 1)).tolist()
    ]
