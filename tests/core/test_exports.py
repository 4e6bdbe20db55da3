"""The public names, which are imported when first used."""

import inspect
import subprocess
import sys

import pytest

import limitlab as ll
from limitlab.methods.hybrid import hybrid_cls
from limitlab.methods.result import Result


def test_every_public_name_is_listed_and_can_be_imported():
    names = {}
    exec("from limitlab import *", names)
    assert {"Model", "load", "sensitivity"} <= names.keys() - {"__builtins__"} <= set(dir(ll))
    assert names["hybrid_cls"] is ll.hybrid_cls is hybrid_cls
    with pytest.raises(AttributeError, match="hybrid_limit"):
        _ = ll.hybrid_limit


def test_the_type_of_every_result_is_public():
    functions = [x for name in ll.__all__ if inspect.isfunction(x := getattr(ll, name))]
    returned = [f.__annotations__["return"] for f in functions]
    results = [kind for kind in returned if inspect.isclass(kind) and issubclass(kind, Result)]
    assert {ll.HybridCLs, ll.Sampling} <= set(results)
    assert all(getattr(ll, kind.__name__) is kind for kind in results)


def test_numpy_loads_only_when_a_name_needs_it():
    script = """
import sys, limitlab as ll
print(ll.InputError.__name__, "numpy" in sys.modules)
print(ll.sensitivity.Plan.__name__, "numpy" in sys.modules)
"""
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert out.split() == ["InputError", "False", "Plan", "True"]
