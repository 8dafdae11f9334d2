"""Prices options on binomial trees, beside the formula of Black and Scholes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from common import Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def black_scholes(spot: float, strike: float, years: float, rate: float, sigma: float) -> float:
    """The price of a European put."""
    spread, owed = sigma * math.sqrt(years), strike * math.exp(-rate * years)
    d = math.log(spot / owed) / spread + spread / 2
    return (owed * math.erfc((d - spread) / 2**0.5) - spot * math.erfc(d / 2**0.5)) / 2


def main(device: str) -> Draw:
    spot = np.linspace(60, 140, 400, dtype=np.float32)
    terms = spot, np.full_like(spot, 100), np.full_like(spot, 1), 0.05, 0.2
    european = kernels.put(*terms, american=False, steps=256, device=device)
    american = kernels.put(*terms, american=True, steps=256, device=device)
    error = european - [black_scholes(each, 100, 1, 0.05, 0.2) for each in spot.tolist()]
    print(f"the tree is within {abs(error).max():.2f} of Black-Scholes")

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        left.set(title="A put with a strike of 100", xlabel="spot")
        left.plot(spot, american, label="American")
        left.plot(spot, european, label="European")
        left.legend()
        right.set(title="The tree less Black-Scholes", xlabel="spot")
        right.plot(spot, error, "C1")

    return draw


if __name__ == "__main__":
    run(main, __doc__)
