"""What is computed for a visitor. None of this imports Panel, Bokeh or HoloViews."""
