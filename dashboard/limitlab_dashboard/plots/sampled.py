"""The sampling distributions of the three statistics, against their asymptotic forms."""

import numpy as np

from limitlab.frequentist.interface import Statistic
from limitlab.numerics.estimate import Estimate
from limitlab_dashboard.plots.axes import Axis
from limitlab_dashboard.plots.figure import Figure, plot
from limitlab_dashboard.plots.layers import Band, Labels, Layer, Line, Points, vertical
from limitlab_dashboard.results.analysis import Analysis
from limitlab_dashboard.results.repeated import distributions, edges, histograms, thrown
from limitlab_dashboard.text import number

_Y = Axis("probability per bin", 1e-4, 3, log=True)
_HYPOTHESES = ((False, "$b$ alone", "background", 0.3), (True, "$s + b$", "signal", 0.4))
_READING = (
    " Steps are the true distributions, shaded from the observed value on to show the $p$-values. "
    "Dashes are the asymptotic forms, and dots are thrown toys. The first bin holds the value 0."
)


def probability(value: float, digits: int = 3) -> str:
    """A probability, which may have underflowed."""
    return number(value, digits) if value > 1e-300 else "0"


def with_error(found: Estimate) -> str:
    """A probability, with its error if that shows in three digits."""
    if found.error < 5e-4 * found.value or found.value < 1e-300:
        return probability(found.value)
    if found.value < 0.01:
        return f"{number(found.value, 2)} ± {number(100 * found.error / found.value, 1)}%"
    places = -int(np.floor(np.log10(float(f"{found.error:.0e}"))))
    return f"{found.value:.{max(places, 0)}f} ± {found.error:.{max(places, 0)}f}"


def _figure(analysis: Analysis, statistic: Statistic, symbol: str) -> Figure:
    bins, true, toys = edges(analysis, statistic), histograms(analysis), thrown(analysis)
    x, centres, outline = (
        Axis(symbol, 0, float(bins[-1])),
        (bins[1:] + bins[:-1]) / 2,
        bins.repeat(2)[1:-1],
    )
    seen = distributions(analysis)[statistic, False].observed
    beyond = outline.clip(min(seen, x.high))
    curves: list[Layer] = []
    dots: list[Layer] = []
    for signal, name, colour, alpha in _HYPOTHESES:
        case = statistic, signal
        steps = true.heights.get(case, 0 * centres).repeat(2)
        tails = distributions(analysis)[case].asymptotic_tail(np.append(bins, min(seen, 1e100)))
        exact = f"$p$ = {with_error(true.p_values[case]) if true.p_values else '…'}"
        rough, smooth = f"asympt. {probability(tails[-1], 2)}", -np.diff(tails[:-1])
        curves += [
            Line(outline, steps, colour=colour, size=2, label=name),
            Band(beyond, steps, colour=colour, alpha=alpha, label=exact, name=f"{name}: {exact}"),
            Line(
                centres,
                smooth,
                colour=colour,
                style="dashed",
                size=2,
                label=rough,
                name=f"{name}: {rough}",
                hover=False,
            ),
        ]
        filled = toys.counts[case] > 0
        shares = toys.counts[case][filled] / max(toys.toys, 1)
        marker = Points(
            centres[filled],
            shares,
            colour=colour,
            style="circle" if signal else "square",
            size=7.5,
            name=f"{name}: toys",
        )
        dots.append(marker.when(bool(filled.any())))
    words, early = [f" observed {number(seen)} "], seen < 0.6 * x.high
    place = [min(seen, x.high)], [1.0]
    marks = [
        vertical(min(seen, x.high), _Y).when(seen in x),
        Labels(*place, texts=words, colour="data", style="left").when(early),
        Labels(*place, texts=words, colour="data", style="right").when(not early),
    ]
    note = f"{number(toys.toys, 6)} toys" if toys.toys else ""
    return Figure(x, _Y, [*curves, *dots, *marks], note)


@plot(
    r"$\tilde{t}_s$, for intervals",
    r"$\tilde{t}_s = −2\ln\tilde{λ}(s)$",
    r"$p = P(\tilde{t}_s ≥ \mathrm{observed})$",
    help="Too many events and too few both count against $s$. The Feldman–Cousins interval holds "
    "the signals whose $p$-value under $s + b$ is above $α$." + _READING,
)
def t_tilde_distribution(analysis: Analysis) -> Figure:
    return _figure(analysis, "t_tilde", r"$\tilde{t}_s$")


@plot(
    r"$\tilde{q}_s$, for upper limits",
    r"$\tilde{q}_s = \tilde{t}_s\quad\mathrm{if}\,\hat{s} ≤ s\mathrm{, else 0}$",
    r"$\mathrm{CL}_s = \frac{p_{s+b}}{p_b}$",
    help="Only too few events count against $s$. Frequentist CLs is the ratio of the two "
    "$p$-values." + _READING,
)
def q_tilde_distribution(analysis: Analysis) -> Figure:
    return _figure(analysis, "q_tilde", r"$\tilde{q}_s$")


@plot(
    "$q_0$, for discovery",
    r"$q_0 = −2\ln λ(0)\quad\mathrm{if}\,\hat{s} > 0\mathrm{, else 0}$",
    r"$Z = Φ^{−1}(1 − p_b)$",
    help="Only an excess counts against the background. Its $p$-value under $b$ alone gives the "
    "significance." + _READING,
)
def q_zero_distribution(analysis: Analysis) -> Figure:
    return _figure(analysis, "q_zero", "$q_0$")
