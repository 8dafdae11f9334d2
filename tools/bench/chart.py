"""Draws docs/speed.svg, or the file that is named, from the tables of the manual."""

import itertools
import sys
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
PEERS = {"PyTorch", "torch.compile", "JAX", "`jax.jit`", "CuPy"}
PANELS = [
    ("Whole programs: the examples", "examples/README.md", "### Whole programs"),
    ("Whole programs: NPBench", "performance.md", "## Whole programs"),
    ("Single kernels", "performance.md", "## The workloads"),
]


def gains(page: str, heading: str) -> dict[str, float]:
    """The best peer's time over ours, for each row of the first table under `heading`."""
    lines = (DOCS / page).read_text().split(f"\n{heading}\n")[1].splitlines()
    table = itertools.takewhile(bool, itertools.dropwhile(lambda x: x[:1] != "|", lines))
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    found = {}
    for row in rows:
        cells = {title: cell.replace(",", "") for title, cell in zip(titles, row, strict=True)}
        if peers := [float(cells[title]) for title in PEERS if cells.get(title)]:
            found[row[0]] = min(peers) / float(cells["ndkernel"])
    return found


def draw(axes: Any, title: str, found: dict[str, float]) -> None:
    names = sorted(found, key=found.__getitem__)
    colours = ["#1f6feb" if found[name] >= 1 else "#e8923a" for name in names]
    axes.barh(names, [found[name] - 1 for name in names], left=1, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(title=title, xscale="log", xlim=(0.1, 60), ymargin=0.01)
    axes.set_xticks([0.1, 0.3, 1, 3, 10, 30], ["0.1", "0.3", "1", "3", "10", "30"])
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, (title, *place) in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        draw(axes, title, gains(*place))
    figure.supxlabel("Times as fast as the best peer, on an H200", fontsize=10)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ndkernel"}):
        figure.savefig(sys.argv[1] if sys.argv[1:] else DOCS / "speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
