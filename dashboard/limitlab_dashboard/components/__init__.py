"""Widgets, panes and layouts, for the page and for anyone's Panel app."""
