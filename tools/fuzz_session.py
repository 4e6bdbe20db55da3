"""A restless visitor, without a browser: ``uv run python -m tools.fuzz_session [--seconds 180]``.

It uses the controls that each frame shows, often before slow work is done. No frame may log a
fault, print a NaN or hold an empty plot, and a finished page must be what its address opens.
"""

import argparse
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
from unittest import mock
from urllib.parse import urlencode

import numpy as np

from limitlab_dashboard.live.session import Session
from limitlab_dashboard.plots.figure import Figure
from limitlab_dashboard.plots.layers import Labels
from limitlab_dashboard.state.address import write_address
from limitlab_dashboard.state.document import EXAMPLES
from limitlab_dashboard.state.fields import Number
from limitlab_dashboard.state.table import FIELDS
from limitlab_dashboard.views.view import EXPERIMENT

TYPED = ["0", "0", "1", "0.5", "2.5", "50", "100", "1e-30", "1e-12", "1e-6", "1e4", "1e6", "1e9"]
TYPED += ["1e12", "1e13", "99.99999", "-1", "1e-320", "nan", "", "3,2", "<b>"]
_TAG = re.compile(r"<(?:input|button)\b([^>]*)>")
_ATTRIBUTE = re.compile(r'([\w-]+)="([^"]*)"')
_NOT_A_NUMBER = re.compile(r"\b(nan|inf|None)\b")
_UNLINKED = ("part:model_source", "part:model_table")  # these show what an address does not hold

Event = tuple[str, str, str]


def _choices(session: Session, rng: random.Random) -> Iterator[Event]:
    """One use of each control on the page."""
    for tag in _TAG.findall("".join(session.page.html.values())):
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
    for figure in session.page.figures.values():
        for axis in figure.x, figure.y:
            if axis.field and isinstance(FIELDS[axis.field], Number):
                yield "point", axis.field, str(rng.uniform(axis.low, axis.high))
    if session.lab["view"] == "model":
        yield "action", "model_example", rng.choice([*EXAMPLES])
        table = session.page.html.get("part:model_table", "")
        for row, cells in re.findall(r'(?s)data-row="(\d+)">(.*?)</tr>', table):
            name, length = re.findall(r'data-table="(\w+)" data-length="(\d+)"', table)[0]
            column = rng.choice(
                [None, *map(int, re.findall(r'column="(\d)"[^>]*>\s*<', cells) * 3)]
            )
            edit = [name, int(length), int(row), column, [rng.choice(TYPED)]]
            yield "action", "model_edit", json.dumps(edit)


def _is_blank(figure: Figure) -> bool:
    if not all(np.isfinite([x.low, x.high]).all() and x.low < x.high for x in (figure.x, figure.y)):
        return True
    drawn = [layer for layer in figure.layers if layer.shown and not isinstance(layer, Labels)]
    return not any(np.isfinite(np.asarray(layer.y, dtype=float)).any() for layer in drawn)


def _frame(session: Session) -> bool:
    """Check one frame, and say whether slow work is left."""
    frame, _ = session.frame()
    json.dumps(frame, allow_nan=False)
    for name, text in frame["regions"].items():
        assert "fault in Limit Lab" not in text, f"{name} failed"
        if not name.startswith(("control:", "notices:", *_UNLINKED)):  # these repeat what was typed
            words = re.sub(r"<[^>]*>", " ", text) + " ".join(re.findall(r'style="[^"]*"', text))
            assert session.lab["view"] == "model" or not _NOT_A_NUMBER.search(words), (
                f"{name} prints what is not a number"
            )
    for name, figure in session.page.figures.items():
        assert not _is_blank(figure), f"{name} is blank"
    return bool(frame["busy"])


def _finish(session: Session, seconds: float) -> bool:
    end = time.monotonic() + seconds
    while (busy := _frame(session)) and time.monotonic() < end:
        time.sleep(0.02)
    return not busy


def _compare(session: Session, patience: float) -> bool:
    """Check a finished page against a new visitor's at its address, if that finishes in time."""
    fresh = Session()
    fresh.handle([("open", "address", write_address(session.lab.values))])
    finished = _finish(fresh, patience)
    fresh.close()
    if not finished:
        return False
    for name, text in fresh.page.html.items():
        if name.startswith("part:") and name not in _UNLINKED:
            assert session.page.html[name] == text, f"{name} is not its address's"
    assert session.page.figures.keys() == fresh.page.figures.keys(), "a plot is missing"
    for name, figure in {} if session.lab["pins"] else fresh.page.figures.items():
        for ours, theirs in zip(session.page.figures[name].layers, figure.layers, strict=True):
            same = np.shape(ours.y) == np.shape(theirs.y) and np.allclose(
                ours.y, theirs.y, rtol=1e-5, atol=1e-12, equal_nan=True
            )
            assert same or not theirs.shown, f"{name} is not its address's"
    return True


def _far_out(rng: random.Random) -> str:
    """An address where several numbers are extreme at once."""
    numbers = [name for name in EXPERIMENT if isinstance(FIELDS[name], Number)]
    chosen = {name: rng.choice(TYPED) for name in rng.sample(numbers, 5)}
    words = {x: rng.choice([*FIELDS[x].options]) for x in ("view", "background", "constraint")}
    return urlencode(chosen | words)


# Building Bokeh's figures would take most of the time, and only a browser can check them.
@mock.patch("limitlab_dashboard.live.canvas.blank_figure", lambda x: (str(hash(x)), ""))
def wander(seed: int, steps: int, counts: Counter[str], patience: float = 0.5) -> None:
    """One visit. A fault is raised, with a note of the address at which it arose."""
    rng, session, history = random.Random(seed), Session(), []
    event: Event = "open", "address", _far_out(rng)
    try:
        for _ in range(steps):
            session.handle([event])
            history.append(write_address(session.lab.values))
            counts[f"events in {session.lab['view']}"] += 1
            if _finish(session, patience if rng.random() < 0.3 else 0) and rng.random() < 0.15:
                counts["pages compared with their address"] += _compare(session, patience)
            back: Event = "open", "address", rng.choice(history[-5:])
            event = rng.choice([*_choices(session, rng), back, ("open", "address", _far_out(rng))])
    except Exception as error:
        error.add_note(f"seed {seed}, after {event}, at {write_address(session.lab.values)}")
        raise
    finally:
        session.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("error")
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
