"""The shape that most views share: a summary, above rows of three cards."""

from typing import Any

from limitlab_dashboard.components.component import Component
from limitlab_dashboard.components.layout import Layout
from limitlab_dashboard.components.live_plot import live_plot
from limitlab_dashboard.views.visit import Visit


def plots(visit: Visit, *names: str, zoom: float = 1.0) -> list[Component]:
    """Live plots whose size is left to the layout."""
    return [live_plot(name, visit, width=None, height=None, zoom=zoom) for name in names]


def row(heading: str, cards: list[Component], aside: Component | None = None) -> dict[str, Any]:
    """Cards under a heading in rich text, with a few numbers or buttons at its side."""
    return {"heading": heading, "cards": cards, "aside": aside}


def rows(
    name: str,
    summary: tuple[Component, Component],
    *under: dict[str, Any],
    foot: Component | None = None,
) -> Layout:
    """The view of this name."""
    return Layout("rows.html", f"view view-{name}", summary=summary, rows=under, foot=foot)


def card(title: str, *parts: Component) -> Layout:
    """A card of words among the plots."""
    return Layout("card.html", "card prose-card", title=title, parts=parts)
