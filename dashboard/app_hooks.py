"""Bokeh's hooks for ``panel serve dashboard``."""

from limitlab_dashboard.server.page import process_request

__all__ = ["process_request"]
