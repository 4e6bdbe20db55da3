"""The entry point of ``panel serve dashboard``."""

from limitlab_dashboard.server.page import page

page().servable()
