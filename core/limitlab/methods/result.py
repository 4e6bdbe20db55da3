"""What every result shares: it prints as a table, in a terminal and in a notebook."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from limitlab.errors import NoAnswerError, check_array
from limitlab.model.model import Model
from limitlab.numerics.arrays import Array


class Result:
    """Subclasses are frozen dataclasses that give a `title` and the rows of their table."""

    title: ClassVar[str]

    def _rows(self) -> dict[str, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        rows = self._rows()
        width = max(map(len, rows))
        return "\n".join([self.title, *(f"  {key:<{width}}  {text}" for key, text in rows.items())])

    def _repr_html_(self) -> str:
        body = "".join(
            f'<tr><th scope="row">{html.escape(key)}</th><td>{html.escape(text)}</td></tr>'
            for key, text in self._rows().items()
        )
        return f"<table><caption>{html.escape(self.title)}</caption>{body}</table>"

    def keeping(self, **tables: object) -> Self:
        """Fill cached properties with working tables that were made on the way to this result."""
        vars(self).update(tables)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the inputs and answers, and leave out the working tables, which are rebuilt."""
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}


@dataclass(frozen=True, repr=False)
class Limit(Result):
    """An upper limit on μ at the level `cl`, with its numerical error."""

    model: Model
    cl: float
    observed: float
    error: float

    def _rows(self) -> dict[str, str]:
        digits = int(np.clip(1 + np.log10(self.observed / max(self.error, 1e-300)), 3, 7))
        limit = f"{self.observed:.{digits}g}"
        return {
            f"limit on μ at {100 * self.cl:.7g}%": limit,
            "numerical error": f"{self.error:.1g}",
        }


def band_text(expected: Callable[[], tuple[float, ...]]) -> str:
    """Five expected limits on one line, or why there are none."""
    try:
        return "  ".join(f"{limit:.5g}" for limit in expected())
    except NoAnswerError as error:
        return str(error)


def over(
    function: Callable[[Array], Array], mu: ArrayLike, low: float = 0.0, name: str = "mu"
) -> Any:
    """Apply a function of a flat array to a number, giving a float, or to an array of any shape."""
    points = check_array(name, mu, low)
    values = function(points.ravel() if points.size else np.ones(1))[..., : points.size]
    result = np.array(values).reshape(values.shape[:-1] + points.shape)
    return result if result.ndim else float(result)
