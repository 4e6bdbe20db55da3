"""The public names, which are imported when first used."""

import subprocess
import sys

import pytest

import limitlab as ll
from limitlab.methods.hybrid import hybrid_cls


def test_every_public_name_is_listed_and_can_be_imported():
    names = {}
    exec("from limitlab import *", names)
    assert {"Model", "load", "sensitivity"} <= names.keys() - {"__builtins__"} <= set(dir(ll))
    assert names["hybrid_cls"] is ll.hybrid_cls is hybrid_cls
    with pytest.raises(AttributeError, match="hybrid_limit"):
        _ = ll.hybrid_limit


def test_numpy_loads_only_when_a_name_needs_it():
    script = """
import sys, limitlab as ll
print(ll.InputError.__name__, "numpy" in sys.modules)
print(ll.sensitivity.Plan.__name__, "numpy" in sys.modules)
"""
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert out.split() == ["InputError", "False", "Plan", "True"]
