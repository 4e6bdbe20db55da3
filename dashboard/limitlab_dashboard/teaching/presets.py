"""Experiments worth having one click away."""

from typing import NamedTuple

from limitlab_dashboard.state.experiment import COUNT, DEFAULTS
from limitlab_dashboard.state.parameters import Values


class Preset(NamedTuple):
    """A name, a line of rich text, and what differs from the opening experiment."""

    label: str
    summary: str
    changes: Values

    @property
    def values(self) -> Values:
        """The whole experiment, so that nothing is left over from the one before."""
        return {name: DEFAULTS[name] for name in COUNT} | dict(self.changes)


def _estimate(label: str, summary: str, n: float, s: float, b: float, **widths: float) -> Preset:
    counts = {"background": "estimate", "n": n, "s": s, "b": b, "sigma_b": 0.0}
    return Preset(label, summary, counts | widths)


def _on_off(label: str, s: float, b: float, summary: str = "") -> Preset:
    """A control region of equal size, with both counts at their means."""
    counts = {"n": s + b, "m": b, "s": s, "b": b, "sigma_b": 0.0}
    return Preset(label, summary or f"$s$ = {s:g}, $b$ = {b:g}", counts)


PRESETS = {
    "nothing": _estimate("No events seen", "0 seen, 3 expected", 0.0, 3.0, 3.0),
    "deficit": _estimate("A deficit", "4 seen, 10 expected", 4.0, 5.0, 10.0, sigma_b=0.1),
    "excess": _estimate("An excess", "15 seen, 5 expected", 15.0, 10.0, 5.0, sigma_b=0.1),
    "systematics": _estimate(
        "Systematics dominate", "400 seen, 400 ± 80 expected", 400.0, 150.0, 400.0, sigma_b=0.2
    ),
    "strong": _on_off("Mostly signal", 10.0, 1.0),
    "weak": _on_off("Mostly background", 1.0, 10.0),
    "even": _on_off("Half and half", 5.0, 5.0),
    "counts": _on_off("Two counts", 10.0, 10.0, "$n$ = 20, $m$ = 10"),
}
