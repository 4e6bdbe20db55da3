"""The text of one cell, to and from the part of a model that it describes."""

import dataclasses
import re
from collections.abc import Collection

import numpy as np

from limitlab.errors import InputError, unknown
from limitlab.formats.checks import as_name, within
from limitlab.formats.toml_reader import CONSTRAINTS, RESPONSES
from limitlab.model.constraints import Constraint
from limitlab.model.responses import Power, Response
from limitlab.plain_text import read_number

WORDS = {kind: word for word, kind in (*CONSTRAINTS.items(), *RESPONSES.items())}
# All that `write_sizes` can return is made of these.
SIZE_CHARACTERS = frozenset("0123456789.e+-/")

_SETTING = re.compile(r"\s*+(\w++)\s*+=\s*+([^\s;]+?)[,;]?(?:\s++|$|(?<=[,;])(?=[A-Za-z]))")
_INFINITY = re.compile(r"[+-]?inf(?:inity)?")


def write_number(number: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(number).removesuffix(".0")


def write_settings(constraint: Constraint) -> str:
    """The settings that differ from their defaults, and those that people look for."""
    return ", ".join(
        f"{field.name} = {write_number(value)}"
        for field in dataclasses.fields(constraint)
        if (value := getattr(constraint, field.name)) != field.default
        or field.name in ("mean", "sigma", "tau")
        or (value is not None and value and abs(value) == 1)
    )


def write_sizes(response: Response) -> list[str]:
    """An exponent, up, or down/up: one text, or one for each bin."""
    if isinstance(response, Power):
        return [write_number(response.exponent)]
    given = [side for side in (response.down, response.up) if side is not None]
    texts = [map(write_number, np.ravel(side).tolist()) for side in given]
    return list(map("/".join, zip(*texts, strict=True)))


def name_in(text: str, what: str) -> str:
    """Return `text` if it can be a name."""
    if not text:
        raise InputError(f"the {what} needs a name")
    return as_name(text, f"the {what}")


def number_in(text: str, what: str) -> float:
    """As `read_number`, with an error that says which number it is."""
    with within(f"cannot read the {what} {text!r:.40}"):
        return read_number(text)


def one_of(text: str, what: str, choices: Collection[str]) -> str:
    """Return `text` if it is one of `choices`."""
    if text not in choices:
        raise unknown(what, text, choices)
    return text


def constraint_in(word: str, settings: str) -> Constraint:
    """The constraint of this kind, from settings such as ``m = 8, tau = 2``."""
    kind = CONSTRAINTS[one_of(word, "constraint", CONSTRAINTS)]
    fields = {field.name: field.default for field in dataclasses.fields(kind) if field.init}
    if len(settings) > 500 or _SETTING.sub("", settings):
        raise InputError(
            f"write the settings as NAME = NUMBER, with names from {', '.join(fields)}"
        )
    values: dict[str, float] = {}
    for key, text in _SETTING.findall(settings.lower().replace("−", "-")):
        if one_of(key, "setting", fields) in values:
            raise InputError(f"the setting {key!r} is given twice")
        # The end of a range may be infinite. The constraint refuses that anywhere else.
        values[key] = (
            float(text) if _INFINITY.fullmatch(text) else number_in(text, f"setting {key}")
        )
    if missing := [k for k, x in fields.items() if x is dataclasses.MISSING and k not in values]:
        raise InputError(f"this constraint needs the setting {', '.join(missing)}")
    return kind(**values)


def response_in(word: str, size: str) -> Response:
    """The response of this kind, from a size as `write_sizes` gives it."""
    kind = RESPONSES[one_of(word, "response", RESPONSES)]
    sizes = [number_in(part, "size") for part in size.split("/")]
    if len(sizes) > (1 if kind is Power else 2):
        raise InputError("a size is one number or, except for a power, down/up")
    return kind(*reversed(sizes))
