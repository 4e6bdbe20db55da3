"""What only a general model has: a ranking of its nuisances, its yields, and a projection."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

import limitlab as ll
from limitlab import impacts
from limitlab.formats.tables import TABLES, Table
from limitlab.numerics.arrays import Array
from limitlab.sensitivity import at_exposure
from limitlab_dashboard.results.analysis import Analysis, result
from limitlab_dashboard.results.inference import Inference
from limitlab_dashboard.results.limits import document, inference
from limitlab_dashboard.results.work import Pending
from limitlab_dashboard.state.document import Document

# Each nuisance in the ranking costs one limit. Above the first number, only the second are ranked.
RANK_ALL, _RANK_SOME = 150, 20
_BATCH, _LARGE_BATCH = 15, 5  # nuisances in one task, after which the page shows them
_SEARCHED_AT_ONCE = 10_000  # rows of a table, which take some tens of milliseconds


def _rank(whole: Document, cl: float, skip: frozenset[str], count: int) -> dict[str, float]:
    assert whole.model
    return dict(islice(impacts.impacts(whole.model, cl, skip=skip), count))


@result
def ranking(analysis: Analysis) -> dict[str, float]:
    """The change in the asymptotic limit when each nuisance alone is switched off, so far.

    It does not depend on the switches, so that they stay where they are as they are used.
    """
    whole, changes = document(analysis), dict[str, float]()
    assert whole.model
    count = len(whole.model.nuisances)
    count, batch = (
        count if count <= RANK_ALL else _RANK_SOME,
        _LARGE_BATCH if whole.large else _BATCH,
    )
    while len(changes) < count:
        more = analysis.when_ready(_rank, whole, analysis["cl"], frozenset(changes), batch)
        if not more:
            break
        changes |= more
    return changes


def _process_yields(whole: Document) -> Array:
    assert whole.model
    return impacts.process_yields(whole.model)


def process_yields(analysis: Analysis) -> Array:
    """The yield of each process in each channel, where the constraints peak."""
    whole = document(analysis)
    return analysis.briefly(_process_yields, whole, quick=not whole.large)


def found_rows(analysis: Analysis, table: Table, wanted: str) -> Sequence[int] | None:
    """The rows that hold a text, or None while a worker searches a long table."""
    if not wanted or len(table) <= _SEARCHED_AT_ONCE:
        return analysis.now(table.find, wanted)
    try:
        return analysis.briefly(_search, analysis["model"], analysis["table"], wanted, quick=False)
    except Pending:
        return None


def _search(document: Document, name: str, wanted: str) -> Sequence[int]:
    assert document.model
    return TABLES[name](document.model).find(wanted)


class Projection(NamedTuple):
    """Expected limits on μ by exposure: five rows with the widths fixed, and one as they shrink."""

    exposure: Array
    expected: Array
    shrinking: Array


def _projected(model: ll.Model, exposure: float, cl: float, shrink: bool) -> tuple[float, ...]:
    """The five expected limits. Where the outer ones do not exist, the median still may."""
    try:
        method = ll.asymptotic_cls(at_exposure(model, exposure, widths_shrink=shrink), cl)
    except ll.LimitLabError:
        return (np.nan,) * 5
    try:
        return method.expected
    except ll.NoAnswerError:
        return np.nan, np.nan, method.observed, np.nan, np.nan  # its data are the median's


def _project(of: Inference, points: int) -> Projection:
    exposures = np.logspace(-1, 2, points)
    fixed, shrinking = (
        np.array([_projected(of.model, k, of.cl, shrink) for k in exposures])
        for shrink in (False, True)
    )
    if np.isnan(fixed).all():
        raise ll.NoAnswerError("this model has no expected asymptotic limit at any exposure")
    return Projection(exposures, fixed.T, shrinking[:, 2])


def projection(analysis: Analysis) -> Projection:
    """The asymptotic limits to expect without signal, from a tenth of the data to 100 times."""
    return analysis.later(_project, inference(analysis), 7 if document(analysis).large else 13)
