"""A restless visitor, without a browser: ``uv run python -m tools.fuzz_session [--seconds 180]``.

It uses the controls that each frame shows, often before slow work is done. No frame may log a
fault, print a NaN or hold an empty plot, and a finished page must be what its address opens.
"""

import argparse
import asyncio
import gc
import html
import json
import logging
import random
import re
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, NoReturn
from unittest import mock
from urllib.parse import urlencode

import numpy as np
import param

from limitlab.formats.tables import TABLES
from limitlab_dashboard.components.component import Component
from limitlab_dashboard.components.layout import Text
from limitlab_dashboard.components.live import Live
from limitlab_dashboard.components.live_plot import LivePlot
from limitlab_dashboard.components.widgets import Control
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Labels
from limitlab_dashboard.results.analysis import FAULT
from limitlab_dashboard.state.document import EXAMPLES
from limitlab_dashboard.state.experiment import COUNT
from limitlab_dashboard.views.explorer import Explorer
from limitlab_dashboard.views.visit import Visit

TYPED = ["0", "0", "1", "0.5", "2.5", "50", "100", "1e-30", "1e-12", "1e-6", "1e4", "1e6", "1e9"]
TYPED += ["1e12", "1e13", "99.99999", "-1", "1e-320", "nan", "", "3,2", "<b>"]
_TAG = re.compile(r"<(?:input|button)\b([^>]*)>")
_ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')
_NOT_A_NUMBER = re.compile(r"\b(nan|inf|None)\b")

Event = tuple[str, str, str]


def _opening(query: str) -> Event:
    return "open", "address", json.dumps({"query": query, "kept": {}, "dark": False})


def _send(page: Explorer, kind: str, name: str, text: str) -> None:
    """As from a browser, an event goes to the control that it came from."""
    shown = (x for x in page.family() if isinstance(x, Control) and x.key == name)
    target: Component = next(shown, page) if kind in ("set", "slide") else page
    target.handle(kind, name, text)


def _texts(page: Explorer) -> dict[str, str]:
    """The panes that depend on nothing but the address."""
    return {x.css_classes[0]: x.html for x in page.family() if isinstance(x, Text)}


def _figures(page: Explorer) -> dict[str, Figure]:
    return {x.plot.name: x.figure for x in page.family() if isinstance(x, LivePlot) and x.figure}


def _choices(page: Explorer, rng: random.Random) -> Iterator[Event]:
    """One use of each control on the page."""
    for tag in _TAG.findall("".join(part.html for part in page.family())):
        held = {name: html.unescape(text) for name, text in _ATTRIBUTE.findall(tag)}
        name, value, kind = held.get("name"), held.get("value", ""), held.get("type")
        if action := held.get("data-action"):
            if action != "preset" or rng.random() < 0.2:
                yield "action", action, value
        elif "data-nuisance" in held:
            yield "action", "model_switch", rng.choice("+-") + held["data-nuisance"]
        elif name and kind == "range":
            yield "slide", name, f"{rng.uniform(float(held['min']), float(held['max'])):.2g}"
        elif name and kind == "text":
            yield from (("set", name, text) for text in rng.sample(TYPED, 3))
        elif name:
            yield "set", name, rng.choice(["true", "false"]) if kind == "checkbox" else value
    for figure in _figures(page).values():
        for axis in figure.x, figure.y:
            if axis.parameter:
                yield "point", axis.parameter, str(rng.uniform(axis.low, axis.high))
    if page.experiment.view == "model":
        yield "action", "model_example", rng.choice([*EXAMPLES])
        for edit in _edits(page.experiment, rng):
            yield "action", "model_edit", json.dumps(edit)


def _edits(visit: Visit, rng: random.Random) -> Iterator[dict[str, Any]]:
    """One edit of each row of the table that is shown, and one of each other kind."""
    if visit.model.model is None:
        return
    table = TABLES[visit.table](visit.model.model)
    where = {"table": visit.table, "length": len(table)}
    editable = [i for i, column in enumerate(table.columns) if not column.fixed]
    for row in range(len(table)):
        cell = {"row": row, "column": rng.choice(editable), "text": rng.choice(TYPED)}
        yield where | cell | {"verb": rng.choice(["remove", *["change"] * 5])}
    cells = [rng.choice([*column.options] or TYPED) for column in table.columns]
    yield where | {"verb": "add", "cells": cells}
    yield where | {"verb": "paste", "rows": [], "column": 0, "text": "\t".join(cells)}
    process = rng.choice(list(visit.model.model.layout.homes))
    yield where | {"verb": "sideband", "cells": [process, "", *rng.sample(TYPED, 2)]}


def _is_blank(figure: Figure) -> bool:
    if not all(np.isfinite([x.low, x.high]).all() and x.low < x.high for x in (figure.x, figure.y)):
        return True
    drawn = [layer for layer in figure.layers if layer.shown and not isinstance(layer, Labels)]
    return not any(np.isfinite(np.asarray(layer.y, dtype=float)).any() for layer in drawn)


def _refuse(constant: str) -> NoReturn:
    raise AssertionError(f"a browser cannot read {constant} as JSON")


def _check(page: Explorer) -> None:
    """Check the page as it is now."""
    for part in page.family():
        name, text = " ".join(part.css_classes) or type(part).__name__, part.html
        assert FAULT.partition(".")[0] not in text, f"{name} failed"
        if isinstance(part, LivePlot) and part.frame:
            json.loads(part.frame, parse_constant=_refuse)
        if not isinstance(part, Control) and page.experiment.view != "model":
            # These, and the notices above the view, repeat what was typed.
            text = re.sub(r'(?s)<div role="alert">.*?</div>|<pre.*</pre>', "", text)
            words = re.sub(r"<[^>]*>", " ", text) + " ".join(re.findall(r'style="[^"]*"', text))
            assert not _NOT_A_NUMBER.search(words), f"{name} prints what is not a number"
    for name, figure in _figures(page).items():
        assert not _is_blank(figure), f"{name} is blank"


async def _finish(page: Explorer, seconds: float) -> bool:
    """Check the page as its slow work comes in, and say whether all of that has."""
    end = time.monotonic() + seconds
    _check(page)
    while page.busy and time.monotonic() < end:
        await asyncio.sleep(0.02)
        _check(page)
    return not page.busy


async def _compare(page: Explorer, patience: float) -> bool:
    """Check a finished page against a new visitor's at its address, if that finishes in time."""
    fresh = Explorer(own_address=True)
    _send(fresh, *_opening(page.address))
    finished = await _finish(fresh, patience)
    Live.of(fresh.experiment).work.cancel()
    if not finished:
        return False
    texts, figures = _texts(page), _figures(page)
    for name, text in _texts(fresh).items():
        assert texts[name] == text, f"{name} is not its address's"
    assert figures.keys() == _figures(fresh).keys(), "a plot is missing"
    for name, figure in {} if page.experiment.pins else _figures(fresh).items():
        for ours, theirs in zip(figures[name].layers, figure.layers, strict=True):
            same = np.shape(ours.y) == np.shape(theirs.y) and np.allclose(
                ours.y, theirs.y, rtol=1e-5, atol=1e-12, equal_nan=True
            )
            assert same or not theirs.shown, f"{name} is not its address's"
    return True


def _far_out(rng: random.Random) -> str:
    """An address where several numbers are extreme at once."""
    numbers = [name for name in COUNT if isinstance(Visit.param[name], param.Number)]
    chosen = {name: rng.choice(TYPED) for name in rng.sample(numbers, 5)}
    choices: list[Any] = [Visit.param[name] for name in ("view", "background", "constraint")]
    words = {choice.name: rng.choice([*choice.objects]) for choice in choices}
    return urlencode(chosen | words)


async def _wander(seed: int, steps: int, counts: Counter[str], patience: float) -> None:
    rng, page, history = random.Random(seed), Explorer(own_address=True), []
    event = _opening(_far_out(rng))
    try:
        for _ in range(steps):
            _send(page, *event)
            history.append(page.address)
            counts[f"events in {page.experiment.view}"] += 1
            finished = await _finish(page, patience if rng.random() < 0.3 else 0)
            if finished and rng.random() < 0.15:
                counts["pages compared with their address"] += await _compare(page, patience)
            back = _opening(rng.choice(history[-5:]))
            event = rng.choice([*_choices(page, rng), back, _opening(_far_out(rng))])
    except Exception as error:
        error.add_note(f"seed {seed}, after {event}, at {page.address}")
        raise


# Building Bokeh's figures would take most of the time, and only a browser can check them.
@mock.patch("limitlab_dashboard.components.bokeh_figure.blank", mock.Mock(return_value=""))
def wander(seed: int, steps: int, counts: Counter[str], patience: float = 0.5) -> None:
    """One visit. A fault is raised, with a note of the address at which it arose."""
    lost: list[BaseException] = []

    def keep(_: object, context: dict[str, Any]) -> None:
        lost.append(context.get("exception") or AssertionError(context["message"]))

    with asyncio.Runner() as runner:
        runner.get_loop().set_exception_handler(keep)  # for faults as slow results arrive
        runner.run(_wander(seed, steps, counts, patience))
    gc.collect()  # a task reports its error when it is collected
    if lost:
        lost[0].add_note(f"seed {seed}")
        raise lost[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", "The inplace keyword", module="bokeh")  # pandas 3.1
    logging.disable(logging.WARNING)
    counts, seed, end = Counter[str](), args.seed, time.monotonic() + args.seconds
    while time.monotonic() < end:
        try:
            wander(seed := seed + 1, 20, counts)
        except Exception as error:
            counts[f"FAULT: {error!r:.100}"] += 1
            traceback.print_exception(error, limit=-3)
    print(*(f"{count:9,} {kind}" for kind, count in sorted(counts.items())), sep="\n")
    return any(kind.startswith("FAULT") for kind in counts)


if __name__ == "__main__":
    sys.exit(main())
