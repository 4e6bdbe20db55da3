"""The limits of any model, and the words that go with them."""

import math

from limitlab import LimitLabError
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.assets import render
from limitlab_dashboard.plots.profiled import scan
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.limits import (
    best_fit,
    description,
    has_control_region,
    hybrid_cls,
    inference,
    limit,
    limits,
    outcomes,
    rough_bayesian,
    tested,
    unit_events,
)
from limitlab_dashboard.rounding import round_up
from limitlab_dashboard.text import headline, literal, number, rich, sentence

_BARS = (
    ("hybrid_cls", "Hybrid CLs", "", "cls"),
    ("bayesian", "Bayesian", "", "bayes"),
    ("asymptotic_cls", "Asymptotic CLs", "approximate", "profile"),
)
_VISIBLE_ERROR = 2e-4  # a relative error that can reach the last of four digits
# Below these counts, in the best channel and in all with signal, few events are named as a cause.
_FEW, _FEW_IN_ALL = 20, 100


def level(analysis: Analysis) -> str:
    """The confidence level in per cent."""
    return f"{analysis['cl'] * 100:.9g}%"


def experiment(analysis: Analysis) -> str:
    """The single count in a sentence."""
    n = analysis["n"]
    if has_control_region(analysis):
        b = number(analysis["m"] / analysis["tau"])
        source = f"the control region suggests **{b}** of background"
    else:
        source = f"**{number(analysis['b'], 13)}** of background were expected"
    seen = f"We saw **{number(n, 13)}** event{'s' * (n != 1)}"
    return rich(f"{seen} where {source}. How large could a signal be?")


def limit_bars(analysis: Analysis) -> str:
    """The three limits on one axis, in events and as μ, with the signal under test."""
    found, unit = outcomes(analysis), answer(unit_events, analysis)
    if not isinstance(unit, float):
        found, unit = dict.fromkeys(found, unit), 0.0
    known = {name: x for name, x in found.items() if isinstance(x, Estimate)}
    rough = rough_bayesian(analysis) if found["bayesian"] is None and unit else None
    signal, values = unit * tested(analysis), [rough or 0.0, *(x.value for x in known.values())]
    highest = unit * max(values) or 1.0
    end = round_up(1.02 * max(highest, signal * (signal < 10 * highest)), (1, 2, 3, 4, 6, 8, 10))
    rows = []
    for name, label, remark, colour in _BARS:
        row = {"name": name, "label": label, "remark": remark, "colour": colour, "share": 0.0}
        row |= dict.fromkeys(("events", "mu"), "…" if found[name] is None else "—")
        row["rough"] = name == "bayesian" and rough is not None
        if rough is not None and row["rough"]:
            row |= {"remark": "rough", "share": round(100 * unit * rough / end, 1)}
            row |= {"events": f"≈{number(unit * rough, 2)}", "mu": f"≈{number(rough, 2)}"}
        if name in known:
            mu, error = known[name]
            row["share"] = round(100 * unit * mu / end, 1)
            row["events"] = headline(unit * mu) if unit else "—"
            row["mu"] = headline(mu / tested(analysis)) if tested(analysis) else "—"
            if error > _VISIBLE_ERROR * mu:
                row["remark"] = f"± {number(100 * error / mu, 1)}%"
        rows.append(row)
    cursor = round(100 * signal / end, 1) if signal <= end else None
    return render("limits.html", rows=rows, level=level(analysis), end=end, cursor=cursor)


def _gap(ratio: float) -> str:
    """How a limit compares with another, from their ratio."""
    if ratio > 2:
        return f"{number(ratio, 2)} times as high"
    if abs(ratio - 1) < 1e-5:
        return "the same to five digits"
    return f"{number(100 * abs(ratio - 1), 2)}% {'higher' if ratio > 1 else 'lower'}"


def _bayesian_clause(analysis: Analysis) -> str:
    hybrid, bayes = limit(analysis, "hybrid_cls"), limit(analysis, "bayesian")
    *_, n, has_nuisances, causes = description(analysis)
    summed = "CLs reduces channels of unequal $s/b$ to one sum"
    summed += ", and so learns less of the nuisances" * has_nuisances
    reasons = [summed] * causes.unequal_purity
    reasons += ["hybrid CLs learns nothing from a channel without signal"] * causes.control_channels
    if causes.uncertain_signal and analysis["flat_in"] == "mu":
        alone = "the signal is uncertain, and a prior flat in $μ$ weights each possible signal"
        reasons.append(f"{'Bayes weights the uncertain signal' if reasons else alone} by $1/s$")
    if not reasons:
        if causes.uncertain_signal:
            why = " although the signal is uncertain, because a prior flat in the yield cancels"
            why += " the weight $1/s$"
        else:
            why = ", as they must when the signal's size is certain"
            why += ", however uncertain the background" * (len(n) == 1)
        shared = ", and the channels share one $s/b$" * (len(n) > 1)
        return f"Hybrid CLs and Bayes **agree exactly**{why}{shared}."
    why = "; ".join(reasons)
    if abs(bayes.value - hybrid.value) < 3 * math.hypot(bayes.error, hybrid.error):
        return f"Hybrid CLs and Bayes **agree within their errors**, but need not: {why}."
    return f"The Bayesian limit is **{_gap(bayes.value / hybrid.value)}**: {why}."


def _asymptotic_clause(analysis: Analysis, other: str) -> str:
    ratio = limits(analysis)["asymptotic_cls"] / limits(analysis)[other]
    if abs(ratio - 1) < 0.01:
        than = "hybrid" if other == "hybrid_cls" else "Bayesian"
        return f"The asymptotic limit is within 1% of the {than} one."
    signal, background, n, has_nuisances, _ = description(analysis)
    best = n[(signal**2 / (signal + background + 1e-30)).argmax()]
    few = bool(best < _FEW and n[signal > 0].sum() < _FEW_IN_ALL)
    where = "$n$ is" if len(n) == 1 else "the best channel saw"
    causes = [f"assumes many events ({where} {number(best)})"] * few
    causes += ["fits the nuisances" + " instead of averaging" * (not few)] * has_nuisances
    cause = " and ".join(causes) or "is an approximation for many events"
    versus = "" if other == "hybrid_cls" else " than Bayes"
    return f"The asymptotic limit is **{_gap(ratio)}**{versus}: it {cause}."


def explanation(analysis: Analysis) -> str:
    """Why the limits agree or differ, or why one is missing."""
    if isinstance(absent := answer(inference, analysis), LimitLabError):
        raise absent
    if answer(limits, analysis) is None or answer(description, analysis) is None:
        return rich("Finding the limits…")
    found, sentences = limits(analysis), []
    averaged = [name for name in ("hybrid_cls", "bayesian") if name in found]
    if len(averaged) == 2:
        sentences.append(_bayesian_clause(analysis))
    if "asymptotic_cls" in found and averaged:
        sentences.append(_asymptotic_clause(analysis, averaged[0]))
    for name, label, *_ in _BARS:
        if name not in found:
            reason = str(outcomes(analysis)[name])
            # With two missing, there is room for the causes but not for the remedies.
            said = literal(sentence(reason if len(found) == 2 else reason.split(". ")[0]))
            rest = said.removeprefix(label)
            sentences.append(f"**{label}**{rest}" if rest != said else f"**{label}:** {said}")
    return rich(" ".join(sentences))


def fit_values(analysis: Analysis) -> str:
    """The best fit of a count, and its profile at the cursor."""
    (s_hat, b_hat), along = best_fit(analysis), scan(analysis)
    return render(
        "values.html",
        values=(
            ("s_hat", r"$\hat{s}$", s_hat),
            ("b_hat", r"$\hat{b}$", b_hat),
            ("b_profiled", r"$\hat{\hat{b}}(s)$", along.b_profiled[-1]),
            ("t", "$t_s$", along.t[-1]),
            ("t_tilde", r"$\tilde{t}_s$", along.t_tilde[-1]),
        ),
    )


def verdict(analysis: Analysis) -> str:
    """Whether a count excludes the signal under test."""
    s = analysis["s"]
    cls = float(hybrid_cls(analysis).cls(s))
    excluded = cls < 1 - analysis["cl"]
    return render("verdict.html", s=s, cls=cls, excluded=excluded, level=level(analysis))
