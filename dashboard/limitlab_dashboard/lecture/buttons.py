"""What the lecturer's buttons do."""

from typing import TYPE_CHECKING

from limitlab_dashboard.lecture.ghosts import MAX_PINS, pin
from limitlab_dashboard.lecture.presets import PRESETS
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import read_address, write_address
from limitlab_dashboard.state.table import DEFAULTS, FIELDS

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session


def choose_preset(session: "Session", name: str) -> None:
    """Load an experiment. A view that has its own gives way to Explore."""
    if session.lab["view"] in ("lessons", "model"):
        session.update(view="explore", enlarged="none")
    session.update(**PRESETS[name].values)


def _keep(session: "Session", pins: tuple[Lab, ...]) -> None:
    for dropped in set(session.lab["pins"]) - set(pins):
        dropped.settle()
    session.update(pins=pins)
    session.tell("pins", [write_address(pinned.values) for pinned in pins])


def pin_curves(session: "Session", _: str) -> None:
    """Add the present experiment to the pinned ones. The oldest makes room."""
    _keep(session, (*session.lab["pins"], pin(session.lab))[-MAX_PINS:])


def pin_address(session: "Session", query: str) -> None:
    """Pin the experiment of an address, as a page does that has had to reconnect."""
    earlier = Lab({**DEFAULTS, **read_address(query)[0]})
    _keep(session, (*session.lab["pins"], pin(earlier))[-MAX_PINS:])


def clear_pins(session: "Session", _: str) -> None:
    """Take the ghosts away."""
    _keep(session, ())


def enlarge(session: "Session", name: str) -> None:
    """Give the page to one plot, or return from it."""
    wanted = FIELDS["enlarged"].read(name)
    session.update(enlarged="none" if session.lab["enlarged"] == wanted else wanted)
