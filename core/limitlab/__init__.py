"""Limits, significances and sensitivity for counting experiments."""

import lazy_loader

# The names in __init__.pyi are imported when first used, so that the command line can print its
# help, and set NumPy's number of threads, before NumPy loads.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
