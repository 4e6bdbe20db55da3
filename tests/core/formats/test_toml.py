"""Our own format: the frozen file, the round trip, and mistakes that people make."""

import pickle
import random
from pathlib import Path

import pytest

import limitlab as ll

ROOT = Path(__file__).parents[3]
EXAMPLES = sorted((ROOT / "assets/models").glob("*.toml"))
BASE = """\
version = 1

[channels.SR]
n = 3
signals = { higgs = 2 }
backgrounds = { top = 1.5 }

[nuisances.lumi]
exponential = { top = 1.1 }
"""


def test_version_1_keeps_its_meaning():
    effect, process = ll.Effect, ll.Process
    control = [process("top", 38), process("higgs", 0.1, signal=True), process("fakes", 1)]
    scale = [
        effect("top", ll.Polynomial(1.25, 0.85), "SR"),
        effect("top", ll.Polynomial(1.1), "top"),
        effect("fakes", ll.Shift(0.2, -0.1)),
        effect("higgs", ll.Shift(0.05)),
    ]
    efficiency = {"higgs": ll.Linear(1.1), "Z′": ll.Linear(1.15, 0.8)}
    theory = {("top", "top"): 1.3, "higgs": ll.Linear(1.04, 0.95), ("SR", "top"): 1.2}
    assert ll.load(ROOT / "tests/data/version-1.toml") == ll.Model(
        [
            ll.channel("SR", 7, {"higgs": 3, "Z′": 0.5}, {"top": 2.4, "fakes": 0.25}),
            ll.Channel("top", 40.5, control),
        ],
        [
            ll.nuisance("lumi", {"higgs": 1.05, "top": (0.9, 1.2)}),
            ll.Nuisance("échelle", scale),
            ll.nuisance("efficiency", efficiency, ll.Normal(0.1, 1.2, 0.8, -3, 4)),
            ll.nuisance("simulation", [("SR", "top")], ll.Gamma(0.2, 0.1, 5)),
            ll.nuisance("sideband", ["fakes"], ll.ControlRegion(5, 2, 0.01)),
            ll.nuisance("theory", theory, ll.Uniform(-2, 1, 0)),
            ll.nuisance("scale", {"top": ll.Power(-0.5)}, ll.Free(1.5)),
            ll.Nuisance("unused", []),
        ],
        [("lumi", "échelle", 0.4), ("unused", "lumi", -0.25)],
    )


def test_writes_what_a_person_would():
    assert ll.dumps(ll.loads(BASE)) == BASE


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_examples_load_and_describe_themselves(path):
    first, second = path.read_text(encoding="utf-8").splitlines()[:2]
    assert (first[:2], second) == ("# ", "version = 1")
    model = ll.load(path)
    assert ll.loads(ll.dumps(model)) == model == pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("constraint", ["lognormal", "gamma", "normal"])
@pytest.mark.parametrize("background", [{"b": 0}, {"b": 1e9 / 3}, {"m": 0}, {"m": 5, "tau": 0.7}])
def test_counting_models_round_trip(constraint, background):
    model = ll.counting(5, 1e-20, sigma_s=0.2, sigma_b=0.3, constraint=constraint, **background)
    assert ll.loads(ll.dumps(model)) == model


NAMES = [
    *("top", "Top", "rate", "process", "n", "effects", "power", "1", "1.5", "a.b", "WW/WZ", " x "),
    *("t#bar{t}", 'say "hi"', "it's", "back\\slash", "two\nrate 1", "\r", "\x00\x1b\x7f", "é😀"),
    *("a\u2028b", "\ufeff", "[x]", "a." * 40, "x" * 120),
]


def random_model(rng):
    def names(most):
        return [name for name in rng.sample(NAMES, rng.randint(1, most)) if name.strip()] or ["a"]

    def size():
        return rng.choice([1, 2.5, rng.random() + 0.1, 1e-7, 123456789.0])

    def response():
        kind = rng.choice([ll.Exponential, ll.Polynomial, ll.Linear, ll.Shift, ll.Power])
        return kind(rng.uniform(-2, 2)) if kind is ll.Power else kind(size(), rng.choice([None, 1]))

    pool = names(6)
    channels = [
        ll.Channel(
            name,
            rng.choice([0, size()]) if members else 0,
            [
                ll.Process(process, size(), signal=i == j == 0 or rng.random() < 0.3)
                for j, process in enumerate(members)
            ],
        )
        for i, name in enumerate(dict.fromkeys([*names(3), *pool[:1]]))
        for members in [rng.sample(pool, rng.randint(i == 0, len(pool)))]
    ]
    constraints = [
        *[ll.Normal()] * 5,
        ll.Normal(size(), size(), size(), -size()),
        ll.Gamma(0.3, low=-float("inf")),
        ll.ControlRegion(0, size(), high=size()),
        ll.Uniform(),
        ll.Uniform(0, 3, 0),
        ll.Free(),
        ll.Free(0),
    ]
    nuisances = []
    for name in names(6):
        effects = []
        for process in pool:
            homes = [c.name for c in channels if process in [p.name for p in c.processes]]
            for where in rng.choice([[], [None], homes]) if homes else []:
                effects.append(ll.Effect(process, response(), where))
        rng.shuffle(effects)
        nuisances.append(ll.Nuisance(name, effects, rng.choice(constraints)))
    normal = [k.name for k in nuisances if k.constraint == ll.Normal()]
    pairs = [(a, b, rng.uniform(-0.4, 0.4)) for a, b in zip(normal[1:], normal, strict=False)]
    return ll.Model(channels, nuisances, pairs)


def test_any_model_round_trips():
    rng = random.Random(0)
    for _ in range(400):
        model = random_model(rng)
        assert ll.loads(ll.dumps(model).encode()) == model


def test_keys_may_be_in_any_case():
    text = BASE.replace("n = 3", "N = 3").replace("expon", "Expon").replace("[chan", "[Chan")
    assert ll.loads(text.replace("version", "VERSION")) == ll.loads(BASE)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("version = 1", "", 1, "version = 1"),
        ("version = 1", "version = 4", 1, "needs a newer Limit Lab"),
        ("version = 1", "version = true", 1, "must be a number"),
        ("[nuisances.", "[nuisance.", 8, "did you mean 'nuisances'"),
        ("n = 3", "", 3, "needs the key 'n'"),
        ("n = 3", "n = -3", 4, "at least 0"),
        ("n = 3", "n = nan", 4, "finite"),
        ("n = 3", 'n = "3"', 4, "must be a number"),
        ("n = 3", "n = [[1], 2]", 4, "must be a number"),
        ("n = 3", "n =\u00a03", 4, r"not valid TOML at '\xa03'"),
        ("n = 3", "n = 3,5", 4, "not valid TOML"),
        ("n = 3", "n = 3\nN = 4", 3, "given twice"),
        ("n = 3", "n = 3\norder = ['top']", 5, "each process of the channel once"),
        ("backgrounds", "background", 6, "did you mean 'backgrounds'"),
        ("top = 1.5", "higgs = 1.5", 6, "both signal and background"),
        ("top = 1.5", "top = -1.5", 6, "at least 0"),
        ("higgs = 2", "higgs = 0", 3, "no signal"),
        ("top = 1.1", "tpo = 1.1", 9, "did you mean 'top'"),
        ("top = 1.1", "CR.top = 1.1", 9, "unknown channel 'CR'"),
        ("top = 1.1", "top = 1.1, SR.top = 1.2", 8, "acts twice"),
        ("top = 1.1", "top = [1, 2, 3]", 9, "must have 2 values"),
        ("top = 1.1", "top = 0", 9, "above 0"),
        ("exponential = { top = 1.1 }", "", 8, "acts on nothing"),
        ("exponential", "lognormal", 9, "unknown key 'lognormal'"),
        ("exponential", "m = 5\nexponential", 9, "unknown key 'm'"),
        ("exponential", "constraint = 'gamma'\npower", 8, "needs the key 'width'"),
        ("exponential", "constraint = 'gauss'\npower", 9, "unknown constraint 'gauss'"),
        ("1.1 }", "1.1 }\n[correlations]\npairs = [['lumi', 'x', 0.5]]", 10, "not a nuisance"),
        ("1.1 }", "1.1 }\n[correlations]\nnames = ['lumi']", 10, "needs the key 'matrix'"),
    ],
)
def test_mistakes_name_their_line(old, new, line, cause):
    with pytest.raises(ll.InputError, match=f"^model.toml, line {line}: ") as error:
        ll.loads(BASE.replace(old, new), name="model.toml")
    assert cause in str(error.value)


@pytest.mark.parametrize("line", ["x = " + "[" * 5000, "a." * 5000 + "a = 1"])
def test_deep_nesting_is_refused(line):
    with pytest.raises(ll.InputError, match="nested too deeply"):
        ll.loads(BASE + line)
