"""A lesson's sentences, filled with the numbers on the page."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2
from jinja2.meta import find_undeclared_variables

from limitlab import LimitLabError
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.quantities import QUANTITIES, quantity
from limitlab_dashboard.results.work import Pending
from limitlab_dashboard.text import headline, literal, number, sentence


def _shown(value: Any) -> Any:
    if isinstance(value, float):
        return number(value, 13 if value.is_integer() else 3)
    return "—" if value is None else value


_WORDS = jinja2.Environment(undefined=jinja2.StrictUndefined, finalize=_shown)
_WORDS.filters.update(
    percent=lambda share: f"{number(100 * share)}%",
    limit=lambda value: None if value is None else headline(value).replace("-", "−"),
)


@cache
def _compiled(source: str) -> tuple[Callable[..., str], set[str]]:
    return _WORDS.from_string(source).render, find_undeclared_variables(_WORDS.parse(source))


def names_in(source: str) -> set[str]:
    """The parameters and quantities that a template names."""
    return _compiled(source)[1]


def fill(source: str, analysis: Analysis, otherwise: str = "") -> str:
    """Rich text from a template that names parameters and quantities.

    Where a quantity does not exist, this gives `otherwise`, or else the reason.
    """
    render, names = _compiled(source)
    try:
        values = {k: quantity(analysis, k) if k in QUANTITIES else analysis[k] for k in names}
    except Pending:
        return "…"
    except LimitLabError as error:
        return otherwise or literal(sentence(str(error)))
    return " ".join(render(values).split()).replace(" = ", "\u00a0=\u00a0")
