"""Model: any number of channels, processes and nuisances, from a file or from its tables."""

import math

from limitlab import LimitLabError
from limitlab.formats.files import MAX_BYTES
from limitlab.formats.tables import TABLES
from limitlab_dashboard.assets import render
from limitlab_dashboard.plots import general
from limitlab_dashboard.results.general import Analysis, analysis, ranking, whole_model
from limitlab_dashboard.results.lab import Lab, Pending
from limitlab_dashboard.state.document import EXAMPLES
from limitlab_dashboard.text import literal, number, rich, sentence
from limitlab_dashboard.views.summary import BARS, bars, gap
from limitlab_dashboard.views.view import View

_PAGE, _MOST_LISTED = 50, 150
_HINTS = {
    "counts": "A new channel starts with the last one's yields.",
    "yields": "Rates are in events, before any nuisance's factor.",
    "nuisances": "Say what a nuisance does under Effects.",
    "effects": "A size of 1.1 is +10% at one sigma; 0.9/1.2 is down/up.",
    "correlations": "Between nuisances with normal constraints.",
}


def _counted(count: int, one: str, several: str = "") -> str:
    return f"**{count:,}** {one if count == 1 else several or one + 's'}"


def model_source(lab: Lab) -> str:
    """The model in a sentence, and the ways to open and save one."""
    document, mistake, size = lab["model"], lab["model_mistake"], ""
    if model := document.model:
        channels = _counted(len(model.channels), "channel")
        processes = _counted(len({p.name for _, p in model.columns}), "process", "processes")
        size = f"{channels}, {processes}, {_counted(len(model.nuisances), 'nuisance')}"
    return render(
        "model-source.html",
        document=document,
        size=size,
        examples=EXAMPLES,
        task=lab["model_task"],
        undo=lab["model_undo"],
        mistake=mistake.message if mistake and mistake.where == "source" else "",
        most=MAX_BYTES,
    )


def _known(lab: Lab) -> Analysis | None:
    try:
        return analysis(lab)
    except Pending:
        return None


def model_limits(lab: Lab) -> str:
    """The three limits on one axis, in events and as μ."""
    try:
        known = _known(lab)
    except LimitLabError:
        return bars(lab, {}, 0)
    if known is None or not known.get("yields"):
        return bars(lab, {}, 0, waiting=[name for name, *_ in BARS])
    signal = float(known["yields"][0].sum())
    return bars(
        lab,
        {name: signal * mu for name, mu in known.limits.items()} if signal else {},
        signal,
        waiting=[name for name, *_ in BARS if name not in known.found],
        errors={name: known[name].error / mu for name, mu in known.limits.items()},
    )


def _bayesian_clause(known: Analysis) -> str:
    hybrid, bayes, causes = known["hybrid_cls"], known["bayesian"], known["causes"]
    weighted = causes.uncertain_signal and bayes.flat_in == "mu"
    summed = "CLs reduces channels of unequal $s/b$ to one sum"
    summed += ", and so learns less of the nuisances" * bool(known.model.nuisances)
    reasons = [
        *[summed] * causes.unequal_purity,
        *["hybrid CLs learns nothing from a channel without signal"] * causes.control_channels,
        *["Bayes weights the uncertain signal by $1/s$"] * weighted,
    ]
    if not reasons:
        one = len(known.model.channels) == 1
        channels = "there is one channel" if one else "the channels share one $s/b$"
        signal = "prior is flat in the yield" if causes.uncertain_signal else "signal is certain"
        return f"Hybrid CLs and Bayes **agree**, as they must: {channels} and the {signal}."
    why = "; ".join(reasons)
    if abs(bayes.observed - hybrid.observed) < 3 * math.hypot(bayes.error, hybrid.error):
        return f"Hybrid CLs and Bayes **agree within their errors**, but need not: {why}."
    return f"The Bayesian limit is **{gap(bayes.observed / hybrid.observed)}**: {why}."


def _asymptotic_clause(known: Analysis, other: str) -> str:
    ratio = known.limits["asymptotic_cls"] / known.limits[other]
    than = "the hybrid one" if other == "hybrid_cls" else "the Bayesian one"
    if abs(ratio - 1) < 0.01:
        return f"The asymptotic limit is within 1% of {than}."
    model, (signal, background) = known.model, known["yields"]
    best = model.channels[(signal**2 / (signal + background + 1e-30)).argmax()].n
    few = best < 10 and sum(c.n for c, s in zip(model.channels, signal, strict=True) if s) < 100
    where = "$n$ is" if len(signal) == 1 else "the best channel saw"
    causes = [f"assumes many events ({where} {number(best)})"] * few
    causes += ["fits the nuisances instead of averaging"] * bool(model.nuisances)
    cause = "it " + (" and ".join(causes) or "is an approximation for many events")
    versus = "" if other == "hybrid_cls" else " than Bayes"
    return f"The asymptotic limit is **{gap(ratio)}**{versus}: {cause}."


def model_explanation(lab: Lab) -> str:
    """Why the limits agree or differ, or why one is missing."""
    known = _known(lab)
    if known is None or "bayesian" not in known.found:
        return rich("Finding the limits…")
    found, sentences = known.limits, []
    if {"hybrid_cls", "bayesian"} <= found.keys():
        sentences.append(_bayesian_clause(known))
    others = [name for name in ("hybrid_cls", "bayesian") if name in found]
    if "asymptotic_cls" in found and others:
        sentences.append(_asymptotic_clause(known, others[0]))
    for name, label, *_ in BARS:
        if name not in found:
            reason = str(known.found[name])
            brief = reason if len(found) == 2 else reason.split(". ")[0]
            said = literal(sentence(brief))
            named = said.startswith(label)
            sentences.append(f"**{label}**{said[len(label) :] if named else f': {said}'}")
    return rich(" ".join(sentences))


def model_values(lab: Lab) -> str:
    """The best fit, and how events and μ are related."""
    try:
        known = analysis(lab)
        events, mu_hat = number(known["yields"][0].sum(), 4), known["fit"].mu_hat
    except (Pending, LimitLabError):
        return ""
    return render("model-values.html", events=events, mu_hat=mu_hat)


def model_ranking(lab: Lab) -> str:
    """The nuisances by their effect on the limit, each with its switch."""
    if lab["model"].model is None:
        return ""
    names, off, problem = [k.name for k in whole_model(lab).nuisances], lab["off"], ""
    try:
        changes = ranking(lab)
    except Pending:
        changes = {}
    except LimitLabError:
        changes, problem = {}, "There is no asymptotic limit to rank them by."
    sizes = {name: abs(change) for name, change in changes.items() if not math.isnan(change)}
    order = sorted(range(len(names)), key=lambda i: -sizes.get(names[i], -1))
    largest = max([*sizes.values(), 1e-3])
    rows = [
        {
            "position": i,
            "name": names[i],
            "on": i not in off,
            "change": _percent(changes[names[i]]) if names[i] in changes else "",
            "share": round(100 * sizes.get(names[i], 0) / largest),
        }
        for i in order[:_MOST_LISTED]
    ]
    off_count = sum(i < len(names) for i in off)
    return render("model-ranking.html", rows=rows, total=len(names), off=off_count, problem=problem)


def _percent(change: float) -> str:
    if math.isnan(change):
        return "no limit"
    return f"{100 * change:+.{2 if abs(change) < 0.1 else 1}f}%".replace("-", "−")


def model_progress(lab: Lab) -> str:
    """How far along the ranking is."""
    lab.get(model_ranking)
    done = round(lab.progress(model_ranking), 2)
    return f'<progress value="{done}" aria-label="Ranking"></progress>' if done < 1 else ""


def model_table(lab: Lab) -> str:
    """One page of one of the model's tables, to be edited."""
    if (model := lab["model"].model) is None:
        return ""
    name, mistake = lab["table"], lab["model_mistake"]
    tables = {name: kind(model) for name, kind in TABLES.items()}
    table = tables[name]
    found = table.find(lab["table_filter"])
    last = max(len(found) - 1, 0) // _PAGE
    page = min(int(lab["table_page"]), last)
    return render(
        "model-table.html",
        name=name,
        sizes={name: len(other) for name, other in tables.items()},
        columns=table.columns,
        rows=[(i, table[i]) for i in found[page * _PAGE : (page + 1) * _PAGE]],
        filter=lab["table_filter"],
        found=len(found),
        first=page * _PAGE + 1,
        page=page,
        last=last,
        off=lab["off"],
        hint=_HINTS[name],
        mistake=mistake if mistake and mistake.where == name else None,
    )


def model_names(lab: Lab) -> str:
    """What the tables' cells suggest."""
    if (model := lab["model"].model) is None:
        return ""
    names = {
        "channel": [channel.name for channel in model.channels],
        "process": list(dict.fromkeys(p.name for _, p in model.columns))[:1000],
        "nuisance": [nuisance.name for nuisance in model.nuisances],
    }
    return render("model-names.html", names=names)


VIEW = View(
    "Model",
    layout=lambda lab: render("model.html", beside=lab["beside"]),
    plots=(
        general.model_profile,
        general.model_cls,
        general.model_posterior,
        general.model_yields,
        general.model_projection,
    ),
    parts=(
        model_source,
        model_limits,
        model_explanation,
        model_values,
        model_ranking,
        model_progress,
        model_table,
        model_names,
    ),
    controls=lambda lab: ("cl", "flat_in"),
    intro="model_source",
    actions=(),
)
