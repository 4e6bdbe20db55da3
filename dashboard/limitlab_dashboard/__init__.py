"""The dashboard and the command line. The statistics are in :mod:`limitlab`."""
