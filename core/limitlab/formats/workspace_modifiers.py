"""pyhf's modifiers and parameter settings, as nuisance parameters."""

import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from limitlab.errors import InputError, check_number, check_positive, unknown
from limitlab.formats.checks import as_list, as_name, as_record, check_effects, within
from limitlab.formats.draft import Bin, Draft, Link, Sample, flat_factor
from limitlab.model.arrays import sides
from limitlab.model.build import relative_errors
from limitlab.model.constraints import MAX_COUNT, Constraint, ControlRegion, Gamma, Normal
from limitlab.model.counting import MIN_WIDTH
from limitlab.model.interpolation import respond
from limitlab.model.model import check_size
from limitlab.model.parts import indexed
from limitlab.model.responses import Polynomial, Power, Response, Shift
from limitlab.model.values import Values, any_set, check_values, count_of

SETTINGS = ("inits", "bounds", "auxdata", "sigmas", "factors", "fixed")
# The settings that each type takes, beyond inits, bounds and fixed.
_TYPES = {
    "normsys": ("auxdata",),
    "histosys": ("auxdata",),
    "shapesys": ("auxdata", "factors"),
    "staterror": ("auxdata", "sigmas"),
    "lumi": ("auxdata", "sigmas"),
    "normfactor": (),
    "shapefactor": (),
}
_ALPHAS = ("normsys", "histosys")
_PER_BIN = ("shapesys", "staterror", "shapefactor")
_FACTOR = Power()


@dataclass
class _Group:
    """The samples that share one parameter, or one for each of their bins."""

    size: int
    links: list[tuple[Sample, Response]] = field(default_factory=list)
    variance: Values = 0.0

    def widths(self) -> list[float]:
        """The relative error of the yields that share each shapesys or staterror factor."""
        if not any_set(self.variance):
            return [0.0] * self.size
        total = sum(sample.rate for sample, _ in self.links)
        return list(map(float, relative_errors(total, self.variance)))

    def links_of(self, i: int) -> Sequence[Link]:
        """What one of the parameters acts on."""
        return self.links if self.size == 1 else [(Bin(s, i), r) for s, r in self.links]


@dataclass
class _Set:
    """The parameters of one name: a group for each channel, or one for all under the key ""."""

    kind: str
    groups: dict[str, _Group] = field(default_factory=dict)

    def group_of(self, sample: Sample) -> _Group:
        key = sample.channel if self.kind in ("shapesys", "staterror") else ""
        if key not in self.groups:
            self.groups[key] = _Group(count_of(sample.rate) if self.kind in _PER_BIN else 1)
        return self.groups[key]


class Modifiers:
    """Collects every sample's modifiers, then adds their parameters to a draft."""

    def __init__(self, poi: str) -> None:
        self.names: dict[str, _Set] = {}
        self._poi = poi
        self._effects = 0

    def read(self, sample: Sample, modifiers: list[Any]) -> None:
        """Read the modifiers of one sample."""
        self._effects += len(modifiers) * count_of(sample.rate)
        check_effects(self._effects)
        seen = set()
        for modifier in modifiers:
            record = as_record(modifier, "a modifier", ["name", "type"], ["data"])
            name = as_name(record["name"], "a modifier's name")
            with within(f"modifier {name!r}"):
                if (kind := as_name(record["type"], "its type").lower()) not in _TYPES:
                    raise unknown("type", record["type"], _TYPES)
                if (name, kind) in seen:
                    raise InputError("it is listed twice")
                seen.add((name, kind))
                group = self._set(name, kind).group_of(sample)
                if response := _response(group, kind, sample, record.get("data")):
                    group.links.append((sample, response))
                sample.signal |= name == self._poi

    def finish(self, settings: dict[str, dict[str, Any]], draft: Draft) -> None:
        """Add the parameters that float, and fold the fixed ones into the rates."""
        if self._poi not in self.names:
            raise InputError(
                f"there is no signal: no sample has the parameter of interest {self._poi!r}"
            )
        fixed: list[tuple[_Group, Values]] = []
        for name, found in self.names.items():
            if name != self._poi:
                with within(f"parameter {name!r}"):
                    fixed += _add(name, found, settings.get(name, {}), draft)
                check_size(0, len(draft.nuisances))
        for group, value in fixed:
            _fold(group, value)

    def _set(self, name: str, kind: str) -> _Set:
        if name == self._poi and kind != "normfactor":
            raise InputError(f"the parameter of interest must be a normfactor, not a {kind}")
        found = self.names.setdefault(name, _Set(kind))
        if found.kind != kind and not (found.kind in _ALPHAS and kind in _ALPHAS):
            raise InputError(f"it is a {found.kind} elsewhere, so cannot be a {kind}: rename one")
        if kind == "shapesys" and found.groups:
            raise InputError("a shapesys cannot be shared between samples: rename one")
        return found


def _response(group: _Group, kind: str, sample: Sample, data: object) -> Response | None:
    """What a modifier does to a sample, if anything."""
    bins = count_of(sample.rate)
    if kind == "normsys":
        record = as_record(data, "its data", ["hi", "lo"])
        high, low = (check_positive(key, record[key]) for key in ("hi", "lo"))
        return None if high == low == 1 else Polynomial(high, low)
    if kind == "histosys":
        record = as_record(data, "its data", ["hi_data", "lo_data"])
        shift = Shift(*(_numbers(record[k], k, bins) - sample.rate for k in ("hi_data", "lo_data")))
        return shift if any_set(shift.moves) else None
    if kind in ("shapesys", "staterror"):
        errors = check_values("an uncertainty", _numbers(data, "its data", bins), 0, MAX_COUNT)
        group.variance += errors**2
    elif data is not None:
        raise InputError(f"the data of a {kind} must be null")
    elif kind == "shapefactor" and group.size != bins:
        raise InputError("a shared shapefactor needs the same number of bins everywhere")
    return _FACTOR


def _numbers(value: object, what: str, length: int) -> Values:
    listed = value.tolist() if isinstance(value, array) else value
    return check_values(what, as_list(listed, what, length), -MAX_COUNT, MAX_COUNT)


def _add(
    name: str, found: _Set, setting: dict[str, Any], draft: Draft
) -> Iterator[tuple[_Group, Values]]:
    """Add the parameters of one name that float, and yield the values of the others."""
    size = sum(group.size for group in found.groups.values())
    settings = enumerate(_split(setting, found.kind, size))
    for _, group in sorted(found.groups.items()):  # in pyhf's order, by channel
        fixed = {}
        for i, width in enumerate(group.widths()):
            number, own = next(settings)
            if isinstance(constraint := _constraint(found.kind, width, own), float):
                fixed[i] = constraint
            else:
                draft.add(indexed(name, number, size), constraint, group.links_of(i))
        if fixed:  # Where a bin's factor floats, it is left out by counting as 1.
            values = [fixed.get(i, 1.0) for i in range(group.size)]
            yield group, values[0] if group.size == 1 else np.array(values)


def _split(setting: dict[str, Any], kind: str, size: int) -> list[dict[str, Any]]:
    """The settings of a name, for each of its parameters."""
    lists: dict[str, list[Any]] = {}
    for key, value in setting.items():
        if key == "fixed":
            if not isinstance(value, bool):
                raise InputError(f"fixed must be true or false, not {value!r:.40}")
            lists[key] = [value] * size
        elif key == "bounds":
            pairs = [as_list(pair, "a pair of bounds", 2) for pair in as_list(value, key, size)]
            lists[key] = [tuple(check_number("a bound", end) for end in pair) for pair in pairs]
        elif key == "inits" or key in _TYPES[kind]:
            lists[key] = np.atleast_1d(_numbers(value, key, size)).tolist()
        elif key != "name":
            raise InputError(f"a {kind} takes no {key}")
    return [{key: values[i] for key, values in lists.items()} for i in range(size)]


def _constraint(kind: str, width: float, setting: dict[str, Any]) -> Constraint | float:
    """A parameter's constraint, or its value if it is fixed."""
    alpha = kind in _ALPHAS
    start: float = setting.get("inits", 0.0 if alpha else 1.0)
    low, high = setting.get("bounds", (-math.inf, math.inf))
    if not alpha:
        low, start = max(low, 0.0), check_number("the value of a factor", start, 0)
    if setting.get("fixed"):
        return start
    if low == high:
        return float(low)
    if alpha:
        return Normal(setting.get("auxdata", 0.0), low=low, high=high)
    if kind in ("normfactor", "shapefactor"):
        return flat_factor(start, (low, high))
    if kind == "lumi":
        if not setting.keys() >= {"auxdata", "sigmas"}:
            raise InputError("the measurement must give its auxdata and sigmas")
        if setting["sigmas"] == 0:
            return check_number("auxdata", setting["auxdata"], 0)
    elif width < MIN_WIDTH:
        return start
    elif kind == "shapesys":
        if setting.keys() & {"auxdata", "factors"}:
            count = width**-2
            return ControlRegion(
                setting.get("auxdata", count), setting.get("factors", count), low, high
            )
        return Gamma(width, low, high)
    sigma = setting.get("sigmas", width)
    return Normal(setting.get("auxdata", 1.0), sigma, low=low if low > 0 else -math.inf, high=high)


def _fold(group: _Group, value: Values) -> None:
    """Apply a group's fixed parameters to the yields that they act on."""
    for kind in Shift, Polynomial:
        links = [(sample, r) for sample, r in group.links if type(r) is kind]
        if not (links and value):
            continue
        up, down = (np.hstack(side) for side in zip(*(sides(r) for _, r in links), strict=True))
        ends = np.cumsum([response.bins for _, response in links])
        changes = np.split(respond(kind, up, down, np.array([value])), ends[:-1])
        for (sample, _), part in zip(links, changes, strict=True):
            change = part if len(part) > 1 else float(part[0])
            if kind is Shift:
                sample.rate = sample.rate + change
            else:
                sample.scale = sample.scale * change
    for sample, response in group.links:
        if response is _FACTOR:
            sample.scale = sample.scale * value
