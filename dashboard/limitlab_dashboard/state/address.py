"""The state as the query of an address, and back."""

from collections.abc import Collection
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

import param

from limitlab import InputError
from limitlab.plain_text import printable
from limitlab_dashboard.state.parameters import Values, read, write
from limitlab_dashboard.text import sentence


@cache
def linked(state: type[param.Parameterized]) -> dict[str, param.Parameter[Any]]:
    """The parameters that an address holds."""
    parameters = state.param.objects().items()
    return {k: p for k, p in parameters if k != "name" and (p.precedence or 0) >= 0}


def read_address(
    state: type[param.Parameterized], query: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """The good values in a query, and why each bad one was refused. Other names are not ours."""
    values, refusals = {}, {}
    for name, text in parse_qsl(query.removeprefix("?"), keep_blank_values=True):
        if name in linked(state):
            try:
                values[name] = read(linked(state)[name], text)
            except InputError as error:
                given = f"{name}={printable(text[:24])}"
                refusals[name] = f"The link's {given} was not used. {sentence(str(error))}"
    return values, refusals


def write_address(values: Values, implied: Values, always: Collection[str] = ()) -> str:
    """The query for the values that are `always` given, or differ from the `implied` ones."""
    given = (name for name in implied if name in always or values[name] != implied[name])
    return "?" + urlencode({name: write(values[name]) for name in given})
