"""The page, and its views: layouts of the components."""
