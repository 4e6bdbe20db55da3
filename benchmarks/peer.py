"""The yardstick: pyhf's ``upper_limit``, with its band, timed in the same run."""

from collections.abc import Callable
from typing import Any

import pyhf

from benchmarks.harness import duration, median_time

TWO_WIDTHS = {"n": 5, "s": 2.5, "b": 3.2, "sigma_s": 0.2, "sigma_b": 0.3}
HEADER = ("What", "Time", "Share of pyhf's time", "Target", "Met")


def _two_widths() -> dict[str, Any]:
    def width(name: str) -> dict[str, Any]:
        ratio = 1 + TWO_WIDTHS[name]
        return {"name": name, "type": "normsys", "data": {"hi": ratio, "lo": 1 / ratio}}

    mu = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": [TWO_WIDTHS["s"]], "modifiers": [mu, width("sigma_s")]},
        {"name": "background", "data": [TWO_WIDTHS["b"]], "modifiers": [width("sigma_b")]},
    ]
    config = {"poi": "mu", "parameters": [{"name": "mu", "bounds": [[0, 20]]}]}
    return {
        "version": "1.0.0",
        "channels": [{"name": "region", "samples": samples}],
        "observations": [{"name": "region", "data": [TWO_WIDTHS["n"]]}],
        "measurements": [{"name": "limit", "config": config}],
    }


def pyhf_time(spec: dict[str, Any] | None = None) -> float:
    """Seconds for one limit on a workspace, by default `TWO_WIDTHS`. Building it is not timed."""
    workspace = pyhf.Workspace(spec or _two_widths())
    model = workspace.model()
    data = workspace.data(model)
    return median_time(lambda: pyhf.infer.intervals.upper_limits.upper_limit(data, model))


def against(peer: float, what: str, run: Callable[[], object], target: float) -> tuple[str, ...]:
    """A row under `HEADER` for something that should take 1/`target` of the peer's time."""
    time = median_time(run)
    met = "yes" if peer / time >= target else "no"
    return what, duration(time), f"1/{peer / time:.3g}", f"1/{target:g}", met
