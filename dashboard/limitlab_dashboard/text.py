r"""Numbers and symbols as people read them.

Labels, help and sentences are *rich text*: ``**strong**`` and ``$mathematics$``, in the part of
TeX that both this module and Matplotlib typeset. That is Unicode symbols, ``_``, ``^``, braces,
``\frac``, ``\sqrt``, ``\hat``, ``\tilde``, ``\mathrm``, ``\ln``, ``\exp``, ``\,`` and ``\quad``.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from markupsafe import Markup, escape

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
SPAN = re.compile(r"\\([$*\\])|\$([^$]+)\$|(\*\*)")
_TOKEN = re.compile(r"\\mathrm\{[^}]*\}|\\[a-z]+|\\,|\S")
_WRAPPERS = {
    "_": "<sub>{}</sub>",
    "^": "<sup>{}</sup>",
    r"\hat": '<span class="hat">{}</span>',
    r"\tilde": '<span class="tilde">{}</span>',
    r"\sqrt": '√<span class="root">{}</span>',
    r"\frac": '<span class="fraction"><span>{}</span><span>{}</span></span>',
}
_WORDS = {r"\ln": "\u2009ln\u2009", r"\exp": "exp", r"\,": "\u2009", r"\quad": "\u2003"}
_WORDS |= {",": ",\u2009", ";": ";\u2009", "-": "−"}
_WORDS |= {sign: f'<span class="sign">{escape(sign)}</span>' for sign in "=+<>≤≥≈∝→|"}


def power_of_ten(exponent: int) -> str:
    """10ⁿ in plain text."""
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def number(value: float, digits: int = 3) -> str:
    """A number to so many significant digits, for a sentence or a label.

    >>> number(-2.5), number(12345.6), number(1.26e-7, 2)
    ('−2.5', '12,300', '1.3×10⁻⁷')
    """
    rounded = float(f"{value:.{digits}g}") + 0.0
    if rounded == 0 or 1e-4 <= abs(rounded) < 10.0 ** max(6, digits):
        return f"{rounded:,.15g}".replace("-", "−")
    mantissa, _, exponent = f"{rounded:.{digits - 1}e}".partition("e")
    shown = f"{float(mantissa):.15g}".replace("-", "−").replace("inf", "∞")
    return f"{shown}×{power_of_ten(int(exponent))}" if exponent else shown


def headline(value: float) -> str:
    """Four significant digits, in a form that can be pasted into a program.

    >>> headline(3.0), headline(12345.6), headline(1e9)
    ('3.000', '12350', '1.000e9')
    """
    if 999.95 <= value < 999_950:
        return f"{float(f'{value:.4g}'):.0f}"
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:#.4g}")


def sentence(message: str) -> str:
    """An error's message, with a capital and a full stop."""
    starts_with_word = re.match(r"[a-z]{2,} ", message) or message.startswith("a ")
    return (message[0].upper() + message[1:] if starts_with_word else message).rstrip(".") + "."


def literal(text: str) -> str:
    """Protect someone else's words, so that rich text shows them as they are."""
    return re.sub(r"[$*\\]", r"\\\g<0>", text)


@lru_cache(maxsize=2048)
def rich(text: str) -> Markup:
    """Rich text as HTML. No tag in the text survives."""
    html, strong, end = [], False, 0
    for span in SPAN.finditer(text):
        html.append(str(escape(text[end : span.start()])))
        end = span.end()
        if span[3]:
            strong = not strong
            html.append("<strong>" if strong else "</strong>")
        else:
            html.append(span[1] or _mathematics(span[2]))
    return Markup("".join([*html, escape(text[end:]), "</strong>" * strong]))


@lru_cache(maxsize=1024)
def _mathematics(tex: str) -> str:
    return f'<span class="math">{_group(iter(_TOKEN.findall(tex)))}</span>'


def _group(tokens: Iterator[str]) -> str:
    return "".join(_atom(token, tokens) for token in iter(lambda: next(tokens, "}"), "}"))


def _atom(token: str, rest: Iterator[str]) -> str:
    if token == "{":
        return _group(rest)
    if wrapper := _WRAPPERS.get(token):
        return wrapper.format(*(_atom(next(rest, ""), rest) for _ in range(wrapper.count("{}"))))
    if token.startswith(r"\mathrm"):
        return str(escape(token[8:-1]))
    if token.isalpha() and token not in "ΓΔΦΣ":
        return f'<i class="tall">{token}</i>' if token in "bdfhkltλθ" else f"<i>{token}</i>"
    return _WORDS.get(token) or str(escape(token))
