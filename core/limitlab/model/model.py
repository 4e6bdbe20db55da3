"""The one model type: channels of bins × processes × nuisance parameters."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields

import numpy as np

from limitlab.caching import cached_property
from limitlab.errors import InputError, check_number
from limitlab.model.arrays import ModelArrays, column_arrays, effect_arrays, model_arrays
from limitlab.model.constraints import Normal, set_fields
from limitlab.model.layout import Layout
from limitlab.model.parts import Channel, Nuisance, Process, check_names, tuple_of
from limitlab.model.responses import Shift
from limitlab.model.values import any_set, value_at
from limitlab.numerics.arrays import Array

MAX_BINS = 5000
MAX_NUISANCES = 6000
# Nearer to singular than this, a correlation matrix has no inverse that can be trusted.
_LEAST_EIGENVALUE = 1e-9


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
            channels=tuple_of("channels", self.channels, Channel),
            nuisances=tuple_of("nuisances", self.nuisances, Nuisance),
            correlations=tuple(
                (a, b, check_number(f"the correlation of {a!r} and {b!r}", rho, -1, 1))
                for a, b, rho in self.correlations
            ),
        )
        check_size(self.layout.first_bin[-1], len(self.nuisances))
        check_names("channel", [c.name for c in self.channels])
        if self.layout.first_bin[-1] > len(self.channels):
            _ = self.layout.places  # which refuses a channel with the name of another's bin
        check_names("nuisance", [k.name for k in self.nuisances])
        for nuisance in self.nuisances:
            self.layout.check(nuisance)
        self._check_yields()
        if self.correlations:
            self._check_correlations()

    def __getstate__(self) -> dict[str, object]:
        """A pickle leaves out whatever has been worked out from the fields."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.channels, self.nuisances, self.correlations))

    @cached_property
    def layout(self) -> Layout:
        """How the bins and columns are numbered."""
        return Layout(self.channels)

    @cached_property
    def arrays(self) -> ModelArrays:
        """The model's numbers, as the likelihood takes them."""
        return model_arrays(self.layout, self.nuisances)

    @cached_property
    def bins(self) -> tuple[str, ...]:
        """The name of every bin of every channel."""
        return tuple(c.bin_name(i) for c in self.channels for i in range(c.bins))

    @cached_property
    def columns(self) -> tuple[tuple[int, Process], ...]:
        """Every process of every bin, with the bin's index. To compute, use `arrays`."""
        return tuple(
            (first + i, Process(p.name, value_at(p.rate, i), p.signal))
            for first, channel in zip(self.layout.first_bin, self.channels, strict=False)
            for i in range(channel.bins)
            for p in channel.processes
        )

    @cached_property
    def effect_count(self) -> int:
        """How many effects there are, counting each once for every bin in which it acts."""
        return sum(self.layout.count(effect) for k in self.nuisances for effect in k.effects)

    def correlation_matrix(self, names: Collection[str] | None = None) -> Array:
        """The correlations of these nuisance parameters, by default of all in their order."""
        wanted = [k.name for k in self.nuisances] if names is None else names
        index = {name: i for i, name in enumerate(wanted)}
        matrix = np.eye(len(index))
        for a, b, rho in self.correlations:
            if a in index and b in index:
                matrix[index[a], index[b]] = matrix[index[b], index[a]] = rho
        return matrix

    def _check_yields(self) -> None:
        signals = (p.rate for channel in self.channels for p in channel.processes if p.signal)
        if not any(map(any_set, signals)):
            raise InputError("the model has no signal: give a signal process a rate above 0")
        unexplained = [(c.n > 0) & (sum(p.rate for p in c.processes) == 0) for c in self.channels]
        if not any(map(any_set, unexplained)):
            return
        empty = np.hstack(unexplained)
        if shifts := effect_arrays(self.layout, self.nuisances).get(Shift):
            empty[column_arrays(self.layout)[-1][shifts.column]] = False
        if empty.any():
            raise InputError(
                f"channel {self.bins[empty.argmax()]!r} saw events, but nothing is expected there: "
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
        matrix = self.correlation_matrix(sorted(frozenset[str]().union(*pairs)))
        np.fill_diagonal(matrix, 1 - _LEAST_EIGENVALUE)
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise InputError(
                "the correlation matrix is not positive definite: lower the coefficients, "
                "or use one nuisance for fully correlated effects"
            ) from None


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
