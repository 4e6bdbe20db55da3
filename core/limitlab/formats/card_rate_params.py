"""A datacard's ``rateParam`` and ``param`` lines: factors, and products and quotients of them."""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from limitlab.errors import InputError, check_number, unknown
from limitlab.formats.card_lines import number
from limitlab.formats.checks import LineError, at_line, check_effects
from limitlab.formats.draft import Draft, Link, Sample, flat_factor
from limitlab.model.constraints import Constraint, Normal
from limitlab.model.model import check_size
from limitlab.model.responses import Power

_TOKEN = re.compile(r"@\d{1,4}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|.")
_RANGE = re.compile(r"\[([^,]*),([^,]*)\]")
# What reading one line costs, in effects, so that one limit bounds all the work.
_LINE_COST = 20
_MAX_PATTERN = 200
# Without a range, Combine keeps a param within this many widths of its mean.
_PARAM_RANGE = 4


@dataclass
class Product:
    """A constant times whole powers of named parameters."""

    constant: float = 1.0
    powers: Counter[str] = field(default_factory=Counter)

    def multiply(self, other: "Product", exponent: int) -> None:
        """Multiply by `other` to a power."""
        try:
            self.constant *= other.constant**exponent
        except (ZeroDivisionError, OverflowError):
            raise InputError("the formula divides by zero or overflows") from None
        for name, power in other.powers.items():
            self.powers[name] += power * exponent


def parse_formula(formula: str, inputs: list[str]) -> Product:
    """Read a formula made of @i, numbers, *, / and parentheses.

    >>> parse_formula("(2*@0/(@1*@1))", ["a", "b"])
    Product(constant=2.0, powers=Counter({'a': 1, 'b': -2}))
    """
    names = {f"@{i}": name for i, name in enumerate(inputs)} | {name: name for name in inputs}
    product, signs, sign, wants_value = Product(), [1], 1, True
    for token in _TOKEN.findall(formula):
        if wants_value and token == "(":
            signs.append(sign)
        elif wants_value and re.match(r"\.?\d", token):
            product.multiply(Product(number(token, "a constant")), sign)
            wants_value = False
        elif wants_value and token in names:
            product.powers[names[token]] += sign
            wants_value = False
        elif wants_value and token[0] == "@":
            raise InputError(f"the formula uses {token}, but lists {len(inputs)} inputs")
        elif not wants_value and token in ("*", "/"):
            sign, wants_value = signs[-1] if token == "*" else -signs[-1], True
        elif not wants_value and token == ")" and len(signs) > 1:
            signs.pop()
        else:
            raise InputError(
                f"{token!r:.20} in the formula {formula!r:.60} is not supported: "
                "only products and quotients are"
            )
    if wants_value or len(signs) > 1:
        raise InputError(f"the formula {formula!r:.60} is incomplete")
    return product


class RateParams:
    """Collects the lines, which may come in any order, then adds their factors to the draft."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._channels: dict[str, dict[str, Sample]] = {name: {} for name in draft.counts}
        for column in draft.samples:
            self._channels[column.channel][column.process] = column
        self._processes = dict.fromkeys(column.process for column in draft.samples)
        self._lines: dict[str, int] = {}
        self._definitions: dict[str, object] = {}
        self._columns: dict[str, dict[Sample, None]] = {}
        self._formulas: dict[str, Product] = {}
        self._constraints: dict[str, Constraint] = {}
        self._params: dict[str, tuple[int, Normal]] = {}
        self._work = 0

    def read_rate_param(self, line: int, name: str, words: list[str]) -> None:
        """``name rateParam bin process start [low,high]``, or ``… formula inputs``."""
        if len(words) < 3:
            raise InputError("write: name rateParam bin process start [low,high]")
        channel, process, value = words[:3]
        rest = "".join(words[3:])
        if ".root" in value or ":" in value.replace("::", ""):
            raise InputError(
                "a rateParam that comes from a ROOT file is not supported: "
                "multiply its value into the rate"
            )
        self._spend(_LINE_COST + 5 * (len(value) + len(rest)))
        if "@" in value or "(" in value:
            definition: Product | tuple[float, float] | None = parse_formula(
                value, rest.split(",") if rest else []
            )
        else:
            start = number(value, "the starting value", 0)
            definition = _range(rest)
        if self._definitions.setdefault(name, definition) != definition:
            raise InputError(
                f"{name!r} has another range or formula on line {self._lines[name]}: keep one"
            )
        if self._lines.setdefault(name, line) == line:
            match definition:
                case Product():
                    self._formulas[name] = definition
                case (low, high) if low == high:
                    self._formulas[name] = Product(low)
                case _:
                    self._constraints[name] = flat_factor(start, definition)
                    check_size(0, len(self._constraints))
        self._attach(name, channel, process)

    def read_param(self, line: int, name: str, words: list[str]) -> None:
        """``name param mean sigma [low,high]``, where sigma may be ``-down/+up``."""
        if len(words) < 2:
            raise InputError("write: name param mean sigma [low,high]")
        if name in self._params:
            raise InputError(f"{name!r} is already constrained on line {self._params[name][0]}")
        mean = number(words[0], "the mean", 0)
        below, slash, above = words[1].partition("/")
        down = -number(below, "the lower width, as in -0.1/+0.2,", high=0) if slash else None
        sigma = number(above if slash else below, "the width")
        default = mean - _PARAM_RANGE * (down or sigma), mean + _PARAM_RANGE * sigma
        low, high = _range("".join(words[2:])) or default
        self._params[name] = line, Normal(mean, sigma, down, max(low, 0), high)

    def check_flat(self, name: str) -> None:
        """``name flatParam`` only repeats what a rateParam is already."""
        if name not in self._constraints:
            raise unknown("rateParam", name, self._constraints)

    def finish(self) -> None:
        """Work the formulas down to free parameters, and add those to the draft."""
        inputs = {name for formula in self._formulas.values() for name in formula.powers}
        for name, (line, normal) in self._params.items():
            with at_line(line):
                if name in self._formulas and self._formulas[name].powers:
                    raise InputError(f"{name!r} is a formula: constrain its inputs instead")
                if name not in self._lines and name not in inputs:
                    raise InputError(
                        f"{name!r} acts on nothing: no rateParam has or uses this name"
                    )
            self._formulas.pop(name, None)
            self._lines.setdefault(name, line)
            self._constraints[name] = normal
        products = self._expand()
        powers: dict[str, Counter[Sample]] = {name: Counter() for name in self._constraints}
        for name, columns in self._columns.items():
            with at_line(self._lines[name]):
                self._spend(len(columns) * (len(products[name].powers) - 1))
            for column in columns:
                column.scale *= products[name].constant
                for parameter, power in products[name].powers.items():
                    powers[parameter][column] += power
        for name, constraint in self._constraints.items():
            with at_line(self._lines[name]):
                responses = {power: Power(power) for power in set(powers[name].values())}
                if constraint.nominal == 0 and min(responses, default=0) < 0:
                    raise InputError(f"a formula divides by {name!r}: start it above 0")
                links: list[Link] = [(c, responses[p]) for c, p in powers[name].items() if p]
                self._draft.add(name, constraint, links)

    def _expand(self) -> dict[str, Product]:
        products = {name: Product(powers=Counter([name])) for name in self._constraints}
        known = products.keys() | self._formulas.keys()
        for name, formula in self._formulas.items():
            if missing := [other for other in formula.powers if other not in known]:
                with at_line(self._lines[name]):
                    raise unknown("rateParam", missing[0], self._lines)
        graph = TopologicalSorter({name: f.powers for name, f in self._formulas.items()})
        try:
            order = [name for name in graph.static_order() if name in self._formulas]
        except CycleError as error:
            name = error.args[1][0]
            raise LineError(self._lines[name], f"the formula of {name!r} uses itself") from None
        for name in order:
            product = products[name] = Product(self._formulas[name].constant)
            with at_line(self._lines[name]):
                for other, power in self._formulas[name].powers.items():
                    self._spend(len(products[other].powers))
                    product.multiply(products[other], power)
                check_number("a power", max(product.powers.values(), key=abs, default=0), -10, 10)
                check_number("the formula's constant", product.constant, 0)
        return products

    def _attach(self, name: str, channel: str, process: str) -> None:
        columns = self._columns.setdefault(name, {})
        channels = self._match("bin", channel, self._channels)
        processes = self._match("process", process, self._processes)
        self._spend(len(channels) * len(processes))
        for column in (self._channels[c].get(p) for c in channels for p in processes):
            if column in columns:
                raise InputError(
                    f"{name!r} already acts on {column.process!r} in {column.channel!r}, "
                    "and would be squared: remove the overlap"
                )
            if column:
                columns[column] = None

    def _match(self, kind: str, pattern: str, names: Collection[str]) -> list[str]:
        if pattern in names:
            return [pattern]
        self._spend(len(names))
        if len(pattern) > _MAX_PATTERN:
            raise InputError(f"a {kind} pattern may have at most {_MAX_PATTERN} characters")
        if not (found := [name for name in names if fnmatch.fnmatchcase(name, pattern)]):
            raise unknown(kind, pattern, names)
        return found

    def _spend(self, work: int) -> None:
        self._work += work
        check_effects(self._work)


def _range(text: str) -> tuple[float, float] | None:
    if not text:
        return None
    if not (match := _RANGE.fullmatch(text)):
        raise InputError(f"expected a range such as [0,10], or # and a comment, not {text!r:.40}")
    low, high = (number(word, "an end of the range") for word in match.groups())
    if high < max(low, 0):
        raise InputError(f"the range {text:.40} must run upwards and reach 0 or above")
    return low, high
