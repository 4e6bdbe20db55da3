"""Reading files up to the stated limits, refusing them beyond, and the command's wall time."""

import contextlib
import json
import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyhf

import limitlab as ll
from benchmarks.harness import duration, median_time, report

DATA = Path(__file__).parents[1] / "tests/data"
# Channels, processes in each, nuisances, and the share of yields that each nuisance moves.
SIZES = [(3, 3, 5, 0.5), (22, 8, 58, 0.2), (200, 5, 500, 0.05), (500, 4, 1000, 0.05)]
DENSE = 500, 2, 1000, 1.0
BINS = 500, 1000, 2000, 4000
# Run in a process of its own, whose peak memory, as Linux reports it, is then that of this one job.
FILE_TO_LIMIT = """
import pathlib, sys, time
from limitlab import asymptotic_cls, load
start = time.process_time()
asymptotic_cls(load(sys.argv[1])).expected
print(time.process_time() - start)
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def _ratios(channels: int, processes: int, nuisances: int, share: float) -> list[list[float]]:
    rng = random.Random(0)
    return [
        [round(rng.uniform(1.01, 1.3), 3) if rng.random() < share else 1 for _ in range(nuisances)]
        for _ in range(channels * processes)
    ]


def datacard(channels: int, processes: int, nuisances: int, share: float) -> str:
    """A card with random log-normal effects."""
    columns = [(i, j) for i in range(channels) for j in range(processes)]
    ratios = zip(*_ratios(channels, processes, nuisances, share), strict=True)
    rows = [
        ["observation", *[12] * channels],
        ["bin", *(f"c{i}" for i, _ in columns)],
        ["process", *(f"p{j}" for _, j in columns)],
        ["process", *(j for _, j in columns)],
        ["rate", *[2.5] * len(columns)],
        *([f"k{k}", "lnN", *("-" if r == 1 else r for r in row)] for k, row in enumerate(ratios)),
    ]
    return "\n".join(" ".join(map(str, row)) for row in rows)


def workspace(channels: int, processes: int, nuisances: int, share: float) -> str:
    """The same model as `datacard`, for pyhf."""
    ratios = iter(_ratios(channels, processes, nuisances, share))

    def sample(j: int) -> dict[str, object]:
        modifiers = [{"name": "mu", "type": "normfactor", "data": None}] * (j == 0) + [
            {"name": f"k{k}", "type": "normsys", "data": {"hi": r, "lo": round(1 / r, 3)}}
            for k, r in enumerate(next(ratios))
            if r != 1
        ]
        return {"name": f"p{j}", "data": [2.5], "modifiers": modifiers}

    names = [f"c{i}" for i in range(channels)]
    spec = {
        "version": "1.0.0",
        "channels": [{"name": c, "samples": list(map(sample, range(processes)))} for c in names],
        "observations": [{"name": c, "data": [12]} for c in names],
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
    }
    return json.dumps(spec)


def histograms(bins: int, shared: int = 200, backgrounds: int = 4) -> str:
    """A workspace of a peak on falling spectra, with a statistical nuisance in each bin.

    Every shared nuisance acts on all bins of all backgrounds: half as normsys, half as histosys.
    """
    rng, x = np.random.default_rng(0), np.linspace(0, 1, bins)
    peak = 2 * np.exp(-(((x - 0.5) / 0.1) ** 2))
    poi = {"name": "mu", "type": "normfactor", "data": None}
    samples = [{"name": "signal", "data": peak.tolist(), "modifiers": [poi]}]
    rates = [(30 + 20 * j) * np.exp(-x * (1 + j / 2)) for j in range(backgrounds)]
    for j, rate in enumerate(rates):
        modifiers = [{"name": "stat", "type": "staterror", "data": (0.05 * rate).tolist()}]
        for k, size in enumerate(rng.uniform(0.002, 0.02, shared)):
            shift = size * rate * np.cos(rng.uniform(0, 9) * x + rng.uniform(0, 2 * np.pi))
            shape = {"hi_data": (rate + shift).tolist(), "lo_data": (rate - 0.9 * shift).tolist()}
            kind, data = (
                ("histosys", shape) if k % 2 else ("normsys", {"hi": 1 + size, "lo": 1 - size})
            )
            modifiers.append({"name": f"k{k}", "type": kind, "data": data})
        samples.append({"name": f"p{j}", "data": rate.tolist(), "modifiers": modifiers})
    spec = {
        "version": "1.0.0",
        "channels": [{"name": "mass", "samples": samples}],
        "observations": [{"name": "mass", "data": rng.poisson(sum(rates)).tolist()}],
        "measurements": [{"name": "limit", "config": {"poi": "mu", "parameters": []}}],
    }
    return json.dumps(spec)


def _histograms() -> Iterator[tuple[str, ...]]:
    for bins in BINS:
        spec = histograms(bins)
        model = ll.loads(spec)
        toml = ll.dumps(model)
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "workspace.json")).write_text(spec, encoding="utf-8")
            command = [sys.executable, "-c", FILE_TO_LIMIT, file]
            seconds, kilobytes = map(float, subprocess.check_output(command).split())
        jobs = partial(ll.loads, spec), partial(ll.loads, toml), partial(ll.dumps, model)
        reading, reading_toml, saving, copying = (
            duration(median_time(job, at_least=1)) for job in (*jobs, partial(_send, model))
        )
        yield (
            f"{bins:,}, {len(model.nuisances):,}, {model.effect_count:,}",
            f"{reading} ({len(spec) / 1e6:.2g} MB)",
            f"{reading_toml} ({len(toml) / 1e6:.2g} MB)",
            saving,
            copying,
            f"{duration(seconds)}, {kilobytes * 1024 / 1e6:.0f} MB",
        )


def _send(model: ll.Model) -> None:
    """What it takes to give a model to a worker that may have it already."""
    assert pickle.loads(pickle.dumps(model)) in {model}


def _loading() -> Iterator[tuple[str, ...]]:
    for size in SIZES:
        card, spec = datacard(*size), workspace(*size)
        model = ll.loads(card)
        texts = card, ll.dumps(model), spec
        times = [median_time(partial(ll.loads, text)) for text in texts]
        cells = [
            f"{duration(t)} ({len(s) / 1e6:.2g} MB)" for t, s in zip(times, texts, strict=True)
        ]
        peer = "not run"
        if size[0] < 100:
            time = median_time(lambda spec=spec: pyhf.Workspace(json.loads(spec)).model())
            peer = f"1/{time / times[2]:.3g}"
        yield f"{size[0]}, {size[2]}, {model.effect_count:,}", *cells, peer
    card = datacard(*DENSE)
    time = median_time(partial(ll.loads, card), at_least=1)
    yield "500, 1000, 1,000,000", f"{duration(time)} ({len(card) / 1e6:.2g} MB)", "", "", ""


def _refuse(text: str) -> None:
    with contextlib.suppress(ll.InputError):
        ll.loads(text)
        raise AssertionError("the file was not refused")


def _refusals() -> Iterator[tuple[str, ...]]:
    for what, bins, nuisances, extra in [
        ("5,001 bins", 5000, 100, "[channels.extra]\nn = 1\n"),
        ("6,001 nuisances", 100, 6000, "[nuisances.extra]\neffects = []\n"),
    ]:
        toml = ll.dumps(ll.loads(datacard(bins, 2, nuisances, 0.1))) + extra
        size = bins + (bins > nuisances), 2, nuisances + (nuisances > bins), 0.1
        texts = datacard(*size), toml, workspace(*size)
        yield what, *(duration(median_time(partial(_refuse, text))) for text in texts)


def _commands() -> Iterator[tuple[str, str]]:
    limitlab, card = str(Path(sys.executable).with_name("limitlab")), "three-channel.txt"
    # Without cached bytecode, every start would compile NumPy and SciPy again.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    count = ["limit", "--n", "5", "--b", "3.2", "--sigma-b", "0.3"]
    for label, command in {
        "limitlab --help": [limitlab, "--help"],
        "python -c 'import scipy.special'": [sys.executable, "-c", "import scipy.special"],
        "python -c 'import limitlab'": [sys.executable, "-c", "import limitlab"],
        f"limitlab {' '.join(count)}": [limitlab, *count],
        f"limitlab limit {card}": [limitlab, "limit", card],
        "limitlab limit three-channel.json": [limitlab, "limit", "three-channel.json"],
        "pyhf cls three-channel.json (one μ)": [
            str(Path(sys.executable).with_name("pyhf")),
            *("cls", "three-channel.json"),
        ],
    }.items():
        run = partial(subprocess.run, command, cwd=DATA, env=env, check=True, capture_output=True)
        yield f"`{label}`", duration(median_time(run))


def main() -> None:
    formats = "Datacard", "TOML", "Workspace"
    header = "Channels, nuisances, effects", *formats, "Share of pyhf's time"
    report("Reading a model", header, _loading())
    jobs = "Workspace", "TOML", "Saving", "Pickle, hash, compare", "File to limit, peak memory"
    report("Histograms", ("Bins, nuisances, effects", *jobs), _histograms())
    report("Refusing a file past the limits", ("Excess", *formats), _refusals())
    report("Commands, start to finish", ("Command", "Wall time"), _commands())


if __name__ == "__main__":
    main()
