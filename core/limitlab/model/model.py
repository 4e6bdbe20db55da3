"""The one model type: channels × processes × nuisance parameters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from limitlab.caching import cached_property
from limitlab.errors import InputError, check_number
from limitlab.model.arrays import ModelArrays, effect_arrays, parameter_ranges
from limitlab.model.constraints import MAX_COUNT, Constraint, Normal, set_fields
from limitlab.model.responses import Response, Shift
from limitlab.numerics.arrays import Array

MAX_BINS = 5000
MAX_NUISANCES = 6000


def _check_names(kind: str, names: Sequence[str], where: str = "") -> None:
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a {kind}{where} needs a name, not {name!r}")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {kind} name {name!r} is used {count} times{where}: rename one")


def _tuple_of(name: str, items: Iterable[object], kind: type) -> tuple[object, ...]:
    result = tuple(items) if isinstance(items, Iterable) else (None,)
    if not all(isinstance(item, kind) for item in result):
        raise InputError(f"{name} must be a list of {kind.__name__} objects")
    return result


@dataclass(frozen=True)
class Process:
    """One source of events. Its yield is `rate` times its responses, and times μ for a signal."""

    name: str
    rate: float
    signal: bool = False

    def __post_init__(self) -> None:
        set_fields(self, rate=check_number(f"the rate of {self.name!r}", self.rate, 0, MAX_COUNT))


@dataclass(frozen=True)
class Channel:
    """A region that saw `n` events, with the processes that feed it."""

    name: str
    n: float
    processes: Sequence[Process]

    def __post_init__(self) -> None:
        set_fields(self, n=check_number(f"n in channel {self.name!r}", self.n, 0, MAX_COUNT))
        set_fields(self, processes=_tuple_of("processes", self.processes, Process))
        _check_names("process", [p.name for p in self.processes], f" in channel {self.name!r}")


@dataclass(frozen=True)
class Effect:
    """The response of one process, in one channel or, by default, wherever it occurs."""

    process: str
    response: Response
    channel: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.response, Response):
            raise InputError(f"{self.response!r} is not a response such as Exponential(1.1)")


@dataclass(frozen=True)
class Nuisance:
    """One parameter, what it does to the yields, and what is known of it."""

    name: str
    effects: Sequence[Effect]
    constraint: Constraint = field(default_factory=Normal)

    def __post_init__(self) -> None:
        set_fields(self, effects=_tuple_of("effects", self.effects, Effect))
        if not isinstance(self.constraint, Constraint):
            raise InputError(f"{self.constraint!r} is not a constraint such as Normal()")


@dataclass(frozen=True)
class Model:
    """A counting experiment with its data.

    `correlations` holds (name, name, coefficient) for pairs of normal parameters.
    A model is immutable, compares by value and pickles.
    """

    channels: Sequence[Channel]
    nuisances: Sequence[Nuisance] = ()
    correlations: Sequence[tuple[str, str, float]] = ()

    def __post_init__(self) -> None:
        set_fields(
            self,
            channels=_tuple_of("channels", self.channels, Channel),
            nuisances=_tuple_of("nuisances", self.nuisances, Nuisance),
            correlations=tuple(
                (a, b, check_number(f"the correlation of {a!r} and {b!r}", rho, -1, 1))
                for a, b, rho in self.correlations
            ),
        )
        check_size(len(self.channels), len(self.nuisances))
        _check_names("channel", [c.name for c in self.channels])
        _check_names("nuisance", [k.name for k in self.nuisances])
        self._check_yields()
        if self.correlations:
            self._check_correlations()

    def __reduce__(self) -> tuple[type["Model"], tuple[object, ...]]:
        return Model, (self.channels, self.nuisances, self.correlations)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.channels, self.nuisances, self.correlations))

    @cached_property
    def columns(self) -> tuple[tuple[int, Process], ...]:
        """Every process of every channel, with the channel's index."""
        return tuple((i, p) for i, c in enumerate(self.channels) for p in c.processes)

    @cached_property
    def links(self) -> tuple[tuple[int, int, Response], ...]:
        """Every effect as (index of the nuisance, index of the column, response)."""
        return tuple(self._resolve_effects())

    @cached_property
    def arrays(self) -> ModelArrays:
        """The model's numbers, as the likelihood takes them."""
        effects = effect_arrays(self.links)
        constraints = {nuisance.name: nuisance.constraint for nuisance in self.nuisances}
        return ModelArrays(
            np.array([channel.n for channel in self.channels]),
            np.array([process.rate for _, process in self.columns]),
            np.array([process.signal for _, process in self.columns]),
            np.array([i for i, _ in self.columns], dtype=np.intp),
            effects,
            tuple(constraints.values()),
            *parameter_ranges(constraints, effects),
        )

    def correlation_matrix(self) -> Array:
        """The correlations of all nuisance parameters, in their order."""
        index = {k.name: i for i, k in enumerate(self.nuisances)}
        matrix = np.eye(len(index))
        for a, b, rho in self.correlations:
            matrix[index[a], index[b]] = matrix[index[b], index[a]] = rho
        return matrix

    def _resolve_effects(self) -> Iterator[tuple[int, int, Response]]:
        places: dict[tuple[str | None, str], list[int]] = {}
        for j, (i, process) in enumerate(self.columns):
            places[self.channels[i].name, process.name] = [j]
            places.setdefault((None, process.name), []).append(j)
        for k, nuisance in enumerate(self.nuisances):
            seen = set()
            for effect in nuisance.effects:
                if (columns := places.get((effect.channel, effect.process))) is None:
                    where = "the model" if effect.channel is None else f"channel {effect.channel!r}"
                    raise InputError(
                        f"nuisance {nuisance.name!r} acts on {effect.process!r}, "
                        f"but {where} has no such process"
                    )
                for j in columns:
                    if (key := (j, type(effect.response))) in seen:
                        raise InputError(
                            f"nuisance {nuisance.name!r} acts twice on {effect.process!r}: "
                            "give each process one effect per channel"
                        )
                    seen.add(key)
                    yield k, j, effect.response

    def _check_yields(self) -> None:
        if not any(p.signal and p.rate > 0 for _, p in self.columns):
            raise InputError("the model has no signal: give a signal process a rate above 0")
        shifted = {self.columns[j][0] for _, j, r in self.links if isinstance(r, Shift)}
        for i, channel in enumerate(self.channels):
            if channel.n > 0 and i not in shifted and not any(p.rate for p in channel.processes):
                raise InputError(
                    f"channel {channel.name!r} saw events, but nothing is expected there: "
                    "give one of its processes a rate above 0"
                )

    def _check_correlations(self) -> None:
        constraints = {k.name: k.constraint for k in self.nuisances}
        pairs = set()
        for a, b, _ in self.correlations:
            for name in (a, b):
                if name not in constraints:
                    raise InputError(f"a correlation names {name!r}, which is not a nuisance")
                constraint = constraints[name]
                if not isinstance(constraint, Normal) or constraint.sigma_down is not None:
                    raise InputError(
                        f"{name!r} cannot be correlated: only symmetric normal constraints can"
                    )
            if a == b or frozenset((a, b)) in pairs:
                raise InputError(f"the correlation of {a!r} and {b!r} is already set")
            pairs.add(frozenset((a, b)))
        if np.linalg.eigvalsh(self.correlation_matrix())[0] < 1e-9:
            raise InputError(
                "the correlation matrix is not positive definite: lower the coefficients, "
                "or use one nuisance for fully correlated effects"
            )


def check_size(bins: int, nuisances: int) -> None:
    """Refuse a model past the stated limits."""
    if bins > MAX_BINS:
        raise InputError(f"{bins:,} bins are more than the limit of {MAX_BINS:,}")
    if nuisances > MAX_NUISANCES:
        raise InputError(f"{nuisances:,} nuisances are more than the limit of {MAX_NUISANCES:,}")


def check_model(model: object) -> Model:
    """Return `model`, or say how to make one."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected a Model, not {model!r:.60}: make one with counting(...) or load(path)"
        )
    return model
