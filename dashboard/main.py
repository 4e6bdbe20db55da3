"""The entry point of ``panel serve dashboard``."""

from limitlab_dashboard.live.page import page

page().servable()
