"""Reading our own format. Files in every version must keep their meaning for ever."""

import dataclasses
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from limitlab.errors import InputError, check_number, unknown
from limitlab.formats.checks import (
    LineError,
    UnknownKeyError,
    as_list,
    as_name,
    as_record,
    as_table,
    check_effects,
    within,
)
from limitlab.formats.toml_text import check_outline, find_line, syntax_error
from limitlab.model.build import correlations
from limitlab.model.constraints import Constraint, ControlRegion, Free, Gamma, Normal, Uniform
from limitlab.model.holding import Whole, check_held, hold
from limitlab.model.layout import Layout
from limitlab.model.model import Model, check_size
from limitlab.model.parts import Channel, Effect, Nuisance, Process
from limitlab.model.responses import Exponential, Linear, Polynomial, Power, Response, Shift

# Version 2 adds [held], and version 3 channels of several bins. A file is written in the lowest
# version that can say what it holds.
VERSIONS = FIRST_VERSION, HELD_VERSION, BINS_VERSION = 1, 2, 3
CONSTRAINTS: dict[str, type[Constraint]] = {
    "normal": Normal,
    "gamma": Gamma,
    "control_region": ControlRegion,
    "uniform": Uniform,
    "free": Free,
}
RESPONSES: dict[str, type[Response]] = {
    "exponential": Exponential,
    "polynomial": Polynomial,
    "linear": Linear,
    "shift": Shift,
    "power": Power,
}


def read_toml(text: str) -> Whole:
    """The model that a TOML text describes, and what it holds fixed."""
    check_outline(text)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise InputError("the brackets are nested too deeply") from None
    except ValueError as error:
        raise syntax_error(text, str(error)) from None
    return _Reader(text).whole(document)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._path: list[str] = []
        self._layout = Layout(())
        self._responses: dict[tuple[str, str], Response] = {}
        self._effects = 0

    @contextmanager
    def _at(self, *keys: str) -> Iterator[None]:
        """Give any error the line and the path of the innermost key."""
        self._path += keys
        try:
            yield
        except LineError:
            raise
        except InputError as error:
            path = self._path + ([error.key] if isinstance(error, UnknownKeyError) else [])
            if not (line := find_line(self._text, path)):
                raise
            place = f"in {'.'.join(self._path)!r:.100}, " if len(self._path) > 1 else ""
            raise LineError(line, f"{place}{error}") from None
        del self._path[len(self._path) - len(keys) :]

    def whole(self, document: dict[str, Any]) -> Whole:
        version = {key.lower(): value for key, value in document.items()}.get("version")
        if version is None:
            raise LineError(1, f"the file must begin with the line: version = {FIRST_VERSION}")
        with self._at("version"):
            if check_number("version", version, 1) not in VERSIONS:
                raise InputError(f"format version {version} needs a newer Limit Lab: upgrade it")
        with self._at():
            top = as_record(
                document, "the file", ["version", "channels"], ["nuisances", "correlations", "held"]
            )
        model = self._model(top, version)
        with self._at("held"):
            if "held" in top and version < HELD_VERSION:
                raise InputError(f"a file with [held] must say version = {HELD_VERSION}")
            return Whole(model, self._held(model, as_table(top.get("held", {}), "[held]")))

    def _held(self, model: Model, table: dict[str, Any]) -> dict[str, float]:
        try:
            held = check_held(model, table)
        except InputError:
            for name, value in table.items():  # one at a time, to find the line
                with self._at(name):
                    check_held(model, {name: value})
            raise
        with within("with these values held"):
            hold(model, held)  # Values that are each in range can still leave no valid model.
        return held

    def _model(self, top: dict[str, Any], version: float) -> Model:
        with self._at("nuisances"):
            entries = as_table(top.get("nuisances", {}), "[nuisances.NAME]")
        with self._at("channels"):
            check_size(len(as_table(top["channels"], "[channels.NAME]")), len(entries))
            channels = [self._channel(*item) for item in top["channels"].items()]
            self._layout = Model(channels).layout
        with self._at("version"):
            if version < BINS_VERSION and any(channel.bins > 1 for channel in channels):
                raise InputError(f"a file with lists of bins must say version = {BINS_VERSION}")
        nuisances = [self._nuisance(*item) for item in entries.items()]
        with self._at("correlations"):
            return Model(channels, nuisances, _correlations(top.get("correlations", {})))

    def _channel(self, name: str, value: object) -> Channel:
        with self._at(name):
            record = as_record(value, "a channel", ["n"], ["signals", "backgrounds", "order"])
            name, processes = as_name(name, "a channel's name"), dict[str, Process]()
            for key in "signals", "backgrounds":
                with self._at(key):
                    for process, rate in as_table(record.get(key, {}), key).items():
                        with self._at(process):
                            if as_name(process, "a process") in processes:
                                raise InputError("a process cannot be both signal and background")
                            processes[process] = Process(process, rate, key == "signals")
            with self._at("order"):
                order = as_list(record.get("order", list(processes)), "order")
                if sorted(as_name(one, "each entry") for one in order) != sorted(processes):
                    raise InputError("order must list each process of the channel once")
            with self._at("n"):
                return Channel(name, record["n"], [processes[process] for process in order])

    def _nuisance(self, name: str, value: object) -> Nuisance:
        with self._at("nuisances", name):
            table = {key.lower(): item for key, item in as_table(value, "a nuisance").items()}
            with self._at("constraint"):
                word = as_name(table.get("constraint", "normal"), "constraint")
                if not (kind := CONSTRAINTS.get(re.sub("[- ]", "_", word.lower()))):
                    raise unknown("constraint", word, CONSTRAINTS)
            fields = {f.name: f.default for f in dataclasses.fields(kind) if f.init}
            record = as_record(
                value,
                f"a nuisance with the constraint {word!r}",
                [key for key, default in fields.items() if default is dataclasses.MISSING],
                ["constraint", *fields, *RESPONSES, "effects"],
            )
            constraint = kind(**{key: record[key] for key in fields if key in record})
            effects: list[Effect] = []
            for key, item in record.items():
                with self._at(key):
                    if key in RESPONSES:
                        effects += self._grouped(key, as_table(item, key))
                    elif key == "effects":
                        effects += map(self._listed, as_list(item, key))
            if not record.keys() & {*RESPONSES, "effects"}:
                raise InputError("the nuisance acts on nothing: add exponential = { NAME = 1.1 }")
            nuisance = Nuisance(as_name(name, "a nuisance's name"), effects, constraint)
            self._layout.check(nuisance)
            return nuisance

    def _grouped(self, kind: str, table: dict[str, Any]) -> list[Effect]:
        """``process = size`` holds in every channel, ``channel.process = size`` in one."""
        effects = []
        for key, item in table.items():
            with self._at(key):
                if isinstance(item, dict):
                    effects += [self._effect(key, p, kind, size) for p, size in item.items()]
                else:
                    effects.append(self._effect(None, key, kind, item))
        return effects

    def _listed(self, value: object) -> Effect:
        record = as_record(value, "an effect", ["process"], ["channel", *RESPONSES])
        if len(kinds := [key for key in record if key in RESPONSES]) != 1:
            raise InputError(f"an effect needs exactly one of {', '.join(RESPONSES)}")
        channel = as_name(record["channel"], "channel") if "channel" in record else None
        process = as_name(record["process"], "process")
        return self._effect(channel, process, kinds[0], record[kinds[0]])

    def _effect(self, channel: str | None, process: str, kind: str, size: Any) -> Effect:
        layout = self._layout
        if channel is not None and channel not in layout.places:
            raise unknown("channel", channel, layout.places)
        if not layout.has(channel, process):
            raise unknown("process", process, [p for p in layout.homes if layout.has(channel, p)])
        effect = Effect(process, self._response(kind, size), channel)
        self._effects += layout.count(effect)
        check_effects(self._effects)
        return effect

    def _response(self, kind: str, size: Any) -> Response:
        """A size is up or [down, up]. For each bin, it is [[up, …]] or [[down, …], [up, …]]."""
        sides = [size]
        if isinstance(size, list) and kind != "power":
            if len(size) in (1, 2) and all(isinstance(side, list) for side in size):
                return RESPONSES[kind](*reversed(size))
            sides = as_list(size, "[down, up]", 2)[::-1]
        if (key := (kind, repr(size))) not in self._responses:
            self._responses[key] = RESPONSES[kind](*sides)
        return self._responses[key]


def _correlations(value: object) -> list[tuple[str, str, float]]:
    record = as_record(value, "[correlations]", [], ["pairs", "names", "matrix"])
    pairs = []
    for pair in as_list(record.get("pairs", []), "pairs"):
        a, b, rho = as_list(pair, "[name, name, coefficient]", 3)
        pairs.append((as_name(a, "a pair's first entry"), as_name(b, "a pair's second entry"), rho))
    if record.keys() & {"names", "matrix"}:
        as_record(record, "[correlations]", ["names", "matrix"], ["pairs"])
        names = [as_name(name, "each of names") for name in as_list(record["names"], "names")]
        rows = [as_list(row, "a row", len(names)) for row in as_list(record["matrix"], "matrix")]
        pairs += correlations(names, [[check_number("a coefficient", x) for x in r] for r in rows])
    return pairs
