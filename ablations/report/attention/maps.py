"""Every head's attention weights as one figure: a row per layer, a column per head."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablations.records.attention import AttentionMap
from ablations.report.attention.words import by_token
from ablations.report.printable import printable

_INCHES_PER_PIECE = 0.13
_MOST_PIXELS = 12_000


def numbered(maps: Sequence[AttentionMap]) -> list[tuple[int, AttentionMap]]:
    """Site by site, each map with its layer's number."""
    layers: Counter[str] = Counter()
    sites = list(dict.fromkeys(x.site for x in maps))
    result = []
    for x in sorted(maps, key=lambda x: sites.index(x.site)):
        layers[x.site] += 1
        result.append((layers[x.site], x))
    return result


def scale_top(weights: NDArray[Any]) -> float:
    """The weight that gets the full colour in one head's map.

    Under a causal mask the first word gives itself 1, and the next few have little more choice.
    They would make the rest of every map pale, so the first quarter does not count.
    """
    is_causal = not np.triu(weights, 1).any()
    return float(weights[len(weights) // 4 * is_causal :].max()) or 1.0


def save_maps(maps: Sequence[AttentionMap], path: Path) -> None:
    from ablations.report.plots.canvas import styled

    with styled():
        _save([by_token(x) for x in maps], path)


def _save(maps: Sequence[AttentionMap], path: Path) -> None:
    from matplotlib.figure import Figure

    heads = max(len(x.weights) for x in maps)
    rows = numbered(maps)
    heights = [_INCHES_PER_PIECE * len(x.queries) + 1.2 for _, x in rows]
    width = heads * (_INCHES_PER_PIECE * max(len(x.keys) for x in maps) + 0.25) + 2
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    grid = figure.subplots(len(rows), heads, squeeze=False, height_ratios=heights)
    text: dict[str, Any] = {"fontsize": 7, "parse_math": False}
    for axes_row, (layer, x) in zip(grid, rows, strict=True):
        axes_row[0].set_ylabel(f"{x.site.replace(' ', chr(10))}\nlayer {layer}", fontsize=9)
        for head, (axes, weights) in enumerate(zip(axes_row, x.weights, strict=False)):
            top = scale_top(weights)
            axes.imshow(weights, vmin=0, vmax=top, cmap="Greys", aspect="auto")
            axes.set_title(f"head {head + 1}\nblack: {top:.2g}", fontsize=8)
            axes.set_xticks(range(len(x.keys)), map(printable, x.keys), rotation=90, **text)
            queries = [] if head else list(map(printable, x.queries))
            axes.set_yticks(range(len(queries)), queries, **text)
            axes.tick_params(length=0)
            axes.spines[:].set_visible(True)
    figure.savefig(path, dpi=min(110, _MOST_PIXELS / max(width, sum(heights))))
