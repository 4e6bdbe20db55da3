"""The words and numbers that go with the plots, all from the current results."""

from collections.abc import Collection, Mapping

from limitlab_dashboard.assets import render
from limitlab_dashboard.plots.axes import round_up
from limitlab_dashboard.plots.profiled import scan
from limitlab_dashboard.results.experiment import (
    has_control_region,
    hybrid_cls,
    limits,
    profile,
    reasons,
)
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.text import headline, literal, number, rich, sentence

BARS = (
    ("hybrid_cls", "Hybrid CLs", "", "cls"),
    ("bayesian", "Bayesian", "", "bayes"),
    ("asymptotic_cls", "Asymptotic CLs", "approximate", "profile"),
)


def _level(lab: Lab) -> str:
    return f"{lab['cl'] * 100:.9g}%"


def experiment(lab: Lab) -> str:
    """The experiment in a sentence."""
    seen = f"We saw **{number(lab['n'], 13)}** event{'s' * (lab['n'] != 1)}"
    if has_control_region(lab):
        source = f"the control region suggests **{number(lab['m'] / lab['tau'])}** of background"
    else:
        source = f"**{number(lab['b'], 13)}** of background were expected"
    return rich(f"{seen} where {source}. How large could a signal be?")


def limit_bars(lab: Lab) -> str:
    """The three limits on one axis, with the signal under test."""
    return bars(lab, limits(lab), lab["s"])


def bars(
    lab: Lab,
    found: Mapping[str, float],
    s: float,
    waiting: Collection[str] = (),
    errors: Mapping[str, float] | None = None,
) -> str:
    """Limits in events, where μ = 1 is `s`. A relative error shows if it reaches their digits."""
    write_mu = number if errors is None else headline
    rough = {name: x for name, x in (errors or {}).items() if x > 2e-4}
    highest = max(found.values(), default=1.0)
    end = round_up(1.02 * max(highest, s if s < 10 * highest else 0), (1, 2, 3, 4, 6, 8, 10))
    rows = [
        {
            "name": name,
            "label": label,
            "remark": f"± {number(100 * rough[name], 1)}%" if name in rough else remark,
            "colour": colour,
            "events": headline(found[name]) if name in found else "…" * (name in waiting),
            "mu": write_mu(found[name] / s) if s and name in found else "—",
            "share": round(100 * found.get(name, 0) / end, 1),
        }
        for name, label, remark, colour in BARS
    ]
    cursor = round(100 * s / end, 1) if s <= end else None
    return render("limits.html", rows=rows, level=_level(lab), end=end, cursor=cursor)


def gap(ratio: float) -> str:
    """How a limit compares with another, from their ratio."""
    if ratio > 2:
        return f"{number(ratio, 2)} times as high"
    if abs(ratio - 1) < 1e-5:
        return "the same to five digits"
    return f"{number(100 * abs(ratio - 1), 2)}% {'higher' if ratio > 1 else 'lower'}"


def _bayesian_clause(lab: Lab) -> str:
    found = limits(lab)
    if lab["sigma_s"] == 0:
        return (
            "Hybrid CLs and Bayes **agree exactly**, as they must when the signal's size is "
            "certain, however uncertain the background."
        )
    if lab["flat_in"] == "yield":
        return (
            "Hybrid CLs and Bayes **agree exactly** although the signal is uncertain, because "
            "a prior flat in the yield cancels the weight $1/s$."
        )
    return (
        f"The Bayesian limit is **{gap(found['bayesian'] / found['hybrid_cls'])}**: the signal is "
        "uncertain, and a prior flat in $μ$ weights each possible signal by $1/s$."
    )


def _asymptotic_clause(lab: Lab) -> str:
    found = limits(lab)
    ratio = found["asymptotic_cls"] / found["hybrid_cls"]
    if abs(ratio - 1) < 0.01:
        return "The asymptotic limit is within 1% of the hybrid one."
    if lab["n"] < 20:
        cause = f"its formulae assume many events, and $n$ is only {number(lab['n'])}"
    else:
        cause = "it is approximate, and fits the nuisances where the others average over them"
    return f"The asymptotic limit is **{gap(ratio)}**: {cause}."


def explanation(lab: Lab) -> str:
    """Why the limits agree or differ, or why one is missing."""
    missing = reasons(lab)
    if len(missing) > 1:  # there is room for the causes, but not the remedies
        missing = {name: reason.split(". ")[0] for name, reason in missing.items()}
    sentences = [
        f"**{label}:** {literal(sentence(missing[name]))}"
        for name, label, *_ in BARS
        if name in missing
    ]
    if "hybrid_cls" not in missing:
        clauses = {"asymptotic_cls": _asymptotic_clause, "bayesian": _bayesian_clause}
        for name, clause in clauses.items():
            if name not in missing:
                sentences.insert(0, clause(lab))
    return rich(" ".join(sentences))


def fit_values(lab: Lab) -> str:
    """The best fit, and the profile at the cursor."""
    fit, along = profile(lab), scan(lab)
    return render(
        "values.html",
        values=(
            ("s_hat", r"$\hat{s}$", fit.mu_hat),
            ("b_hat", r"$\hat{b}$", fit.b_hat),
            ("b_profiled", r"$\hat{\hat{b}}(s)$", along.b_profiled[-1]),
            ("t", "$t_s$", along.t[-1]),
            ("t_tilde", r"$\tilde{t}_s$", along.t_tilde[-1]),
        ),
    )


def verdict(lab: Lab) -> str:
    """Whether the signal under test is excluded."""
    cls = float(hybrid_cls(lab).cls(lab["s"]))
    return render(
        "verdict.html", s=lab["s"], cls=cls, excluded=cls < 1 - lab["cl"], level=_level(lab)
    )
