"""Languages by labels, with a panel per task, as in PolaFusion's Figure 1."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from anyascii import anyascii
from matplotlib import colormaps, get_data_path, rc_context
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import Patch

_UNKNOWN = "#b8bec6"
_MOST_CELLS = 3000  # beyond this, figures in the cells cannot be read
_LONGEST = 30  # characters of a name


# A $ in a label is not mathematics.
@rc_context({"text.parse_math": False, "font.size": 9, "font.family": "DejaVu Sans"})
def draw_heatmap(table: pd.DataFrame, value: str, title: str, path: Path) -> None:
    """`table` has task, label, language and a share from 0 to 1, or NaN for unknown."""
    languages = sorted(table["language"].unique())
    panels = {
        task: rows.pivot(index="language", columns="label", values=value).reindex(
            index=languages, columns=rows["label"].unique()
        )
        for task, rows in table.groupby("task", sort=False)
    }
    widths = [panel.shape[1] for panel in panels.values()]
    ticks = {task: _ticks(panel.columns) for task, panel in panels.items()}
    margin = 0.05 * max(len(tick) for each in ticks.values() for tick in each)  # inches
    size = np.minimum([2.6 + 0.6 * sum(widths), 1.8 + 0.27 * len(languages)], 60) + margin
    figure = Figure(tuple(size), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False, width_ratios=widths)[0]
    colours = colormaps["Blues"].with_extremes(bad=_UNKNOWN)
    for axis, (task, panel) in zip(axes, panels.items(), strict=True):
        percent = 100 * panel.to_numpy(float)
        image = axis.imshow(percent, cmap=colours, vmin=0, vmax=100, aspect="auto")
        axis.set_title(str(task))
        axis.set_xticks(range(panel.shape[1]), ticks[task], rotation=40, ha="right")
        axis.set_yticks(range(len(languages)), languages)
        for (row, column), cell in np.ndenumerate(percent) if len(table) <= _MOST_CELLS else []:
            colour = "white" if cell > 60 else "black"
            axis.text(column, row, cell_text(cell), ha="center", va="center", color=colour)
    figure.colorbar(image, ax=axes, label="%", aspect=30)
    if any(panel.isna().any(axis=None) for panel in panels.values()):
        unknown = Patch(color=_UNKNOWN, label="n/a: unknown")
        figure.legend(handles=[unknown], loc="outside lower left")
    figure.suptitle(title)
    figure.savefig(path, dpi=110)


def legible(label: str) -> str:
    """In Latin letters, if Matplotlib's own font lacks one of its characters.

    Fonts of the machine are not used, so that every machine draws the same picture.
    """
    return label if _drawable().issuperset(map(ord, label)) else " ".join(anyascii(label).split())


@cache
def _drawable() -> frozenset[int]:
    return frozenset(FT2Font(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf").get_charmap())


def _ticks(labels: Iterable[str]) -> list[str]:
    """Short and legible. If two then look alike, all are numbered, in the task's order."""
    names = [n if len(n) <= _LONGEST else f"{n[:_LONGEST]}…" for n in map(legible, labels)]
    distinct = len(set(names) - {""}) == len(names)
    return names if distinct else [f"{place}. {name}" for place, name in enumerate(names, 1)]


def cell_text(percent: float) -> str:
    if np.isnan(percent):
        return "n/a"
    return "<1" if 0 < percent < 1 else f"{percent:.0f}"
