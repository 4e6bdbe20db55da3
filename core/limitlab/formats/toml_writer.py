"""Writing our own format as a person would: defaults left out, short tables on one line."""

import dataclasses
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from limitlab.formats.toml_reader import (
    BINS_VERSION,
    CONSTRAINTS,
    FIRST_VERSION,
    HELD_VERSION,
    RESPONSES,
)
from limitlab.model.constraints import Normal
from limitlab.model.model import Model
from limitlab.model.parts import Channel, Effect, Nuisance
from limitlab.model.responses import Power, Response
from limitlab.model.values import Values

_WIDTH = 100
_NAMES = {kind: name for name, kind in (*CONSTRAINTS.items(), *RESPONSES.items())}
_BARE = re.compile(r"[A-Za-z0-9_-]+")


def write_toml(model: Model, held: dict[str, float]) -> str:
    """The text that reads back as an equal model."""
    version = HELD_VERSION if held else FIRST_VERSION
    if any(channel.bins > 1 for channel in model.channels):
        version = BINS_VERSION
    tables: list[tuple[str, dict[str, Any]]] = [("", {"version": version})]
    tables += [(f"[channels.{_key(c.name)}]", _channel(c)) for c in model.channels]
    tables += [(f"[nuisances.{_key(k.name)}]", _nuisance(k)) for k in model.nuisances]
    if model.correlations:
        tables.append(("[correlations]", {"pairs": model.correlations}))
    if held:
        tables.append(("[held]", held))
    return "\n".join("\n".join([head, *_lines(body), ""]) for head, body in tables).lstrip()


def _channel(channel: Channel) -> dict[str, Any]:
    signals = {p.name: p.rate for p in channel.processes if p.signal}
    backgrounds = {p.name: p.rate for p in channel.processes if not p.signal}
    order = [p.name for p in channel.processes]
    rest = {
        "signals": signals,
        "backgrounds": backgrounds,
        "order": order if order != [*signals, *backgrounds] else None,
    }
    return {"n": channel.n} | {key: value for key, value in rest.items() if value}


def _nuisance(nuisance: Nuisance) -> dict[str, Any]:
    constraint = nuisance.constraint
    table: dict[str, Any] = {}
    if constraint != Normal():
        table["constraint"] = _NAMES[type(constraint)]
    for field in dataclasses.fields(constraint):
        if (value := getattr(constraint, field.name)) != field.default:
            table[field.name] = value
    return table | (_grouped(nuisance.effects) or {"effects": list(map(_row, nuisance.effects))})


def _grouped(effects: Sequence[Effect]) -> dict[str, Any] | None:
    """The effects by response and channel, unless that would change their order or mix up keys."""
    groups: dict[str, dict[str, Any]] = {}
    for effect in effects:
        group = _last(groups, _NAMES[type(effect.response)])
        if group is not None and effect.channel is not None:
            group = _last(group, effect.channel)
        if not isinstance(group, dict) or effect.process in group:
            return None
        group[effect.process] = _size(effect.response)
    return groups


def _last(table: dict[str, Any], key: str) -> Any:
    """The table's entry for `key` if that is, or can become, its last."""
    entry = table.setdefault(key, {})
    return entry if next(reversed(table)) == key else None


def _row(effect: Effect) -> dict[str, Any]:
    channel = {} if effect.channel is None else {"channel": effect.channel}
    response = {_NAMES[type(effect.response)]: _size(effect.response)}
    return channel | {"process": effect.process} | response


def _size(response: Response) -> Values | list[Values]:
    if isinstance(response, Power):
        return response.exponent
    if response.down is None:
        return response.up if response.bins == 1 else [response.up]
    return [response.down, response.up]


def _lines(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        name = prefix + _key(key)
        is_table = isinstance(value, dict)
        if is_table and not all(map(_may_be_inline, value.values())):
            yield from _lines(value, f"{name}.")
        elif isinstance(value, list) and not _may_be_inline(value):
            yield from _listed(name, value)
        elif len(line := f"{name} = {_value(value)}") <= _WIDTH:
            yield line
        elif is_table:
            yield from _lines(value, f"{name}.")
        elif isinstance(value, list | tuple):
            yield from _listed(name, value)
        else:
            yield line


def _may_be_inline(value: Any) -> bool:
    """False for a table, and for a histogram that is too long, which is then written only once."""
    if isinstance(value, list):
        return all(map(_may_be_inline, value))
    return len(value) < _WIDTH if isinstance(value, np.ndarray) else not isinstance(value, dict)


def _listed(name: str, items: Sequence[Any]) -> list[str]:
    return [f"{name} = [", *(f"  {_value(item)}," for item in items), "]"]


def _value(value: Any) -> str:
    if isinstance(value, float | int):
        return repr(value).removesuffix(".0")
    if isinstance(value, np.ndarray):
        return repr(value.tolist()).replace(".0,", ",").replace(".0]", "]")
    if isinstance(value, str):
        # JSON's escapes are TOML's, but for the delete character.
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(item)}' for key, item in value.items())} }}"
    return f"[{', '.join(map(_value, value))}]"


def _key(name: str) -> str:
    return name if _BARE.fullmatch(name) else _value(name)
