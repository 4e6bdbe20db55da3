"""Models of any size, for tests and benchmarks."""

from typing import Any

import numpy as np

import limitlab as ll


def generated(channels: int, nuisances: int, counts: float = 10.0, seed: int = 1) -> ll.Model:
    """A combination like those of the Higgs searches, with about `counts` events a channel.

    Each channel has two signals and six backgrounds. Twelve nuisances act on a process wherever it
    occurs, and each of the others on a few processes of one channel.
    """
    rng = np.random.default_rng(seed)
    signals, backgrounds = ["s0", "s1"], [f"b{i}" for i in range(6)]
    names, made = signals + backgrounds, []
    for c in range(channels):
        b = rng.dirichlet(np.ones(6)) * counts * rng.lognormal(0, 0.6)
        s = rng.dirichlet(np.ones(2)) * np.sqrt(counts) * rng.lognormal(0, 0.6)
        rates = dict(zip(signals, s, strict=True)), dict(zip(backgrounds, b, strict=True))
        made.append(ll.channel(f"c{c}", rng.poisson(b.sum()), *rates))
    parameters = []
    for k in range(nuisances):
        hit = rng.choice(names, rng.integers(1, 4), replace=False).tolist()
        where = range(channels) if k < 12 else [k % channels]
        sizes = {(f"c{c}", p): np.exp(rng.uniform(0.01, 0.2)) for c in where for p in hit}
        if k % 10 == 9:
            sizes = {target: (up**-0.7, up) for target, up in sizes.items()}
        parameters.append(ll.nuisance(f"k{k}", sizes))
    return ll.Model(made, parameters)


def binned(bins: int, shared: int = 200, seed: int = 1) -> dict[str, Any]:
    """A pyhf workspace of ten falling spectra, in which each bin has a `staterror` of its own.

    A shared nuisance scales each sample with a chance of one half. One in five also tilts it.
    """
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, bins // 10)
    channels, observations = [], []
    for name in (f"c{c}" for c in range(10)):
        spectra = {f"b{i}": rng.uniform(20, 200) * np.exp(-rng.uniform(1, 5) * x) for i in range(3)}
        counts = rng.poisson(sum(spectra.values()))
        spectra["signal"] = 2 * np.exp(-(((x - rng.uniform(0.2, 0.8)) / 0.2) ** 2))
        samples = []
        for process, yields in spectra.items():
            modifiers = [("mu", "normfactor", None)]
            if process != "signal":
                modifiers = [(f"stat_{name}", "staterror", np.sqrt(yields / 5).round(4).tolist())]
            for k in np.flatnonzero(rng.random(shared) < 0.5):
                size = rng.normal(0, 0.02)
                modifiers.append((f"k{k}", "normsys", {"hi": 1 + size, "lo": 1 - 0.8 * size}))
                if k % 5 == 0 and process != "signal":
                    tilt = yields * rng.normal(0, 0.02) * (2 * x - 1)
                    up, down = (yields + tilt).round(4).tolist(), (yields - tilt).round(4).tolist()
                    modifiers.append((f"k{k}", "histosys", {"hi_data": up, "lo_data": down}))
            listed = [dict(zip(("name", "type", "data"), each, strict=True)) for each in modifiers]
            samples.append({"name": process, "data": yields.round(4).tolist(), "modifiers": listed})
        channels.append({"name": name, "samples": samples})
        observations.append({"name": name, "data": counts.tolist()})
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": observations,
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
    }
