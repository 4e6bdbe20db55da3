"""The Python lines that reproduce the numbers on the page."""

import re
from collections.abc import Collection, Mapping
from itertools import product

from limitlab import LimitLabError
from limitlab_dashboard.lessons.place import place_of
from limitlab_dashboard.lessons.quantities import QUANTITIES
from limitlab_dashboard.lessons.words import names_in
from limitlab_dashboard.results.experiment import background, has_control_region
from limitlab_dashboard.results.general import switched_off
from limitlab_dashboard.results.lab import Lab, Pending

_READOUT = re.compile(r'data-readout="([^"]+)"[^>]*>([^<]*)<')
_METHODS = ("frequentist", "hybrid", "asymptotic")
_GOALS = {"exclusion": '"exclusion"', "3_sigma": 3, "5_sigma": 5}
_LONGEST_MODEL = 20_000  # characters that are written out in the lines

# Each may use those above it. Braces take the value of a field.
_OBJECTS = {
    "plan": "sensitivity.Plan(s={s}, b={b}, tau={control}, sigma_s={sigma_s}, sigma_b={sigma_b},\n"
    "    constraint={constraint}, control_grows={control_grows}, widths_shrink={widths_shrink})",
    "two_channels": "ll.Model([\n"
    '    ll.channel("channel 1", {n_1}, {{"signal": 1}}, {{"background": {b_1}}}),\n'
    '    ll.channel("channel 2", {n_2}, {{"signal": 2}}, {{"background": {b_2}}}),\n])',
    "signal": "impacts.nominal_yields(model)[0].sum()  # events at mu = 1",
    "hybrid": "ll.hybrid_cls(model, cl={cl})",
    "bayes": "ll.bayesian(model, cl={cl}, flat_in={flat_in})",
    "asymptotic": "ll.asymptotic_cls(model, cl={cl})",
    "frequentist": "ll.frequentist_cls(model, cl={cl})",
    "unified": "ll.feldman_cousins(model, cl={cl})",
    "profile": "ll.profile(model)",
    **{f"{x}_excess": f'll.significance(model, method="{x}")' for x in _METHODS},
}

# What each read-out shows, and each quantity that a lesson can quote.
_EXPRESSIONS = {
    "bayesian": "bayes.observed",
    **{f"{x}_cls": f"{x}.observed" for x in _METHODS},
    "s_hat": "profile.mu_hat",
    "b_hat": "profile.b_hat",
    **{x: f"profile.{x}({{s}})" for x in ("b_profiled", "ratio", "t", "t_tilde", "q_tilde")},
    "cls": "hybrid.cls({s})",
    # Sensitivity
    **{
        f"{x}_{of}_{name}": f'sensitivity.{of}_needed(plan, {goal}, "{x}", cl={{cl}}).value'
        for x, of, (name, goal) in product(_METHODS[1:], ("signal", "exposure"), _GOALS.items())
    },
    "median_limit": "plan.limit(cl={cl})",
    "median_significance": "plan.significance()",
    # Distributions
    **{f"cls_{x}": f"{x}.cls({{s}})" for x in _METHODS},
    **{f"z_{x}": f"{x}_excess.z" for x in _METHODS},
    **{f"p_{x}": f"{x}_excess.p_value" for x in _METHODS},
    "feldman_cousins_lower": "unified.lower",
    "feldman_cousins_upper": "unified.upper",
    "credible_interval_lower": "bayes.interval[0]",
    "credible_interval_upper": "bayes.interval[1]",
    "likelihood_interval_lower": "profile.interval({cl})[0]",
    "likelihood_interval_upper": "profile.interval({cl})[1]",
    # Lessons
    "probability": "data_model.probability({n}, s={s}, b={b})",
    "t_known": "ll.profile(ll.counting(n={n}, b={b})).t({s})",
    "t_zero": "profile.t(0)",
    "clsb": "hybrid.clsb({s})",
    "clb": "hybrid.clb",
    "tail": "bayes.tail({s})",
    "p_value": "hybrid_excess.p_value",
    "z": "hybrid_excess.z",
    "clsb_limit": "ll.hybrid_cls(ll.counting(n={n}, b=0), cl={cl}).observed - {b}",
    "bayesian_limit": "bayes.observed",
    "exact_limit": "frequentist.observed",
    **{f"{x}_limit": f"{x}.observed" for x in _METHODS[1:]},
    **{
        f"{x}_coverage": f'll.coverage({{b}}, cl={{cl}}).probability("{x}_cls", {{s}})'
        for x in _METHODS[1:]
    },
    "planned_z": "plan.significance()",
    "ceiling_z": "sensitivity.significance_ceiling(plan)",
    "z_more_data": "plan.significance(exposure=4)",
    "z_more_control": "replace(plan, tau=4 * {tau}).significance()",
    "z_less_systematic": "replace(plan, sigma_b={sigma_b} / 2).significance()",
    "two_channel_cls": "ll.hybrid_cls(two_channels, cl={cl}).observed",
    "two_channel_bayes": "ll.bayesian(two_channels, cl={cl}).observed",
}
# The Model view's limits are on μ, and are shown in events.
_OF_ANY_MODEL = {
    **{x: f"signal * {_EXPRESSIONS[x]}" for x in ("hybrid_cls", "bayesian", "asymptotic_cls")},
    "signal_events": "signal",
    "mu_hat": "profile.mu_hat",
}


def _exists(lab: Lab, name: str) -> bool:
    try:
        return lab.get(QUANTITIES[name]) is not None
    except (LimitLabError, Pending):
        return False


def readouts(regions: Mapping[str, str]) -> dict[str, str]:
    """The text of each read-out in the HTML of a page, if it has an answer."""
    found = (pair for html in regions.values() for pair in _READOUT.findall(html))
    return {name: text for name, text in found if text not in ("—", "…")}


def quoted(lab: Lab) -> list[str]:
    """The quantities that the lesson on the page quotes, if they have an answer."""
    if not (place := place_of(lab.values)):
        return []
    names = names_in(" ".join([place.step.text, *place.step.readouts.values()]))
    return [name for name in QUANTITIES if name in names and _exists(lab, name)]


def _source(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value).removesuffix(".0")


def _counting(lab: Lab) -> list[str]:
    names = ["n", *background(lab), "sigma_s", "sigma_b", "constraint"]
    arguments = ", ".join(f"{name}={_source(lab[name])}" for name in names)
    return ["# With the signal left at 1, mu counts events.", f"model = ll.counting({arguments})"]


def _document(lab: Lab) -> list[str]:
    toml = lab["model"].toml
    if 0 < len(toml) <= _LONGEST_MODEL:
        inert = toml.replace("\\", "\\\\").replace('"""', r"\"\"\"")
        lines = [f'model = ll.loads("""\\\n{inert.rstrip()}\n""")']
    else:
        lines = ['model = ll.load("model.toml")  # too long to write out: name its file here']
    off = switched_off(lab)
    return lines + [f"model = impacts.without(model, {off!r})"] * bool(off)


def _uses(name: str, lines: Collection[str]) -> bool:
    return any(re.search(rf'(?<![\w."]){name}(?![\w"=])', line) for line in lines)


def script(lab: Lab, regions: Mapping[str, str]) -> str:
    """A program that prints each number of the page, under its name. Empty if there are none."""
    general = lab["view"] == "model"
    expressions = _OF_ANY_MODEL if general else _EXPRESSIONS
    fields = {k: _source(x) for k, x in lab.values.items() if isinstance(x, str | float | int)}
    fields["control"] = fields["tau"] if has_control_region(lab) else "None"
    names = dict.fromkeys([*readouts(regions), *quoted(lab)])
    lines = [
        f'print("{x}", {expressions[x].format_map(fields)})' for x in names if x in expressions
    ]
    if not lines:
        return ""
    lines.insert(0, "")
    for name, value in reversed(_OBJECTS.items()):
        if _uses(name, [line.partition("#")[0] for line in lines]):
            lines.insert(0, f"{name} = {value.format_map(fields)}")
    if _uses("model", lines):
        lines[:0] = _document(lab) if general else _counting(lab)
    modules = [x for x in ("data_model", "impacts", "sensitivity") if _uses(x, lines)]
    imports = ["from dataclasses import replace"] * _uses("replace", lines)
    imports += ["import limitlab as ll"] * _uses("ll", lines)
    imports += [f"from limitlab import {', '.join(modules)}"] * bool(modules)
    return "\n".join([*imports, "", *lines, ""])
