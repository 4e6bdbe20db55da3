"""Rich text for places other than the page, and the caption of a figure."""

import re
import unicodedata
from collections.abc import Callable

from limitlab.plain_text import printable
from limitlab_dashboard.plots.figure import Plot
from limitlab_dashboard.plots.ghosts import describe_pin
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.state.experiment import SETTINGS, Experiment
from limitlab_dashboard.state.parameters import phrase
from limitlab_dashboard.text import SPAN, literal

_MOST_NAMED = 4
_PLAIN = {
    r"\\mathrm\{([^{}]*)\}": r"\1",
    r"\\hat\{([^{}]*)\}": "\\1\u0302",
    r"\\tilde\{([^{}]*)\}": "\\1\u0303",
    r"\\sqrt\{([^{}]*)\}": r"√(\1)",
    r"\\frac\{([^{}]*)\}\{([^{}]*)\}": r"(\1)/(\2)",
    r"([_^])\{([^{}]*)\}": r"\1\2",
    r"\\(,|quad)": " ",
    r"\\ln\b ?": " ln ",
    r"\\exp\b": "exp",
}


def _convert(text: str, character: Callable[[str], str], mathematics: Callable[[str], str]) -> str:
    def span(found: re.Match[str]) -> str:
        return character(found[1]) if found[1] else mathematics(found[2]) if found[2] else ""

    return SPAN.sub(span, text)


def plain(text: str) -> str:
    r"""Rich text in Unicode alone.

    >>> plain(r"**Both** $\mathrm{CL}_{s+b}$ and $−2\ln λ$, for \$5")
    'Both CL_s+b and −2 ln λ, for $5'
    """

    def spell(tex: str) -> str:
        before = None
        while tex != before:
            before = tex
            for pattern, replacement in _PLAIN.items():
                tex = re.sub(pattern, replacement, tex)
        return tex

    return _convert(text, str, spell)


def mathtext(text: str) -> str:
    r"""Rich text for Matplotlib, which then typesets the mathematics and nothing else.

    >>> print(mathtext(r"**\$x\$** at $\mathrm{a b}$"))
    \$x\$ at $\mathrm{a\ b}$
    """

    def keep_spaces(tex: str) -> str:
        spaced = re.sub(r"\\mathrm\{[^}]*\}", lambda words: words[0].replace(" ", r"\ "), tex)
        return f"${spaced}$"

    def typeset(found: re.Match[str]) -> str:
        power = found["power"]
        return f"$^{{{unicodedata.normalize('NFKC', power)}}}$" if power else found[0]

    # The fonts for mathematics lack most of Unicode's raised digits.
    text = re.sub(f"{SPAN.pattern}|(?P<power>[⁻⁰¹²³⁴-⁹]+)", typeset, text)
    # A backslash just before mathematics would escape its opening dollar.
    text = re.sub(r"(?<!\\)((?:\\\\)+)\$", r"\1 $", text)
    return _convert(text, lambda character: character.replace("$", r"\$"), keep_spaces)


def caption(plot: Plot, analysis: Analysis) -> list[str]:
    """The title, every parameter that the figure depends on, its note and its pins, as phrases."""
    fresh = plot.analysed(analysis).changed()
    note = plot.draw(fresh).note
    said = [phrase(Experiment.param[x], fresh.values[x]) for x in SETTINGS if x in fresh.read]
    if fresh.general:
        said.append(f"model “{literal(fresh['model'].title)}”")
        if off := fresh["model"].names(fresh["off"]):
            more = f" and {len(off) - _MOST_NAMED} more" * (len(off) > _MOST_NAMED)
            said.append(f"held fixed: {literal(printable(', '.join(off[:_MOST_NAMED])))}{more}")
    phrases = _listed(plot.title, said + [note] * bool(note))
    for pin, values in enumerate(fresh["pins"], 1):
        phrases += _listed(f"Pin {pin}", describe_pin(values, fresh.values))
    return phrases


def _listed(title: str, items: list[str]) -> list[str]:
    head = title + (":" if items else ".")
    return [head, *(f"{x};" for x in items[:-1]), *(f"{x}." for x in items[-1:])]
