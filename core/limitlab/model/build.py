"""Short ways to write the parts of a model."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import InputError, check_array
from limitlab.model.constraints import Constraint, Normal
from limitlab.model.model import Channel, Effect, Nuisance, Process
from limitlab.model.responses import Exponential, Power, Response

Target = str | tuple[str, str]
Size = float | tuple[float, float] | Response


def channel(
    name: str,
    n: float,
    signals: Mapping[str, float] | None = None,
    backgrounds: Mapping[str, float] | None = None,
) -> Channel:
    """A channel that saw `n` events, from the rates of its processes by name."""
    processes = [Process(p, rate, signal=True) for p, rate in (signals or {}).items()]
    return Channel(name, n, processes + [Process(*item) for item in (backgrounds or {}).items()])


def nuisance(
    name: str,
    effects: Mapping[Target, Size] | Iterable[Target],
    constraint: Constraint | None = None,
) -> Nuisance:
    """A nuisance parameter, standard normal unless `constraint` says otherwise.

    `effects` maps a process, or (channel, process), to a response. A number stands for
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
    if isinstance(size, tuple | list) and len(size) == 2:
        return Exponential(up=size[1], down=size[0])
    return Exponential(size)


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
