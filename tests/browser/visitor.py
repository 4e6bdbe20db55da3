"""Uses the page as a person does, and reads back what it shows."""

from urllib.parse import parse_qsl, urlsplit

import numpy as np

from benchmarks.browser import settle

_FIGURE = """(host) => {
  const view = [...Bokeh.index].find((view) => view.el.parentNode == host)
  const {x_range, y_range, renderers} = view.model
  const plain = (column) => column[0]?.length && column[0].shape ? [...column[0]] : [...column]
  return {
    x: [x_range.start, x_range.end],
    y: [y_range.start, y_range.end],
    frame: {...view.frame.bbox.box},
    layers: renderers.map(({visible, data_source: {data}}) => visible &&
      Object.fromEntries(Object.entries(data).map(([name, column]) => [name, plain(column)]))),
  }
}"""


class Visitor:
    """Each method that acts returns once the page has settled."""

    def __init__(self, page, address, *, settle=True):
        self.page, self.faults = page, []
        host = urlsplit(address).netloc

        def check_host(request):
            if urlsplit(request.url).netloc not in ("", host):
                self.faults.append(f"request to {request.url}")

        page.on("request", check_host)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda m: m.type in ("error", "warning") and self.faults.append(m.text))
        page.goto(address)
        if settle:
            self.settle()

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def settle(self):
        settle(self.page)

    def box(self, name):
        return self.page.locator(f".control-{name} [type=text]")

    def slider(self, name):
        return self.page.locator(f".control-{name} [type=range]")

    def type(self, name, text):
        self.box(name).fill(text)
        self.box(name).press("Enter")
        self.settle()

    def drag(self, name, share, steps=8):
        """Drag a slider with the mouse, from the middle of its track to a share of it."""
        track = self.slider(name)
        track.hover()
        box = track.bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + 8, steps=steps)
        self.page.mouse.up()
        self.settle()

    def choose(self, name, option):
        self.click(f"[name={name}][value='{option}']")

    def click(self, selector, **options):
        self.page.locator(selector).click(**options)
        self.settle()

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def readout(self, name):
        return float(self.text(f"[data-readout={name}]").replace("−", "-").replace(",", ""))

    def query(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query))

    def figure(self, plot):
        """The ranges, frame and columns that Bokeh holds. A hidden layer is None."""
        found = self.page.locator(f"[data-canvas={plot}] > [data-drawn]").evaluate(_FIGURE)
        found["layers"] = [
            {name: np.array(column) for name, column in layer.items()} if layer else None
            for layer in found["layers"]
        ]
        return found

    def spot(self, plot, x, y):
        """The position on a plot's canvas of a point in the units of its ticks."""
        figure = self.figure(plot)
        frame = figure["frame"]
        return {
            "x": frame["x"] + frame["width"] * np.interp(x, figure["x"], [0, 1]),
            "y": frame["y"] + frame["height"] * np.interp(y, figure["y"], [1, 0]),
        }
