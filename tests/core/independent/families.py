"""Seeded pyhf workspaces, shaped like published likelihoods and like models that mislead fitters.

`workspace(seed)` is a plain dict; `ll.loads(json.dumps(...))` reads it.
"""

import copy
from dataclasses import dataclass

import numpy as np

from tests.core.independent.likelihood import Likelihood


@dataclass(frozen=True)
class Family:
    """Pairs are ranges. `counts` is the background in a signal region's first bin."""

    name: str
    counts: tuple[float, float]
    regions: tuple[int, int] = (1, 2)
    bins: tuple[int, int] = (1, 3)
    backgrounds: tuple[int, int] = (1, 3)
    systematics: tuple[int, int] = (2, 8)
    control: float = 0.5  # the chance that a background has a control region
    large: tuple[int, int] = (0, 1)  # how many systematics are large and same-sided
    pull: float = 1.0  # the spread of the true nuisances, in units of their constraints
    miss: float = 0.0  # the spread of the data beyond the model, in standard deviations
    rare: bool = False  # whether a background rests on so few simulated events that it jumps


SPARSE = Family("sparse", (0.05, 8), control=0.3)
REGIONS = Family("regions", (3, 300), regions=(1, 3), systematics=(5, 20), control=0.9)
SHAPES = Family("shapes", (30, 1e4), bins=(3, 6), systematics=(3, 12), large=(0, 2))
SAME_SIDED = Family("same-sided", (10, 1e4), systematics=(1, 6), large=(1, 3), pull=1.3)
PRECISE = Family("precise", (1e4, 1e6), systematics=(1, 8), large=(0, 2))
MISFIT = Family("misfit", (10, 1e5), bins=(2, 3), systematics=(2, 6), large=(0, 2), pull=2, miss=6)
RARE = Family("rare", (1, 60), regions=(1, 3), systematics=(4, 15), control=0.7, rare=True)
PUBLISHED = Family(
    "published",
    (2, 100),
    regions=(2, 4),
    backgrounds=(3, 5),
    systematics=(40, 250),
    control=0.6,
    large=(0, 4),
)
# Seeds go round this list. The large models are few, because their references are slow.
CYCLE = [SPARSE, REGIONS, SHAPES, SAME_SIDED, PRECISE, MISFIT] * 3
CYCLE += [RARE, RARE, SHAPES, SAME_SIDED, PRECISE, MISFIT, PUBLISHED]


def family(seed):
    return CYCLE[seed % len(CYCLE)]


def _between(rng, ends):
    return int(rng.integers(ends[0], ends[1] + 1))


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _rounded(values):
    return [float(f"{value:.7g}") for value in values]


def _modifier(name, kind, data=None):
    return {"name": name, "type": kind, "data": data}


def _sample(name, yields, *modifiers):
    return {"name": name, "data": _rounded(yields), "modifiers": list(modifiers)}


def _channels(rng, kind):
    """Signal regions with falling backgrounds, and control regions rich in one background each."""
    names = [f"background{i}" for i in range(_between(rng, kind.backgrounds))]
    level = _log_uniform(rng, *kind.counts)
    channels = []
    for i in range(_between(rng, kind.regions)):
        bins = _between(rng, kind.bins)
        total = level * rng.uniform(0.3, 1) * rng.uniform(0.3, 0.9) ** np.arange(bins)
        shares = rng.dirichlet(np.ones(len(names))) * _log_uniform(
            rng, 0.6, 1.6, (bins, len(names))
        )
        samples = [_sample(name, total * shares[:, j]) for j, name in enumerate(names)]
        signal = (2 + np.sqrt(total) + 0.03 * total) * _log_uniform(rng, 0.1, 3, bins)
        samples.append(_sample("signal", signal, _modifier("mu", "normfactor")))
        channels.append({"name": f"SR{i}", "samples": samples})

    measured = [name for name in names if rng.random() < kind.control]
    for name in measured:
        total = min(max(level, 5) * _log_uniform(rng, 2, 50), 1e6)
        shares = [1 if other == name else rng.uniform(0.01, 0.2) for other in names]
        samples = [_sample(n, [total * share]) for n, share in zip(names, shares, strict=True)]
        if rng.random() < 0.3:
            leak = np.sqrt(total) * rng.uniform(0.01, 0.2)
            samples.append(_sample("signal", [leak], _modifier("mu", "normfactor")))
        channels.append({"name": f"CR_{name}", "samples": samples})
    free = [name for name in measured if rng.random() < 0.8]
    for channel in channels:
        for sample in channel["samples"]:
            if sample["name"] in free:
                sample["modifiers"].append(_modifier(f"k_{sample['name']}", "normfactor"))
            elif sample["name"] != "background2":  # one is taken from data
                sample["modifiers"].append(_modifier("lumi", "lumi"))
    return channels, free


def _add_statistics(rng, channel):
    """Per-bin uncertainties: one factor for all backgrounds, one for each, or none."""
    style = rng.choice(["staterror", "shapesys", "none"], p=[0.5, 0.25, 0.25])
    weight = _log_uniform(rng, 0.02, 2)  # of a simulated event
    for sample in channel["samples"]:
        yields = np.array(sample["data"])
        errors = np.minimum(np.sqrt(weight * yields), 0.7 * yields)
        if sample["name"] == "signal":
            if style == "shapesys":
                errors = np.minimum(errors, 0.1 * yields)
            else:
                continue
        if style != "none":
            owner = channel["name"] + ("" if style == "staterror" else f"_{sample['name']}")
            sample["modifiers"].append(_modifier(f"stat_{owner}", str(style), _rounded(errors)))


def _add_systematic(rng, channels, name, large):
    """One nuisance, with effects from nearly null to tens of percent on some of the samples."""
    size = rng.uniform(0.05, 0.5) if large else min(0.02 * np.exp(1.5 * rng.normal()), 0.4)
    same_sided = 0.8 if large else rng.choice([0, 0.25, 0.6])
    kinds = [["normsys"], ["histosys"], ["normsys", "histosys"]][rng.integers(3)]
    reach = rng.uniform(0.3, 1)
    samples = [sample for channel in channels for sample in channel["samples"]]
    for sample in [s for s in samples if rng.random() < reach] or samples[:1]:
        for kind in kinds:
            bins = len(sample["data"]) if kind == "histosys" else 1
            up = size * rng.normal(0.3, 0.8, bins)
            if rng.random() < same_sided:
                down = up * _log_uniform(rng, 0.3, 2, bins)
            else:
                down = -up * (1 if rng.random() < 0.3 else _log_uniform(rng, 0.5, 2, bins))
            # A signal that shifts could cancel would have no Bayesian limit.
            most = 0.9 if sample["name"] != "signal" else 0.04 if kind == "histosys" else 0.2
            up, down = np.clip([up, down], -min(most, 0.7), most) + 1
            if kind == "normsys":
                data = dict(zip(("hi", "lo"), _rounded([up[0], down[0]]), strict=True))
            else:
                yields = sample["data"]
                data = {"hi_data": _rounded(up * yields), "lo_data": _rounded(down * yields)}
            sample["modifiers"].append(_modifier(name, kind, data))


def _add_rare_background(rng, channel, systematics):
    """A few hundredths of an event, which some systematics multiply or shift beyond all reason."""
    yields = _log_uniform(rng, 0.01, 0.2, len(channel["samples"][0]["data"]))
    modifiers = []
    for i in rng.choice(systematics, 3, replace=False):
        if rng.random() < 0.5:
            up, down = _rounded([_log_uniform(rng, 2, 40), rng.choice([0.01, 0.5, 1])])
            modifiers.append(_modifier(f"systematic{i}", "normsys", {"hi": up, "lo": down}))
        else:
            up, down = yields * rng.choice([0, 1, 2, 3], (2, len(yields)))
            data = {"hi_data": _rounded(up), "lo_data": _rounded(down)}
            modifiers.append(_modifier(f"systematic{i}", "histosys", data))
    channel["samples"].append(_sample("rare", yields, *modifiers))


def _draw_counts(rng, kind, likelihood):
    """Counts at pulled nuisances. Two models in five have a signal."""
    own = likelihood.precision + likelihood.tau
    width = np.where(own > 0, kind.pull / np.sqrt(np.maximum(own, 1e-9)), 0.2)
    x = likelihood.data.centres + width * rng.normal(size=len(own))
    x = np.clip(x, np.where(likelihood.low > 0, 0.1, -np.inf), None)
    x[0] = rng.uniform(0.3, 3) if rng.random() < 0.4 else 0
    means = np.maximum(likelihood.means(x)[0][0], 0)
    means += kind.miss * np.sqrt(means + (0.01 * means) ** 2) * rng.normal(size=len(means))
    return rng.poisson(np.maximum(means, 0)).tolist()


def workspace(seed):
    """The workspace of that seed, from the family `family(seed)`."""
    rng, kind = np.random.default_rng(seed), family(seed)
    channels, free = _channels(rng, kind)
    for channel in channels:
        _add_statistics(rng, channel)
    large = _between(rng, kind.large)
    systematics = max(large, round(_log_uniform(rng, *kind.systematics)))
    for i in range(systematics):
        _add_systematic(rng, channels, f"systematic{i}", large=i < large)

    settings = [{"name": f"k_{name}", "bounds": [[0, 5]]} for name in free if rng.random() < 0.4]
    if any(m["type"] == "lumi" for c in channels for s in c["samples"] for m in s["modifiers"]):
        lumi = {"auxdata": [1], "sigmas": [0.017], "bounds": [[0.915, 1.085]], "inits": [1]}
        settings.append({"name": "lumi", **lumi})
    observations = [{"name": c["name"], "data": c["samples"][0]["data"]} for c in channels]
    made = {
        "version": "1.0.0",
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": kind.name, "config": {"poi": "mu", "parameters": settings}}],
    }
    counts = iter(_draw_counts(rng, kind, Likelihood(made)))
    for observation in observations:
        observation["data"] = [next(counts) for _ in observation["data"]]
    for channel in channels:
        if kind.rare and channel["name"].startswith("SR"):
            _add_rare_background(rng, channel, systematics)
    return made


def reordered(original, seed=0):
    """The same likelihood, with its channels, samples and modifiers shuffled."""
    rng, made = np.random.default_rng(seed), copy.deepcopy(original)
    rng.shuffle(made["channels"])
    for channel in made["channels"]:
        rng.shuffle(channel["samples"])
        for sample in channel["samples"]:
            rng.shuffle(sample["modifiers"])
    return made
