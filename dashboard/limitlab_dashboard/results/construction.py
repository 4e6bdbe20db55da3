"""The Feldman–Cousins belt, and how often each method covers the true signal."""

from typing import Any

import numpy as np

import limitlab as ll
from limitlab.methods.coverage import Coverage
from limitlab.numerics.arrays import Array
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.limits import background, has_control_region

Span = tuple[float, float]

_SKETCH = 17  # points of a curve that is shown until the fine one is ready
_BELT_POINTS = 257


def _belt(given: ll.Model, cl: float, span: Span, size: int) -> tuple[Array, Array]:
    s = np.linspace(*span, size)
    return s, np.asarray(ll.feldman_cousins(given, cl).belt(s), dtype=float)


def belt(analysis: Analysis, span: Span, *, quick: bool) -> tuple[Array, Array]:
    """Signals along a span, and the least and greatest count that each accepts."""
    # It does not depend on n or s, so it is kept while they move within one axis.
    given = ll.counting(n=0, sigma_b=analysis["sigma_b"], **background(analysis))
    args = given, analysis["cl"], span
    return analysis.when_ready(_belt, *args, _BELT_POINTS) or analysis.compute(
        _belt, *args, _SKETCH, quick=quick
    )


def _experiments(b: float, tau: float | None, sigma_b: float, cl: float) -> Coverage:
    return ll.coverage(b, tau=tau, sigma_b=sigma_b, cl=cl)


def experiments(analysis: Analysis) -> Coverage:
    """The repeated experiments whose true background is b."""
    tau = analysis["tau"] if has_control_region(analysis) else None
    return analysis.now(_experiments, analysis["b"], tau, analysis["sigma_b"], analysis["cl"])


def _covered(truth: Coverage, method: Any, high: float, size: int) -> tuple[Array, Array]:
    s = np.linspace(0, high, size)
    return s, truth.probability(method, s)


def covered(analysis: Analysis, methods: list[str], high: float) -> dict[str, tuple[Array, Array]]:
    """The coverage of each method up to a true signal, so far. The first method is quick."""
    truth, (quickest, *others) = experiments(analysis), methods
    # The more values of m there are to sum over, the finer the teeth and the smoother the curve.
    control = truth.tau * truth.b
    size = 513 if not control else 129 if control < 12 else 65 if control < 25 else 33
    curves = {quickest: analysis.now(_covered, truth, quickest, high, size)}
    for points in (_SKETCH, size) if control else (size,):
        found = {x: analysis.when_ready(_covered, truth, x, high, points) for x in others}
        curves |= {method: curve for method, curve in found.items() if curve}
        if None in found.values():
            break
    return curves
