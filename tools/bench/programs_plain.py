"""The programs of docs/examples as array code, with a library's own routine where it has one."""

from typing import Any

import numpy as np

Array = Any
ALL, LOW, HIGH = slice(None), slice(None, -1), slice(1, None)


class Plain:
    def __init__(self, xp: Any, ndimage: Any) -> None:
        self.xp, self.ndimage = xp, ndimage

    def spiking(self, weights: Array, start: Array, steps: int) -> Array:
        xp = self.xp
        v, current, arrived = start.copy(), xp.zeros_like(start), xp.zeros_like(start)
        raster = xp.zeros((steps, len(v)), bool)
        for t in range(steps):
            current = current * 0.98 + arrived * 0.5
            v += (10.5 + current - v) * 0.005
            raster[t] = v > 10
            (spikes,) = xp.nonzero(raster[t])
            arrived = weights[spikes].sum(0, dtype=np.float32)
            v[spikes] = 0
        return raster

    def fdtd(self, e: Array, h: Array, signal: Array, layer: int) -> Array:
        xp, cells = self.xp, e.shape[1:]
        keep = xp.ones(cells, np.float32)
        for axis, n in enumerate(cells):
            depth = np.maximum(layer - np.minimum(np.arange(n), n - np.arange(n)), 0) / max(
                layer, 1
            )
            shape = [n if other == axis else 1 for other in range(3)]
            keep -= xp.asarray((0.25 * depth**2).astype(np.float32).reshape(shape))

        def part(axis: int, which: Any) -> tuple[Any, ...]:
            return (*[ALL] * axis, which)

        # The field along a wall is 0, so the near wall can stand in for the far one.
        def ahead(field: Array, axis: int) -> Array:
            return xp.roll(field, -1, axis) - field

        def behind(field: Array, axis: int) -> Array:
            return field - xp.roll(field, 1, axis)

        centre, trace = (2, *(n // 2 for n in cells)), xp.zeros_like(signal)
        cycles = [(0, 1, 2), (1, 2, 0), (2, 0, 1)]
        for t in range(len(signal)):
            for a, b, c in cycles:
                h[a] = keep * (h[a] - 0.5 * (ahead(e[c], b) - ahead(e[b], c)))
            for a, b, c in cycles:
                e[a] = keep * (e[a] + 0.5 * (behind(h[c], b) - behind(h[b], c)))
                e[a][part(b, 0)] = e[a][part(c, 0)] = 0
            e[centre] += signal[t]
            trace[t] = e[centre]
        return trace

    def blur(self, image: Array, weights: Array) -> Array:
        return self.ndimage.correlate1d(self.ndimage.correlate1d(image, weights, 1), weights, 0)

    def resize(self, image: Array, factor: int) -> Array:
        return self.ndimage.zoom(image, factor, order=1, mode="nearest", grid_mode=True)

    def match(self, image: Array, turned: Array) -> tuple[Array, Array, Array]:
        correlate, edge = self.ndimage.correlate, turned.shape[1] // 2
        energy = correlate(image * image, self.xp.ones_like(turned[0]))
        scores = [energy - 2 * correlate(image, each) + (each * each).sum() for each in turned]
        inside = self.xp.stack(scores)[:, edge:-edge, edge:-edge]
        score = inside.min(0)
        return score, inside.argmin(0), score.argmin()

    @staticmethod
    def squared_distances(a: Array, b: Array) -> Array:
        return sum((a[:, None, c] - b[:, c]) ** 2 for c in range(a.shape[1]))

    def potential(self, at: Array, stars: Array, mass: Array, softening: float) -> Array:
        return -(1 / self.xp.sqrt(self.squared_distances(at, stars) + softening**2) @ mass)

    def gauss_transform(self, at: Array, sources: Array, weight: Array, width: float) -> Array:
        return self.xp.exp(self.squared_distances(at, sources) / -(width**2)) @ weight

    def born(self, q: Array, atoms: Array, length: Array) -> Array:
        return -(self.xp.exp(-1j * (q @ atoms.T)) @ length)

    def american_put(
        self, spot: Array, strike: Array, years: Array, rate: float, sigma: float, steps: int
    ) -> Array:
        xp, dt = self.xp, years / steps
        jump, discount = sigma * xp.sqrt(dt), xp.exp(-rate * dt)
        chance = (xp.expm1(rate * dt) - xp.expm1(-jump)) / (2 * xp.sinh(jump))
        heights = xp.arange(-steps, steps + 1, dtype=np.float32)[:, None]
        payoff = xp.maximum(strike - spot * xp.exp(jump * heights), 0)
        value = payoff[::2]
        for level in range(1, steps + 1):
            held = discount * (value[LOW] + chance * (value[HIGH] - value[LOW]))
            value = xp.maximum(held, payoff[level:-level:2])
        return value[0]

    def covariance(self, points: Array, scale: float, noise: float) -> Array:
        r = self.xp.sqrt(self.squared_distances(points, points)) * (5**0.5 / scale)
        return (1 + r + r * r / 3) * self.xp.exp(-r) + noise * self.xp.eye(len(r))

    def oscillators(self, turns: Array, amplitude: Array, fading: Array, n: int) -> Array:
        xp, t = self.xp, self.xp.arange(n, dtype=np.float32)[:, None]
        phase = (turns * t % 1).astype(np.float32)
        return (xp.exp(-fading * t) * xp.sin(2 * np.pi * phase)) @ amplitude

    def heat(self, u: Array) -> Array:
        p = self.xp.pad(u, 1, "edge")
        return u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
