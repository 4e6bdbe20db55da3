"""What the Model view computes for its model. All of it is done away from the event loop."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

import limitlab as ll
from limitlab import impacts
from limitlab.arrays import Array
from limitlab.sensitivity import at_exposure
from limitlab_dashboard.plots.axes import Axis, window
from limitlab_dashboard.results.jobs import Stage
from limitlab_dashboard.results.lab import Lab, Pending, result, slow

ABSENT = (
    "this link's model is too large for a link to hold, and this tab has no copy of it. "
    "Open its file"
)
_LABEL = "signal strength $μ$"
_QUICK, _RANK_ALL, _RANK_SOME = 12, 150, 20  # nuisances


def whole_model(lab: Lab) -> ll.Model:
    """The model as its tables show it."""
    model: ll.Model | None = lab["model"].model
    if model is None:
        raise Pending if lab["model_task"] else ll.InputError(ABSENT)
    return model


@result
def switched_off(lab: Lab) -> list[str]:
    """The names of the nuisances that are switched off."""
    off = lab["off"]
    return [k.name for i, k in enumerate(whole_model(lab).nuisances) if i in off]


def is_large(model: ll.Model) -> bool:
    """Whether one step of work on the model may take seconds."""
    return len(model.links) > 3000 or len(model.nuisances) > 120 or len(model.columns) > 500


@dataclass(frozen=True)
class Analysis:
    """The model less its switched-off nuisances, and what has been found of it so far.

    ``analysis[name]`` gives a finding, or raises the reason that there is none, or `Pending`.
    """

    model: ll.Model
    found: Mapping[str, Any] = field(default_factory=dict)
    done: bool = False

    def __getitem__(self, name: str) -> Any:
        if name not in self.found:
            raise Pending
        if isinstance(value := self.found[name], ll.LimitLabError):
            raise value.with_traceback(None)
        return value

    def get(self, name: str) -> Any:
        """A finding, or None."""
        value = self.found.get(name)
        return None if isinstance(value, ll.LimitLabError) else value

    @property
    def limits(self) -> dict[str, float]:
        """The limit on μ of each method that has one so far."""
        names = "hybrid_cls", "bayesian", "asymptotic_cls"
        return {name: self[name].observed for name in names if self.get(name)}


class Curve(NamedTuple):
    """Values along μ."""

    mu: Array
    y: Array


def _physical_axis(known: Analysis) -> Axis:
    if not known.limits:
        known["asymptotic_cls"]  # raises the reason
    highest = max(known.limits.values())
    return Axis(_LABEL, *window(0, 1.4 * highest, 1.05, reach=0.5))


def _points(known: Analysis, count: int) -> Array:
    """Points along the physical axis that resolve the fall of the curves, wherever it is."""
    axis, highest = known["axis"], max(known.limits.values())
    count //= 3 if is_large(known.model) else 1
    peak = np.clip(known["fit"].mu_hat, 0, highest) if known.get("fit") else 0.0
    near = np.linspace(max(3 * peak - 2 * highest, 0), 1.3 * highest - 0.3 * peak, 2 * count // 3)
    even = np.linspace(0, axis.high, count // 2)
    return np.union1d(even[(even < near[0]) | (even > near[-1])], near)


def _fit(known: Analysis) -> Any:
    method = known.get("asymptotic_cls")
    fit = method.profile if method else ll.profile(known.model)
    _ = fit.mu_hat  # fitted here, so that whoever reads it later does not wait
    return fit


def _profile(known: Analysis) -> tuple[Axis, Curve, Curve]:
    fit, physical = known["fit"], known["axis"]
    highest = max(known.limits.values())
    low = fit.mu_hat - (highest - fit.mu_hat) * (1.2 if fit.mu_hat > 0 else 0.5)
    axis = Axis(_LABEL, *window(min(low, 0), physical.high))
    above = _points(known, 48)
    below = np.linspace(axis.low, 0, len(above) // 2)
    mu = np.unique(np.concatenate([below, above, [fit.mu_hat]]))
    t = fit.t(mu)
    return axis, Curve(mu, np.where(np.isinf(t), np.nan, t)), Curve(above, fit.t_tilde(above))


def _along(name: str, member: str, count: int) -> Callable[[Analysis], Curve]:
    def curve(known: Analysis) -> Curve:
        method = known[name]
        mu = np.union1d(_points(known, count), [method.observed])
        return Curve(mu, getattr(method, member)(mu))

    return curve


@slow
def analysis(lab: Lab) -> Iterator[Stage[Analysis]]:
    """The limits, and then the curves."""
    whole, off, cl, flat_in = whole_model(lab), switched_off(lab), lab["cl"], lab["flat_in"]
    large = is_large(whole)
    yield Stage(None, 0, large)
    model = impacts.without(whole, off)
    steps: dict[str, Callable[[Analysis], Any]] = {
        "yields": lambda _: impacts.nominal_yields(model),
        "causes": lambda _: impacts.causes(model),
        "asymptotic_cls": lambda _: ll.asymptotic_cls(model, cl),
        "hybrid_cls": lambda _: ll.hybrid_cls(model, cl),
        "bayesian": lambda _: ll.bayesian(model, cl, flat_in=flat_in),
        "fit": _fit,
        "axis": _physical_axis,
        "posterior": _along("bayesian", "pdf", 90),
        "profile": _profile,
        "asymptotic_curve": _along("asymptotic_cls", "cls", 48),
        "hybrid_curve": _along("hybrid_cls", "cls", 48),
    }
    known = Analysis(model)
    for i, (name, step) in enumerate(steps.items(), 1):
        try:
            value = step(known)
        except ll.LimitLabError as error:
            value = error
        known = replace(known, found={**known.found, name: value}, done=i == len(steps))
        yield Stage(known, i / len(steps), large)


def finished(lab: Lab) -> Analysis:
    """The analysis once it is whole. Work that reads this waits its turn, and is not restarted."""
    if not (known := analysis(lab)).done:
        raise Pending
    return known


@slow
def expected_band(lab: Lab) -> Iterator[Stage[Curve]]:
    """The five expected CLs curves: the hybrid ones, or else the asymptotic."""
    known = finished(lab)
    method, large = known.get("hybrid_cls") or known["asymptotic_cls"], is_large(known.model)
    yield Stage(None, 0, large)
    mu = known["axis"].high * np.linspace(0, 1, 12 if large else 24) ** 1.4
    parts = []
    for some in np.split(mu, len(mu) // 2):
        parts.append(method.expected_cls(some))
        yield Stage(None, 2 * len(parts) / (len(mu) + 1), large)
    yield Stage(Curve(mu, np.concatenate(parts, axis=1)), 1)


@result
def _ranked(lab: Lab) -> dict[str, float]:
    """What `ranking` has found for this model and level, so that it resumes after a switch."""
    _ = lab["model"], lab["cl"]
    return {}


def _limits_wait(lab: Lab) -> bool:
    try:
        return not analysis(lab).done
    except Pending:
        return True
    except ll.LimitLabError:
        return False


@slow
def ranking(lab: Lab) -> Iterator[Stage[dict[str, float]]]:
    """The change in the asymptotic limit when each nuisance alone is switched off.

    It does not depend on the switches, so that they stay where they are as they are used. Unless
    it is quick, it gives way to the limits and their curves.
    """
    model, cl, changes = whole_model(lab), lab["cl"], _ranked(lab)
    count, large = len(model.nuisances), is_large(model)
    count = count if count <= _RANK_ALL else _RANK_SOME
    if len(changes) >= count or ((large or count > _QUICK) and _limits_wait(lab)):
        yield Stage(dict(changes), 1)
        return
    yield Stage(dict(changes), len(changes) / count, large)
    rest = impacts.impacts(model, cl, skip=set(changes))
    for name, change in islice(rest, max(count - len(changes), 0)):
        changes[name] = change
        yield Stage(dict(changes), len(changes) / count, large)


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


@slow
def projection(lab: Lab) -> Iterator[Stage[Projection]]:
    """The asymptotic limits to expect without signal, from a tenth of the data to 100 times."""
    known, cl = finished(lab), lab["cl"]
    large = is_large(known.model)
    yield Stage(None, 0, large)
    exposures, found = np.logspace(-1, 2, 7 if large else 13), []
    for i, (shrink, exposure) in enumerate(product((False, True), exposures)):
        found.append(_projected(known.model, exposure, cl, shrink))
        yield Stage(None, i / (2 * len(exposures)), large)
    fixed, shrinking = np.reshape(found, (2, -1, 5))
    if np.isnan(fixed).all():
        raise ll.NoAnswerError("this model has no expected asymptotic limit at any exposure")
    yield Stage(Projection(exposures, fixed.T, shrinking[:, 2]), 1)
