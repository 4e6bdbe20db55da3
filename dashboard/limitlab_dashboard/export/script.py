"""The Python lines that reproduce the numbers on the page."""

import re
from collections.abc import Collection

from limitlab import LimitLabError
from limitlab_dashboard.results.analysis import Analysis, answer
from limitlab_dashboard.results.limits import counting_arguments, has_control_region
from limitlab_dashboard.results.quantities import QUANTITIES, quantity

_READOUT = re.compile(r'data-readout="([^"]+)"[^>]*>([^<]*)<')
_METHODS = ("frequentist", "hybrid", "asymptotic")
_LONGEST_MODEL = 20_000  # characters that are written out in the lines

# Each may use those above it. Braces take the value of a parameter.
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


def readouts(html: str) -> dict[str, str]:
    """The text of each read-out in the HTML of a page, if it has an answer."""
    return {name: text for name, text in _READOUT.findall(html) if text not in ("", "—", "…")}


def _exists(analysis: Analysis, name: str) -> bool:
    return not isinstance(answer(quantity, analysis, name), LimitLabError | None)


def _source(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value).removesuffix(".0")


def _counting(analysis: Analysis) -> list[str]:
    arguments = ", ".join(f"{k}={_source(x)}" for k, x in counting_arguments(analysis).items())
    return ["# With the signal left at 1, mu counts events.", f"model = ll.counting({arguments})"]


def _document(analysis: Analysis) -> list[str]:
    toml = analysis["model"].toml
    if 0 < len(toml) <= _LONGEST_MODEL:
        inert = toml.replace("\\", "\\\\").replace('"""', r"\"\"\"")
        lines = [f'model = ll.loads("""\\\n{inert.rstrip()}\n""")']
    else:
        lines = ['model = ll.load("model.toml")  # too long to write out: name its file here']
    off = analysis["model"].names(analysis["off"])
    return lines + [f"model = impacts.without(model, {off!r})"] * bool(off)


def _uses(name: str, lines: Collection[str]) -> bool:
    return any(re.search(rf'(?<![\w."]){name}(?![\w"=])', line) for line in lines)


def script(analysis: Analysis, html: str, quoted: Collection[str] = ()) -> str:
    """A program that prints each read-out in `html`, and each quantity that a lesson has `quoted`.

    It is empty if there are none.
    """
    general, values = analysis.general, analysis.values
    fields = {k: _source(x) for k, x in values.items() if isinstance(x, str | float | int)}
    fields["control"] = fields["tau"] if has_control_region(analysis) else "None"
    fields["events"] = "signal * " if general else ""
    fields["per_signal"] = "" if general else f" / {fields['s']}"
    answered = [name for name in QUANTITIES if name in quoted and _exists(analysis, name)]
    names = dict.fromkeys([*readouts(html), *answered])
    lines = [f'print("{x}", {QUANTITIES[x].code.format_map(fields)})' for x in names]
    if not lines:
        return ""
    lines.insert(0, "")
    for name, value in reversed(_OBJECTS.items()):
        if _uses(name, [line.partition("#")[0] for line in lines]):
            lines.insert(0, f"{name} = {value.format_map(fields)}")
    if _uses("model", lines):
        lines[:0] = _document(analysis) if general else _counting(analysis)
    modules = [x for x in ("data_model", "impacts", "sensitivity") if _uses(x, lines)]
    imports = ["from dataclasses import replace"] * _uses("replace", lines)
    imports += ["import limitlab as ll"] * _uses("ll", lines)
    imports += [f"from limitlab import {', '.join(modules)}"] * bool(modules)
    return "\n".join([*imports, "", *lines, ""])
