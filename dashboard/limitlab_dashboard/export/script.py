"""The Python lines that reproduce the numbers on the page."""

import re
from collections.abc import Mapping

from limitlab_dashboard.results.experiment import background
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.address import write_address

_READOUT = re.compile(r'data-readout="([^"]+)"[^>]*>([^<]*)<')

# Each may use those above it. Braces take the value of a field.
_OBJECTS = {
    "hybrid": "ll.hybrid_cls(model, cl={cl})",
    "bayes": "ll.bayesian(model, cl={cl}, flat_in={flat_in})",
    "asymptotic": "ll.asymptotic_cls(model, cl={cl})",
    "frequentist": "ll.frequentist_cls(model, cl={cl})",
    "unified": "ll.feldman_cousins(model, cl={cl})",
    "profile": "ll.profile(model)",
    **{
        f"{method}_excess": f'll.significance(model, method="{method}")'
        for method in ("frequentist", "hybrid", "asymptotic")
    },
}
_METHODS = ("frequentist", "hybrid", "asymptotic")

# What each element with `data-readout` shows.
_EXPRESSIONS = {
    "bayesian": "bayes.observed",
    "s_hat": "profile.mu_hat",
    "b_hat": "profile.b_hat",
    **{name: f"profile.{name}({{s}})" for name in ("b_profiled", "t", "t_tilde")},
    "cls": "hybrid.cls({s})",
    **{f"{method}_cls": f"{method}.observed" for method in _METHODS},
    **{f"cls_{method}": f"{method}.cls({{s}})" for method in _METHODS},
    **{f"z_{method}": f"{method}_excess.z" for method in _METHODS},
    **{f"p_{method}": f"{method}_excess.p_value" for method in _METHODS},
    "feldman_cousins_lower": "unified.lower",
    "feldman_cousins_upper": "unified.upper",
    "credible_interval_lower": "bayes.interval[0]",
    "credible_interval_upper": "bayes.interval[1]",
    "likelihood_interval_lower": "profile.interval({cl})[0]",
    "likelihood_interval_upper": "profile.interval({cl})[1]",
}


def readouts(regions: Mapping[str, str]) -> dict[str, str]:
    """The text of each read-out in the HTML of a page."""
    return {name: text for html in regions.values() for name, text in _READOUT.findall(html)}


def _source(value: object) -> str:
    return f'"{value}"' if isinstance(value, str) else repr(value).removesuffix(".0")


def _model(lab: Lab) -> list[str]:
    names = ["n", *background(lab), "sigma_s", "sigma_b", "constraint"]
    arguments = ", ".join(f"{name}={_source(lab[name])}" for name in names)
    return [
        "# The signal is left at one event, so that every signal strength counts events.",
        f"model = ll.counting({arguments})",
    ]


def script(lab: Lab, shown: Mapping[str, str]) -> str:
    """A program that prints each read-out that has an answer, under its name."""
    wanted = {name: _EXPRESSIONS[name] for name, text in shown.items() if text != "—"}
    used = set(re.findall(r"\w+(?=\.)", " ".join(wanted.values())))
    fields = {name: _source(x) for name, x in lab.values.items() if isinstance(x, str | float)}
    lines = [f"# Limit Lab: {write_address(lab.values)}", "import limitlab as ll", "", *_model(lab)]
    lines += [f"{name} = {x.format_map(fields)}" for name, x in _OBJECTS.items() if name in used]
    lines += ["", *(f'print("{name}", {x.format_map(fields)})' for name, x in wanted.items())]
    return "\n".join(lines) + "\n"
