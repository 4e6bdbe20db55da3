"""Reference limits for many workspaces, kept as JSON lines, and Limit Lab's limits beside them.

A *case* is a seed of `families.workspace`, or the path of a workspace.
"""

import contextlib
import json
import time
from pathlib import Path

import numpy as np

import limitlab as ll
from tests.core.independent import families
from tests.core.independent.fit import asymptotic_limits
from tests.core.independent.likelihood import Likelihood
from tests.core.independent.sampler import ISLANDS, bayesian_limit

TOLERANCE = 1e-4  # relative, on asymptotic limits; the references are good to about 10⁻⁵
PULL = 4  # combined errors by which Bayesian limits may differ; ours have 15 degrees of freedom
SETTLING_EFFORT = 3


def workspace_of(case):
    return families.workspace(case) if isinstance(case, int) else json.loads(Path(case).read_text())


def read(path):
    """The references by case. A later line replaces an earlier one."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return {entry["case"]: entry for entry in map(json.loads, lines)}


def append(path, entry):
    with path.open("a") as file:
        file.write(json.dumps(entry) + "\n")


def asymptotic_reference(case, effort, hints=()):
    """The limits, and the fits that they rest on: each a deviance and a point, μ first."""
    likelihood = Likelihood(workspace_of(case))
    found = asymptotic_limits(likelihood, effort, [np.array(x) for x in hints])
    fits = {name: {"deviance": f.deviance, "x": f.x.tolist()} for name, f in found["fits"].items()}
    return {"case": case, **found, "effort": effort, "names": likelihood.names, "fits": fits}


def settled(reference):
    """The reference after a longer search, which also starts from Limit Lab's own fits.

    Those are only starts: every deviance is still the independent likelihood's. So a reference
    changes only where a lower minimum exists than it had found.
    """
    written = workspace_of(reference["case"])
    likelihood, model = Likelihood(written), ll.loads(json.dumps(written))
    hints = [fit["x"] for fit in reference["fits"].values()]
    with contextlib.suppress(ll.NoAnswerError):
        result = ll.asymptotic_cls(model)
        ratio, names = result.profile._ratio, [nuisance.name for nuisance in model.nuisances]
        limits, rows = np.array([result.observed, result.expected[2]]), np.zeros(2, int)
        for fit in (
            ratio.null,
            ratio.physical,
            ratio.at(limits, rows),
            ratio.asimov.at(limits, rows),
        ):
            for mu, theta in zip(fit.mu, fit.theta, strict=True):
                hints.append(likelihood.point(mu, dict(zip(names, theta, strict=True))))
    return asymptotic_reference(reference["case"], SETTLING_EFFORT, hints)


def bayesian_reference(case, effort):
    likelihood = Likelihood(workspace_of(case))
    particles = effort * max(64, len(likelihood.names))
    for leaps in 8, 40, 200:  # a thin, curved posterior needs long trajectories
        found = bayesian_limit(likelihood, particles, leaps)
        if is_usable(found):
            break
    return {"case": case, **found, "effort": effort}


def is_usable(reference):
    """Whether the sampler's diagnostics let its error stand. An asymptotic reference has none."""
    return reference.get("islands", ISLANDS) >= ISLANDS / 3 and reference.get("memory", 0) < 0.3


def check_asymptotic(model, reference):
    """The larger relative difference as a multiple of the tolerance, and a line that shows it."""
    result = ll.asymptotic_cls(model)
    pairs = (result.observed, reference["observed"]), (result.expected[2], reference["median"])
    words = "observed {:.6g} for {:.6g}, median {:.6g} for {:.6g}".format(*pairs[0], *pairs[1])
    return max(abs(found / right - 1) for found, right in pairs) / TOLERANCE, words


def check_bayesian(model, reference):
    """The difference as a multiple of what the two errors allow, and a line that shows it."""
    result = ll.bayesian(model)
    pull = (result.observed - reference["limit"]) / np.hypot(result.error, reference["error"])
    words = (
        f"{result.observed:.5g} ± {result.error:.2g} for "
        f"{reference['limit']:.5g} ± {reference['error']:.2g}, pull {pull:+.1f}"
    )
    return abs(pull) / PULL, words


def compare(references, check, reorder=False, verbose=False):
    """Print each disagreement and refusal, then a summary. Returns the cases that failed."""
    wrong, refused, seconds, misses = [], [], {}, []
    for case, reference in references.items():
        written = workspace_of(case)
        label = f"{case} ({families.family(case).name})" if isinstance(case, int) else case
        start = time.process_time()
        try:
            model = ll.loads(json.dumps(families.reordered(written) if reorder else written))
            start = time.process_time()
            miss, words = check(model, reference)
        except Exception as error:  # a crash is a finding too, and must not end the campaign
            refused.append(case)
            print(f"REFUSED {label}: {type(error).__name__}: {error}", flush=True)
            continue
        finally:
            seconds[case] = time.process_time() - start
        misses.append(miss)
        if not miss <= 1:
            wrong.append(case)
        if verbose or not miss <= 1:
            verdict = "agrees " if miss <= 1 else "DIFFERS"
            print(f"{verdict} {label}: {words}; {seconds[case]:.2f} s", flush=True)
    print(f"{len(references)} models: {len(wrong)} differ, {len(refused)} refused")
    if check is check_bayesian and misses:
        print(f"Root mean square of the pulls: {PULL * np.sqrt(np.mean(np.square(misses))):.2f}")
    if seconds:
        slowest = sorted(seconds, key=seconds.get, reverse=True)[:8]
        print(
            f"CPU: {sum(seconds.values()):.1f} s, median {np.median(list(seconds.values())):.3f} s"
        )
        print("Slowest:", ", ".join(f"{case} ({seconds[case]:.2f} s)" for case in slowest))
    return wrong + refused
