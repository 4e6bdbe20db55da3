"""How large a plot's lines, markers and ticks are drawn."""

from limitlab_dashboard.results.lab import Lab


def plot_zoom(lab: Lab) -> float:
    """1 among many plots on a laptop, and more where there is room or a projector."""
    if lab["enlarged"] != "none":
        return 1.8
    if lab["presenter"]:
        return 1.4
    return 1.2 if lab["view"] == "lessons" else 1.0
