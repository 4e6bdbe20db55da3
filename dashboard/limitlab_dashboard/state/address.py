"""The state as the query of an address, and back."""

from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from limitlab import InputError
from limitlab.plain_text import printable
from limitlab_dashboard.lessons.place import place_of
from limitlab_dashboard.lessons.setting import free, held, opening
from limitlab_dashboard.state.fields import Values
from limitlab_dashboard.state.table import DEFAULTS, FIELDS


class Refusal(NamedTuple):
    """Why a field kept its value. `typed` is what stays in its box, to be corrected."""

    message: str
    typed: str | None = None


def read_address(query: str) -> tuple[dict[str, Any], dict[str, Refusal]]:
    """The good values in a query, and a refusal for each bad one. Other names are not ours."""
    values, refusals = {}, {}
    for name, text in parse_qsl(query.removeprefix("?"), keep_blank_values=True):
        if name in FIELDS and FIELDS[name].shared:
            try:
                values[name] = FIELDS[name].read(text)
            except InputError as error:
                given = f"{name}={printable(text[:24])}"
                refusals[name] = Refusal(f"The link's {given} was not used. {error}")
    return values, refusals


def write_address(values: Values) -> str:
    """The query that reopens this state: all the side bar shows, and whatever else was changed.

    A lesson's step brings its own experiment, so there it is only what the student changed.
    """
    if place := place_of(values):
        imposed = {name: x for name, x in held(values).items() if name not in free(place)}
        implied, always = {**DEFAULTS, **opening(place), **imposed}, {"lesson", "step"}
    else:
        implied, always = {**DEFAULTS}, {name for name in FIELDS if FIELDS[name].heading(values)}
    return "?" + urlencode(
        {
            name: field.write(values[name])
            for name, field in FIELDS.items()
            if field.shared and (name in always or name == "view" or values[name] != implied[name])
        }
    )
