"""Limits, significances and sensitivity for counting experiments."""

from limitlab import sensitivity
from limitlab.errors import InputError, LimitLabError, NoAnswerError
from limitlab.formats.files import dumps, load, loads, save
from limitlab.methods.asymptotic import asymptotic_cls
from limitlab.methods.bayesian import bayesian
from limitlab.methods.coverage import coverage
from limitlab.methods.feldman_cousins import feldman_cousins
from limitlab.methods.frequentist import frequentist_cls
from limitlab.methods.hybrid import hybrid_cls
from limitlab.methods.profile import profile
from limitlab.methods.sampling import sampling
from limitlab.methods.significance import significance
from limitlab.model.build import channel, correlations, nuisance
from limitlab.model.constraints import ControlRegion, Free, Gamma, Normal, Uniform
from limitlab.model.counting import counting
from limitlab.model.model import Channel, Effect, Model, Nuisance, Process
from limitlab.model.responses import Exponential, Linear, Polynomial, Power, Shift

__all__ = [
    "Channel",
    "ControlRegion",
    "Effect",
    "Exponential",
    "Free",
    "Gamma",
    "InputError",
    "LimitLabError",
    "Linear",
    "Model",
    "NoAnswerError",
    "Normal",
    "Nuisance",
    "Polynomial",
    "Power",
    "Process",
    "Shift",
    "Uniform",
    "asymptotic_cls",
    "bayesian",
    "channel",
    "correlations",
    "counting",
    "coverage",
    "dumps",
    "feldman_cousins",
    "frequentist_cls",
    "hybrid_cls",
    "load",
    "loads",
    "nuisance",
    "profile",
    "sampling",
    "save",
    "sensitivity",
    "significance",
]
