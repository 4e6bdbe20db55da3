"""pyhf's modifiers and parameter settings, as nuisance parameters."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from limitlab.errors import InputError, check_number, check_positive, unknown
from limitlab.formats.checks import as_list, as_name, as_record, check_effects, within
from limitlab.formats.draft import Column, Draft, Link, flat_factor
from limitlab.model.arrays import sides
from limitlab.model.constraints import MAX_COUNT, Constraint, ControlRegion, Gamma, Normal
from limitlab.model.counting import MIN_WIDTH
from limitlab.model.interpolation import respond
from limitlab.model.model import check_size
from limitlab.model.responses import Polynomial, Power, Shift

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
_FACTOR = Power()


@dataclass
class _Parameter:
    links: list[Link] = field(default_factory=list)
    variance: float = 0.0

    @property
    def width(self) -> float:
        """The relative error of the yields that share a shapesys or staterror factor."""
        total = sum(column.rate for column, _ in self.links)
        return math.sqrt(self.variance) / total if total else 0.0


@dataclass
class _Set:
    """The parameters of one name. They are keyed so that sorting gives pyhf's order."""

    kind: str
    parameters: dict[tuple[str, int], _Parameter] = field(default_factory=dict)

    def at(self, index: int = 0, channel: str = "") -> _Parameter:
        if (channel, index) not in self.parameters:
            self.parameters[channel, index] = _Parameter()
        return self.parameters[channel, index]


class Modifiers:
    """Collects every sample's modifiers, then adds their parameters to a draft."""

    def __init__(self, poi: str) -> None:
        self.names: dict[str, _Set] = {}
        self._poi = poi
        self._effects = 0

    def read(self, channel: str, columns: list[Column], modifiers: list[Any]) -> None:
        """Read the modifiers of one sample, whose bins are `columns`."""
        self._effects += len(modifiers) * len(columns)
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
                self._read(self._set(name, kind), kind, channel, columns, record.get("data"))
                if name == self._poi:
                    for column in columns:
                        column.signal = True

    def finish(self, settings: dict[str, dict[str, Any]], draft: Draft) -> None:
        """Add the parameters that float, and fold the fixed ones into the rates."""
        if self._poi not in self.names:
            raise InputError(
                f"there is no signal: no sample has the parameter of interest {self._poi!r}"
            )
        fixed: list[tuple[float, list[Link]]] = []
        for name, found in self.names.items():
            if name == self._poi:
                continue
            with within(f"parameter {name!r}"):
                size = len(found.parameters)
                values = _split(settings.get(name, {}), found.kind, size)
                for i, key in enumerate(sorted(found.parameters)):
                    parameter = found.parameters[key]
                    constraint = _constraint(found.kind, parameter, values[i])
                    if isinstance(constraint, float):
                        fixed.append((constraint, parameter.links))
                    else:
                        draft.add(
                            name if size == 1 else f"{name}[{i}]", constraint, parameter.links
                        )
        check_size(0, len(draft.nuisances))
        for value, links in fixed:
            _fold(value, links)

    def _set(self, name: str, kind: str) -> _Set:
        if name == self._poi and kind != "normfactor":
            raise InputError(f"the parameter of interest must be a normfactor, not a {kind}")
        found = self.names.setdefault(name, _Set(kind))
        if found.kind != kind and not (found.kind in _ALPHAS and kind in _ALPHAS):
            raise InputError(f"it is a {found.kind} elsewhere, so cannot be a {kind}: rename one")
        if kind == "shapesys" and found.parameters:
            raise InputError("a shapesys cannot be shared between samples: rename one")
        return found

    @staticmethod
    def _read(found: _Set, kind: str, channel: str, columns: list[Column], data: object) -> None:
        if kind == "normsys":
            record = as_record(data, "its data", ["hi", "lo"])
            response = Polynomial(record["hi"], check_positive("lo", record["lo"]))
            moves = (response.up, response.down) != (1, 1)
            found.at().links += [(column, response) for column in columns if moves]
        elif kind == "histosys":
            record = as_record(data, "its data", ["hi_data", "lo_data"])
            highs, lows = (_numbers(record[k], k, len(columns)) for k in ("hi_data", "lo_data"))
            found.at().links += [
                (column, Shift(high - column.rate, low - column.rate))
                for column, high, low in zip(columns, highs, lows, strict=True)
                if not high == low == column.rate
            ]
        elif kind in ("shapesys", "staterror"):
            for i, sigma in enumerate(_numbers(data, "its data", len(columns))):
                parameter = found.at(i, channel)
                parameter.links.append((columns[i], _FACTOR))
                parameter.variance += check_number("an uncertainty", sigma, 0) ** 2
        elif data is not None:
            raise InputError(f"the data of a {kind} must be null")
        elif kind == "shapefactor":
            if found.parameters and len(found.parameters) != len(columns):
                raise InputError("a shared shapefactor needs the same number of bins everywhere")
            for i, column in enumerate(columns):
                found.at(i).links.append((column, _FACTOR))
        else:
            found.at().links += [(column, _FACTOR) for column in columns]


def _numbers(value: object, what: str, length: int) -> list[float]:
    return [
        x
        if type(x) is float and abs(x) <= MAX_COUNT
        else check_number(what, x, -MAX_COUNT, MAX_COUNT)
        for x in as_list(value, what, length)
    ]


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
            lists[key] = _numbers(value, key, size)
        elif key != "name":
            raise InputError(f"a {kind} takes no {key}")
    return [{key: values[i] for key, values in lists.items()} for i in range(size)]


def _constraint(kind: str, parameter: _Parameter, setting: dict[str, Any]) -> Constraint | float:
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
    elif (width := parameter.width) < MIN_WIDTH:
        return start
    elif kind == "shapesys":
        if setting.keys() & {"auxdata", "factors"}:
            count = width**-2
            return ControlRegion(
                setting.get("auxdata", count), setting.get("factors", count), low, high
            )
        return Gamma(width, low, high)
    sigma = setting.get("sigmas", parameter.width)
    return Normal(setting.get("auxdata", 1.0), sigma, low=low if low > 0 else -math.inf, high=high)


def _fold(value: float, links: list[Link]) -> None:
    """Apply a fixed parameter to the yields that it acts on."""
    shifts = [(column, r) for column, r in links if isinstance(r, Shift)]
    ratios = [(column, r) for column, r in links if isinstance(r, Polynomial)]
    theta = np.array([value])
    if shifts and value:
        up, down = np.array([sides(r) for _, r in shifts]).T
        events = respond(Shift, up, down, theta)
        for (column, _), added in zip(shifts, events.tolist(), strict=True):
            column.rate += added
    if ratios and value:
        up, down = np.array([sides(r) for _, r in ratios]).T
        factors = respond(Polynomial, up, down, theta)
        for (column, _), factor in zip(ratios, factors.tolist(), strict=True):
            column.scale *= factor
    for column, response in links:
        if response is _FACTOR:
            column.scale *= value
