"""Functions from an analysis to HoloViews elements, for the page, the exports and notebooks."""
