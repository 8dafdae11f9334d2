"""The command line of every program here."""

import argparse
from collections.abc import Callable
from typing import Any

Array = Any
"""An array of NumPy, PyTorch, CuPy or ndkernel. A kernel runs where its arrays are."""

Draw = Callable[[Any], None]
"""Draws on a Matplotlib figure."""


def run(main: Callable[[str], Draw], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    parser.add_argument("--picture", metavar="FILE", help="draw the result; needs Matplotlib")
    options = parser.parse_args()
    draw = main(options.device)
    if options.picture:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3), dpi=90, layout="constrained")
        draw(figure)
        figure.savefig(options.picture)
