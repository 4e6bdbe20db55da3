"""A visitor without a browser, and analyses at an address."""

import asyncio
import base64
import html
import json
import re
import zlib

from limitlab_dashboard.components.layout import Text
from limitlab_dashboard.components.live import Live
from limitlab_dashboard.components.live_plot import LivePlot
from limitlab_dashboard.components.widgets import Control
from limitlab_dashboard.export.script import readouts
from limitlab_dashboard.plots.catalogue import PLOTS
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.work import Work
from limitlab_dashboard.state.address import read_address
from limitlab_dashboard.state.experiment import values_of
from limitlab_dashboard.views.explorer import Explorer
from limitlab_dashboard.views.visit import Visit

OPENING = values_of(Visit())
KNOWN = "background=estimate&sigma_b=0"
PATIENCE = 180  # seconds, after which a test that would hang fails instead


def analysis_at(query="", work=None, **values):
    """The analysis of an address, with other values on top."""
    linked, refusals = read_address(Visit, query)
    assert not refusals
    return Analysis(OPENING | linked | values, work)


def layers(plot, analysis):
    """A plot's layers by their labels."""
    return {layer.label: layer for layer in PLOTS[plot].draw(analysis).layers}


class Page(Explorer):
    """The page at an address. `kept` is what an earlier page left with the tab.

    Outside an event loop, it is whole after every event. Within one, await `settled`.
    """

    def __init__(self, query="", start=None, kept="{}"):
        super().__init__(start, own_address=True)
        self.told = []
        self.open(query, kept)

    def tell(self, name, message):
        self.told.append((name, json.loads(json.dumps(message))))

    def open(self, query, kept="{}"):
        self.send("open", "", json.dumps({"query": query, "kept": json.loads(kept), "dark": False}))

    def send(self, kind, name, text):
        """An event goes to its control if that is shown, as it does from a browser."""
        shown = self.controls.get(name) if kind in ("set", "slide") else None
        (shown or self).handle(kind, name, text)

    def set(self, **texts):
        for name, text in texts.items():
            self.send("set", name, text)

    def act(self, name, text=""):
        self.send("action", name, text)

    def upload(self, data, name="card.txt"):
        self.act("model_open", f"{name}/{base64.b64encode(zlib.compress(data)).decode()}")

    def edit(self, table, length, verb, **details):
        self.act(
            "model_edit", json.dumps({"table": table, "length": length, "verb": verb} | details)
        )

    async def settled(self):
        async with asyncio.timeout(PATIENCE):
            while self.busy:
                await asyncio.sleep(0.01)

    def told_as(self, name):
        return [message for kind, message in self.told if kind == name]

    @property
    def downloads(self):
        return {x["name"]: base64.b64decode(x["base64"]) for x in self.told_as("download")}

    @property
    def values(self):
        return values_of(self.experiment)

    @property
    def model(self):
        return self.experiment.model.model

    @property
    def analysis(self):
        """With the page's own work, so that nothing is computed again."""
        return Analysis(self.values, Live.of(self.experiment).work)

    @property
    def controls(self):
        return {x.key: x for x in self.family() if isinstance(x, Control)}

    @property
    def plots(self):
        return {x.plot.name: x for x in self.family() if isinstance(x, LivePlot)}

    @property
    def figures(self):
        return {name: x.figure for name, x in self.plots.items() if x.figure}

    @property
    def parts(self):
        """The HTML of each pane of text, by the name of the function that writes it."""
        texts = (x for x in self.family() if isinstance(x, Text))
        return {x.css_classes[0].removeprefix("part-"): x.html for x in texts}

    @property
    def whole_html(self):
        return "".join(x.html for x in self.family())

    @property
    def readouts(self):
        return readouts(self.whole_html)

    @property
    def lines(self):
        """The Python that the Export dialog offers."""
        self.act("export")
        offered = re.findall(r"(?s)<pre[^>]*>(.*)</pre>", self.export.html)
        self.act("export", "close")
        return html.unescape("".join(offered))


def printed_by(lines):
    """What the copied lines print, by name."""
    found = {}
    exec(lines, {"print": found.__setitem__})
    return found


def in_background():
    """Work that leaves every slow result pending, as at a page's first drawing."""
    return Work(background=True)
