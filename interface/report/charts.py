"""The report's charts, as SVG to put inside the page. Each is narrow enough to read on a phone."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...memory.records import Step
from ...tools.evaluation import Holdout
from ..printable import printable
from ..wording import figure

P = ParamSpec("P")

TEXT, TABLE, INK, MUTED, RULE = "#0f766e", "#94a3b8", "#1e293b", "#5b6779", "#e2e8f0"
_WIDTH = 4.9
_LONGEST_LABEL = 44
_STYLE: dict[Any, Any] = {
    # The browser draws the letters, so it finds a font for any script.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 8,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
}


def _chart(draw: Callable[P, Figure]) -> Callable[P, Markup]:
    """Draw with our own style, whatever the user's, and give the SVG."""

    @wraps(draw)
    def svg(*args: P.args, **kwargs: P.kwargs) -> Markup:
        defaults = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
        drawing = io.StringIO()
        with matplotlib.rc_context(defaults | _STYLE | {"svg.hashsalt": draw.__name__}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph |Matplotlib currently does not support")
            metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*args, **kwargs).savefig(drawing, format="svg", metadata=metadata, transparent=True)
        # matplotlib has escaped the text. Its groups' IDs would repeat from one chart to the next.
        return Markup(re.sub(r'<g id="[^"]*"', "<g", drawing.getvalue()[drawing.getvalue().index("<svg") :]))

    return svg


@_chart
def progress(history: Sequence[Step], metric: str, by_money: bool) -> Figure:
    """The cross-validated metric, from the baseline on."""
    page, axes = _axes(2.7)
    baseline = history[0]["baseline"]
    x = [0, *(step["usd"] if by_money else step["iteration"] for step in history)]
    y = [baseline, *(step["score"] for step in history)]
    axes.axhline(baseline, color=TABLE, linestyle=(0, (4, 3)), linewidth=1.2)
    axes.plot(x, y, color=TEXT, linewidth=2, marker="o", markersize=5 if len(x) < 30 else 0)
    outwards = 11 if y[-1] >= baseline else -11
    placed: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "va": "center"}
    axes.annotate(f"without the text {figure(baseline)}", (x[-1], baseline), (0, -outwards), color=MUTED, **placed)
    axes.annotate(figure(y[-1]), (x[-1], y[-1]), (0, outwards), color=TEXT, weight="bold", **placed)
    axes.margins(x=0.03, y=0.2)
    axes.grid(axis="y")
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_locator(MaxNLocator(5 if by_money else 8, integer=not by_money))
    axes.set(xlabel="Dollars spent" if by_money else "Iteration", ylabel=_label(metric))
    return page


@_chart
def bars(
    names: Sequence[str], sizes: Sequence[float], words: Sequence[str], from_text: Sequence[bool], most: float
) -> Figure:
    """A bar under each name, on a scale that ends at `most`."""
    page = Figure(figsize=(_WIDTH, 0.4 * len(names)))
    axes = page.add_axes((0, 0, 1, 1))
    for row, (name, size, note, ours) in enumerate(zip(names, sizes, words, from_text, strict=True)):
        axes.barh(row + 0.7, 1, height=0.24, color=RULE, alpha=0.5)
        axes.barh(row + 0.7, max(size, 0) / (most or 1), height=0.24, color=TEXT if ours else TABLE)
        axes.text(0, row + 0.46, _label(name))
        axes.text(1, row + 0.46, note, ha="right", color=MUTED)
    axes.set(xlim=(0, 1), ylim=(len(names), 0))
    axes.set_axis_off()
    return page


@_chart
def gain(holdout: Holdout) -> Figure:
    """The headline's gain and its interval, beside the line of no gain."""
    page, axes = _axes(1.55)
    axes.vlines(0, -1, 0.45, color=MUTED, linewidth=1.2)
    side, shift = ("left", 5) if holdout.gain >= 0 else ("right", -5)
    axes.annotate("no gain", (0, -0.55), (shift, 0), textcoords="offset points", color=MUTED, va="center", ha=side)
    axes.plot([holdout.low, holdout.high], [0, 0], color=TEXT, linewidth=16, alpha=0.3, solid_capstyle="butt")
    axes.plot(holdout.gain, 0, "o", color=TEXT, markersize=10)
    axes.text(holdout.gain, 0.55, figure(holdout.gain, signed=True), color=TEXT, weight="bold", ha="center")
    axes.set(ylim=(-0.9, 1), yticks=[], xlabel=_label(f"Improvement in {holdout.metric}"))
    axes.margins(x=0.08)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return page


@_chart
def intervals(names: Sequence[str], holdouts: Sequence[Holdout], ours: Sequence[bool]) -> Figure:
    """Each gain with its 95% interval, and a tick at no gain."""
    page, axes = _axes(0.62 + 0.48 * len(names))
    across = axes.get_yaxis_transform()
    for row, (name, holdout, featured) in enumerate(zip(names, holdouts, ours, strict=True)):
        colour, level = TEXT if featured else TABLE, row + 0.7
        axes.axhline(level, color=RULE, linewidth=1, zorder=0)
        axes.vlines(0, level - 0.18, level + 0.18, color=INK, linewidth=1.2)
        axes.barh(level, holdout.high - holdout.low, 0.22, holdout.low, color=colour, alpha=0.35)
        axes.plot(holdout.gain, level, "o", color=colour, markersize=7)
        axes.text(0, row + 0.38, _label(name), transform=across)
        axes.text(1, row + 0.38, figure(holdout.gain, signed=True), transform=across, ha="right", color=MUTED)
    axes.use_sticky_edges = False
    axes.set(ylim=(len(names) + 0.1, 0), yticks=[], xlabel=_label(f"Improvement in {holdouts[0].metric}"))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return page


def _axes(height: float) -> tuple[Figure, Axes]:
    page = Figure(figsize=(_WIDTH, height), layout="constrained")
    return page, page.add_subplot()


def _label(text: str) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"
