"""The command line."""

from limitlab.cli.command import main

__all__ = ["main"]
