"""pyhf workspaces, against numbers from pyhf 0.7.6."""

import json
from pathlib import Path

import numpy as np
import pytest

import limitlab as ll
from limitlab.likelihood.likelihood import Likelihood

PATH = Path(__file__).parents[2] / "data/every-modifier.json"
TEXT = PATH.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("measurement", "names", "expected"),
    [
        (
            "nominal",
            "lumi jes k_top stat[0] stat[1] fake_shape[0] fake_shape[1] fake_stat[0]",
            [7.490295700728463, 8.382541653106447, 15.241461607748391],
        ),
        (
            "diboson",
            "jes stat[0] stat[1] theory fake_shape[0] fake_shape[1] fake_stat[0]",
            [-1.4078490793934115, -1.3879120430908358, 0.42735155986715156],
        ),
    ],
)
def test_likelihood_is_that_of_pyhf(measurement, names, expected):
    # Differences of −2·logpdf from the first point, with pyhf's parameters set by name.
    model = ll.load(PATH, measurement=measurement)
    assert [k.name for k in model.nuisances] == names.split()
    likelihood = Likelihood(model)
    theta = likelihood.mode + np.array([[0], [0.05], [-0.05], [0.08]])
    deviance = likelihood.deviance(np.array([0, 1, 2, 1]), theta)
    assert deviance[1:] - deviance[0] == pytest.approx(expected, abs=1e-10)


def test_limits_are_those_of_pyhf():
    # From toms748_scan, with SciPy's minimiser at a tolerance of 1e-12.
    result = ll.asymptotic_cls(ll.load(PATH))
    expected = [1.71400034, 0.95457797, 1.21158829, 1.61293151, 2.21059012, 3.00113995]
    assert [result.observed, *result.expected] == pytest.approx(expected, rel=1e-5)


def test_bins_signals_and_bounds():
    model = ll.load(PATH)
    assert [(c.name, c.bins) for c in model.channels] == [("SR", 2), ("CR", 2)]
    counts = dict(zip(model.bins, model.arrays.counts, strict=True))
    assert counts == {"SR[0]": 31, "SR[1]": 12, "CR[0]": 35, "CR[1]": 10}
    assert [p.signal for _, p in model.columns if p.name == "signal"] == [True, True, False, False]
    constraints = {k.name: k.constraint for k in model.nuisances}
    assert constraints["lumi"] == ll.Normal(1.02, 0.03, low=0.8, high=1.2)
    assert constraints["k_top"] == ll.Uniform(0.9, 1.1, 1)
    assert (constraints["jes"], constraints["fake_shape[0]"]) == (ll.Normal(), ll.Free())
    assert ll.loads(ll.dumps(model)) == model


def test_what_goes_unused_is_logged(caplog):
    spec = json.loads(TEXT)
    spec["observations"].append({"name": "VR", "data": [1]})
    spec["measurements"][0]["config"]["parameters"].append({"name": "alpha_jes", "fixed": True})
    assert ll.loads(json.dumps(spec)) == ll.load(PATH, measurement="nominal")
    assert [record.args for record in caplog.records] == [
        (["nominal", "diboson"],),
        (["VR"],),
        (["alpha_jes"],),
    ]


def test_choosing_a_measurement_that_is_not_there():
    with pytest.raises(ll.InputError, match="did you mean 'nominal'"):
        ll.load(PATH, measurement="Nominal")
    with pytest.raises(ll.InputError, match="only a pyhf workspace"):
        ll.load(PATH.with_name("two-widths.txt"), measurement="nominal")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"1.0.0",', '"1.0.0"', "line 3: this is not valid JSON"),
        ('"1.0.0"', '"2.0.0"', "version '2.0.0' is not supported"),
        ('"1.0.0"', "[" * 100_000, "nested too deeply"),
        ('"version"', '"patches"', "patch set"),
        ('"lo": 0.9', '"lo": 0.9, "lo": 0.8', "'lo' is given twice"),
        ('"poi": "mu"', '"poi": ""', "no parameter of interest"),
        ('"poi": "mu"', '"poi": "nu"', "there is no signal"),
        ('"poi": "mu"', '"poi": "jes"', "must be a normfactor"),
        ('"CR", "data"', '"VR", "data"', "channel 'CR': there is no observation"),
        ("[20.0, 9.0]", "[20.0]", "sample 'top': data, like the observation, must have 2"),
        ("[20.0, 9.0]", "[20.0, -9.0]", "sample 'top': a yield must be at least 0"),
        ("[20.0, 9.0]", "[20.0, NaN]", "must be finite"),
        ("[20.0, 9.0]", "[20.0, [[1], 2]]", "must be a number"),
        ("[1.5, 0.9]", "[1.5, 1e200]", "modifier 'stat': its data must be at most"),
        ('"top"', '"diboson"', "the name is used twice"),
        ('"top"', r'"\ud800"', "not valid Unicode"),
        ('"lo": 0.9', '"lo": 0', "modifier 'jes': lo must be above 0"),
        ('"lo": 0.9', '"lo": null', "lo must be a number"),
        ('"shapesys"', '"purefunc"', "unknown type 'purefunc'"),
        ('"k_top", "type"', '"jes", "type"', "it is a histosys elsewhere"),
        ('"staterror"', '"shapesys"', "cannot be a staterror"),
        ('"theory", "type": "histosys"', '"jes", "type": "histosys"', "listed twice"),
        ('"sigmas": [0.03], ', "", "must give its auxdata and sigmas"),
        ('"inits": [0.5]', '"inits": [0.5, 1]', "inits must have 1 values"),
        ('"inits": [0.5]', '"sigmas": [0.5]', "a normsys takes no sigmas"),
        ('"fixed": true', '"fixed": "no"', "true or false"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_name_their_place(old, new, cause):
    with pytest.raises(ll.InputError) as error:
        ll.loads(TEXT.replace(old, new, 1))
    assert cause in str(error.value)
