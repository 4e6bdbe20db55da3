"""Rich text for places other than the page, and the caption of a figure."""

import re
import unicodedata
from collections.abc import Callable

from limitlab.plain_text import printable
from limitlab_dashboard.plots.figure import Figure, Plot
from limitlab_dashboard.results.general import switched_off
from limitlab_dashboard.results.lab import Lab
from limitlab_dashboard.state.document import Document
from limitlab_dashboard.state.fields import Choice, Field, Number, Switch
from limitlab_dashboard.state.table import FIELDS
from limitlab_dashboard.text import SPAN, literal, number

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


def _setting(field: Field, value: object) -> str | None:
    name = re.sub(r"^(?!Bayes).", lambda first: first[0].lower(), field.label)
    if isinstance(field, Number) and isinstance(value, float | int) and field.group:
        shown = number(100 * value, 13) + "%" if field.percent else number(value, 13)
        return f"{field.symbol} = {shown}" if field.symbol else f"{name} {shown}"
    if isinstance(field, Switch) and field.group:
        return f"{name}: {'yes' if value else 'no'}"
    if isinstance(value, Document):
        return f"model “{literal(value.title)}”"
    if isinstance(field, Choice) and field.group:
        return f"{name} {field.options[str(value)]}"
    return None


def caption(plot: Plot, figure: Figure, lab: Lab) -> list[str]:
    """The title, every parameter that the figure depends on, and its note, as phrases."""
    used = lab.fields_behind(plot.draw)
    settings = [_setting(FIELDS[name], used[name]) for name in FIELDS if name in used]
    if "off" in used and (off := switched_off(lab)):
        more = f" and {len(off) - _MOST_NAMED} more" * (len(off) > _MOST_NAMED)
        settings.append(f"held fixed: {literal(printable(', '.join(off[:_MOST_NAMED])))}{more}")
    said = [setting for setting in settings if setting] + [figure.note] * bool(figure.note)
    return [
        plot.title + (":" if said else "."),
        *(f"{x};" for x in said[:-1]),
        *(f"{x}." for x in said[-1:]),
    ]
