"""What an experiment can be expected to find, before it has data."""

from limitlab.sensitivity.projection import at_exposure

__all__ = ["at_exposure"]
