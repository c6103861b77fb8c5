"""Tables and charts of the benchmarks' results."""

from collections.abc import Mapping, Sequence
from pathlib import Path


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal. All columns but the first are right-aligned."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        rest = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return f"| {' | '.join([cells[0].ljust(widths[0]), *rest])} |"

    return "\n".join(map(line, [header, rule, *rows]))


def draw_ratios(
    path: Path, title: str, names: Sequence[str], series: Mapping[str, Sequence[float]]
) -> None:
    """A bar for each name in each series, beside a line where tercel and its peer are level."""
    import matplotlib  # Needed for nothing else, so a machine that only times can do without it.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 1.2 + 0.22 * len(names) * len(series)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(series)
    colours = ["#1f5fa8", "#e08a1e", "#3b8f5a", "#8c5aa8"]
    for number, (label, ratios) in enumerate(series.items()):
        places = [row - 0.4 + (number + 0.5) * height for row in range(len(names))]
        bars = axes.barh(places, ratios, height, label=label, color=colours[number % len(colours)])
        axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=1, linestyle="--")
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.02)
    axes.set_title(title, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside lower center", ncols=len(series))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tercel"}):
        figure.savefig(path, metadata={"Date": None})
