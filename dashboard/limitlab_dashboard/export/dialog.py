"""The Export dialog, and the files that its buttons ask for."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from limitlab import InputError, LimitLabError
from limitlab_dashboard.assets import render
from limitlab_dashboard.download import attachment
from limitlab_dashboard.export import press
from limitlab_dashboard.export.script import script
from limitlab_dashboard.export.table import as_csv
from limitlab_dashboard.export.words import caption
from limitlab_dashboard.lecture.ghosts import with_ghosts
from limitlab_dashboard.plots.figure import Plot
from limitlab_dashboard.results.lab import Pending
from limitlab_dashboard.text import sentence
from limitlab_dashboard.views import PLOTS

if TYPE_CHECKING:
    from limitlab_dashboard.live.session import Session

KINDS = ("svg", "pdf", "png", "csv")
_log = logging.getLogger(__name__)


def _offer(session: "Session") -> Iterator[None]:
    """Show the dialog, and keep it true while the page behind it is refined."""
    shown = None
    while True:
        page = session.page
        names = [x.removeprefix("plot:") for x in page.html if x.startswith("plot:")]
        plots = [(PLOTS[name], name in page.figures) for name in names]
        html = render(
            "export.html", plots=plots, kinds=KINDS, script=script(session.lab, page.html)
        )
        if html != shown:
            session.tell("export", shown := html)
        if not session.lab.refining:
            return
        yield


def _deliver(session: "Session", plot: Plot, kind: str) -> Iterator[None]:
    """Wait for the plot's last refinement, and then for its file."""
    lab, name = session.lab, f"{plot.name}.{kind}"
    try:
        while True:
            with suppress(Pending):
                figure = with_ghosts(lab, plot, lab.get(plot.draw))
                if lab.progress(plot.draw) == 1 and not any(x.refining for x in lab["pins"]):
                    break
            yield
        if kind == "csv":
            content = as_csv(figure)
        else:
            file = press.order(figure, caption(plot, figure, lab), kind)
            while not file.done():
                yield
            content = file.result()
    except LimitLabError as error:
        report = sentence(str(error))
    except Exception:
        _log.exception("%s failed for %s", name, lab.values)
        report = f"{name} failed because of a fault in Limit Lab. The server's log has more."
    else:
        while session.has_told("download"):  # a frame carries one file
            yield
        session.tell("download", attachment(name, content))
        report = f"Saved {name}"
    session.tell("exported", report)


def offer(session: "Session", _: str) -> None:
    """Fill the dialog with what the page shows."""
    session.follow("export", _offer(session))


def save(session: "Session", name: str) -> None:
    """Send the file called `name`: a plot's name, and one of the `KINDS` after a full stop."""
    stem, _, kind = name.partition(".")
    if stem not in PLOTS or kind not in KINDS:
        raise InputError(f"there is no file called {name[:40]!r} to export")
    session.follow(name, _deliver(session, PLOTS[stem], kind))
