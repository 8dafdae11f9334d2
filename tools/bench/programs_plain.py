"""The programs of docs/examples as array code, with a library's own routine where it has one."""

import functools
import importlib
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
State = Any
INNER = slice(1, -1), slice(1, -1)
VELOCITIES = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
WEIGHTS = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4


class Plain:
    """For NumPy or CuPy. A method that is missing or `None` has no plain form there."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    @functools.cached_property
    def ndimage(self) -> Any:
        return importlib.import_module("scipy.ndimage" if self.xp is np else "cupyx.scipy.ndimage")

    def loop(self, count: int, step: Callable[[Any, State], State], state: State) -> State:
        for t in range(count):
            state = step(t, state)
        return state

    def weighted(self, terms: Array, weights: Array) -> Array:
        return terms @ weights

    def put(self, array: Array, index: Any, value: Array) -> Array:
        array[index] = value
        return array

    def sent(self, weights: Array, fired: Array) -> Array:
        return weights[self.xp.nonzero(fired)[0]].sum(0, dtype=np.float32)

    def spiking(self, start: Array, weights: Array, kicks: Array) -> Array:
        xp = self.xp

        def step(t: Any, state: State) -> State:
            v, current, arrived, raster = state
            current = current * 0.98 + (arrived * 0.5 + kicks[t])
            v = v + (current - v) * 0.005
            fired = v > 10
            return v * ~fired, current, self.sent(weights, fired), self.put(raster, t, fired)

        state = *start.T, xp.zeros(len(start), np.float32), xp.zeros_like(kicks)
        return self.loop(len(kicks), step, state)[-1]

    def fdtd(self, n: int, signal: Array, layer: int) -> Array:
        xp, at = self.xp, self.xp.arange(n, dtype=np.float32)
        axes = at[:, None, None], at[:, None], at
        keep = 1 - sum((xp.maximum(layer - xp.minimum(x, n - x), 0) / layer) ** 2 / 4 for x in axes)
        cycles, centre = [(0, 1, 2), (1, 2, 0), (2, 0, 1)], (n // 2,) * 3

        # The field along a wall is 0, so the near wall can stand in for the far one.
        def curl(f: list[Array], b: int, c: int, shift: int) -> Array:
            return xp.roll(f[c], shift, b) - f[c] - xp.roll(f[b], shift, c) + f[b]

        def step(t: Any, state: State) -> State:
            e, h = state
            h = [keep * (h[a] - 0.5 * curl(e, b, c, -1)) for a, b, c in cycles]
            e = [
                keep * (e[a] - 0.5 * curl(h, b, c, 1)) * ((axes[b] > 0) & (axes[c] > 0))
                for a, b, c in cycles
            ]
            e[2] = self.put(e[2], centre, e[2][centre] + signal[t])
            return e, h

        empty = [xp.zeros((n, n, n), np.float32)] * 3
        return xp.stack(self.loop(len(signal), step, (empty, empty))[0])

    def flow(self, solid: Array, speed: float, viscosity: float, push: float, steps: int) -> Array:
        xp, rate = self.xp, 1 / (3 * viscosity + 0.5)

        def equilibria(mass: Array, u: Array, v: Array) -> list[Array]:
            rest, along = 1 - 1.5 * (u * u + v * v), [3 * (x * u + y * v) for x, y in VELOCITIES]
            return [w * mass * (rest + a + a * a / 2) for w, a in zip(WEIGHTS, along, strict=True)]

        def arrive(f: list[Array]) -> State:
            f = [xp.roll(f[q], (y, x), (0, 1)) for q, (x, y) in enumerate(VELOCITIES)]
            mass = sum(f)
            u, v = (sum(e[k] * f[q] for q, e in enumerate(VELOCITIES) if e[k]) for k in (0, 1))
            return f, mass, u / mass, v / mass

        def step(_: Any, f: State) -> State:
            f, *moments = arrive(f)
            calm = equilibria(*moments)
            return [
                xp.where(
                    solid,
                    f[VELOCITIES.index((-x, -y))],
                    f[q] + rate * (calm[q] - f[q]) + 3 * WEIGHTS[q] * x * push,
                )
                for q, (x, y) in enumerate(VELOCITIES)
            ]

        first = equilibria(1, (~solid).astype(np.float32) * speed, 0)
        return xp.stack(arrive(self.loop(steps - 1, step, first))[2:], -1) * ~solid[..., None]

    def forces(self, x: Array, side: float, cells: int) -> Array:
        """From cell lists of up to 32 atoms, made by a sort."""
        xp = self.xp

        def number(c: Array) -> Array:
            return (c % cells * xp.array([cells * cells, cells, 1])).sum(-1)

        cell = xp.floor(x / side * cells).astype(np.int32)
        order = xp.argsort(number(cell))
        starts = xp.searchsorted(number(cell)[order], xp.arange(cells**3 + 1))
        near = number(cell[:, None] + xp.array(list(itertools.product([-1, 0, 1], repeat=3))))
        places = starts[near][..., None] + xp.arange(32)
        r = [k[:, None, None] - k[order][xp.minimum(places, len(x) - 1)] for k in x.T]
        r = [k - side * xp.rint(k / side) for k in r]
        squared = sum(k * k for k in r)
        counts = (places < starts[near + 1][..., None]) & (squared > 0) & (squared < 2.5**2)
        inverse = counts / xp.where(counts, squared, 1)
        sixth = inverse * inverse * inverse
        strength = 24 * sixth * (2 * sixth - 1) * inverse
        return xp.stack([(strength * k).sum((1, 2)) for k in r], 1)

    def molecules(
        self, x: Array, v: Array, side: float, cells: int, dt: float, steps: int
    ) -> Array:
        def step(_: Any, state: State) -> State:
            x, v, force = state
            v = v + dt / 2 * force
            x = x + dt * v
            force = self.forces(x, side, cells)
            return x, v + dt / 2 * force, force

        return self.loop(steps, step, (x, v, self.forces(x, side, cells)))[1]

    def multigrid(self, source: Array, cycles: int) -> Array:
        xp = self.xp

        def residual(u: Array, b: Array) -> Array:
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            return xp.pad(b[INNER] - 4 * u[INNER] + around, 1)

        def smooth(u: Array, b: Array) -> Array:
            is_odd = xp.arange(len(u)) % 2 == 1
            colours = is_odd[:, None] ^ is_odd
            for colour in (False, True, False, True):
                u = xp.where(colours == colour, u + residual(u, b) / 4, u)
            return u

        def coarser(r: Array) -> Array:
            return xp.pad(r[2:-2:2] + (r[1:-3:2] + r[3:-1:2]) / 2, ((1, 1), (0, 0))).T

        def finer(u: Array) -> Array:
            twice = xp.repeat(u, 2, 0)
            return ((twice[:-1] + twice[1:]) / 2).T

        def cycle(u: Array, b: Array) -> Array:
            u = smooth(u, b)
            if len(u) <= 3:
                return u
            r = coarser(coarser(residual(u, b)))
            return smooth(u + finer(finer(cycle(xp.zeros_like(r), r))), b)

        return self.loop(cycles, lambda _, u: cycle(u, source), xp.zeros_like(source))

    def layer(self, x: Array, values: Array, slopes: Array) -> Array:
        xp, (c, k) = self.xp, values.shape
        place = (x + 3) / 6 * (k - 1)
        below = xp.floor(place)
        first, part = xp.arange(c) * k, place - below
        bins: Array = sum(
            xp.bincount((first + at.clip(0, k - 1).astype(int)).ravel(), share.ravel(), c * k)
            for at, share in [(below, slopes * (1 - part)), (below + 1, slopes * part)]
        )
        return bins.reshape(c, k)

    def heat(self, u: Array, steps: int) -> Array:
        def step(_: Any, u: Array) -> Array:
            p = self.xp.pad(u, 1, "edge")
            return u + 0.2 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)

        return self.loop(steps, step, u)

    def options(self, spot: Array, strike: Array, years: Array, rate: float, sigma: float) -> Array:
        xp, steps = self.xp, 256
        dt = years / steps
        jump, discount = sigma * xp.sqrt(dt), xp.exp(-rate * dt)
        chance = (xp.expm1(rate * dt) - xp.expm1(-jump)) / (2 * xp.sinh(jump))
        heights = xp.arange(-steps, steps + 1, dtype=np.float32)[:, None]
        payoff = xp.maximum(strike - spot * xp.exp(jump * heights), 0)
        value = payoff[::2]
        for level in range(1, steps + 1):
            held = discount * (value[:-1] + chance * (value[1:] - value[:-1]))
            value = xp.maximum(held, payoff[level:-level:2])
        return value[0]

    def covariance(self, points: Array, scale: float, noise: float) -> Array:
        r = self.xp.sqrt(self.squared_distances(points, points)) * (5**0.5 / scale)
        return (1 + r + r * r / 3) * self.xp.exp(-r) + noise * self.xp.eye(len(r))

    def cholesky(self, a: Array) -> Array:
        return self.xp.linalg.cholesky(a)

    def blur(self, image: Array, weights: Array) -> Array:
        return self.ndimage.correlate1d(self.ndimage.correlate1d(image, weights, 1), weights, 0)

    def resize(self, image: Array, factor: int) -> Array:
        return self.ndimage.zoom(image, factor, order=1, mode="nearest", grid_mode=True)

    def match(self, image: Array, turned: Array) -> Array:
        correlate, edge = self.ndimage.correlate, turned.shape[1] // 2
        energy = correlate(image * image, self.xp.ones_like(turned[0]))
        scores = [energy - 2 * correlate(image, each) + (each * each).sum() for each in turned]
        inside = self.xp.stack(scores)[:, edge:-edge, edge:-edge]
        return inside.min(0)

    @staticmethod
    def squared_distances(a: Array, b: Array) -> Array:
        return sum((a[:, None, c] - b[:, c]) ** 2 for c in range(a.shape[1]))

    def potential(self, at: Array, stars: Array, mass: Array, softening: float) -> Array:
        return -self.weighted(
            1 / self.xp.sqrt(self.squared_distances(at, stars) + softening**2), mass
        )

    def gauss_transform(self, at: Array, sources: Array, weight: Array, width: float) -> Array:
        return self.weighted(self.xp.exp(self.squared_distances(at, sources) / -(width**2)), weight)

    def born(self, q: Array, atoms: Array, length: Array) -> Array:
        return -self.weighted(self.xp.exp(-1j * (q @ atoms.T)), length)

    def quadrature(self, n: int) -> Array:
        return (4 / (1 + ((self.xp.arange(n) + 0.5) / n) ** 2)).mean()

    def dot(self, a: Array, b: Array) -> Array:
        return a @ b

    def take(self, x: Array, at: Array) -> Array:
        return x[at]

    def log_add_exp(self, a: Array, b: Array) -> Array:
        return self.xp.logaddexp(a, b)

    def log_sum_exp(self, x: Array) -> Array:
        top = x.max(1)
        return top + self.xp.log(self.xp.exp(x - top[:, None]).sum(1))

    def oscillators(self, turns: Array, amplitude: Array, fading: Array, n: int) -> Array:
        xp, t = self.xp, self.xp.arange(n, dtype=np.float32)[:, None]
        phase = (turns * t % 1).astype(np.float32)
        return self.weighted(xp.exp(-fading * t) * xp.sin(2 * np.pi * phase), amplitude)

    def compaction(self, x: Array, limit: float) -> Array:
        return x[x > limit]

    def mesh_grid(self, n: int) -> Array:
        return self.xp.indices((n, n, n), np.int32)


class Traced(Plain):
    """For `jax.jit`, which needs fixed shapes, and has gradients."""

    compaction: Any = None

    def __init__(self, jax: Any) -> None:
        super().__init__(jax.numpy)
        self.jax = jax

    def loop(self, count: int, step: Callable[[Any, State], State], state: State) -> State:
        return self.jax.lax.fori_loop(0, count, step, state)

    def weighted(self, terms: Array, weights: Array) -> Array:
        """XLA fuses a sum with its terms."""
        return (terms * weights).sum(1)

    @staticmethod
    def squared_distances(a: Array, b: Array) -> Array:
        """XLA takes minutes to compile a sum over the other spelling."""
        return ((a[:, None] - b) ** 2).sum(2)

    def put(self, array: Array, index: Any, value: Array) -> Array:
        return array.at[index].set(value)

    def sent(self, weights: Array, fired: Array) -> Array:
        """Up to 1 in 64 of the neurons may fire at once."""
        (spikes,) = self.xp.nonzero(fired, size=len(fired) // 64, fill_value=len(fired))
        return weights.at[spikes].get(mode="fill", fill_value=0).sum(0, dtype=np.float32)

    def inversion(self, speed: Array, observed: Array) -> Array:
        xp = self.xp

        def misfit(speed: Array) -> Array:
            def step(state: State, traces: Array) -> State:
                before, now = state
                after = 2 * now - before + speed**2 * xp.diff(xp.pad(now, 1), 2)
                return (now, after), ((after[::8] - traces) ** 2).sum()

            pulse = xp.exp(-(((xp.arange(len(speed)) - 20) / 6) ** 2))
            errors = self.jax.lax.scan(step, (pulse, pulse), observed)[1]
            return errors.sum() + 10 * (xp.diff(speed) ** 2).sum()

        return self.jax.grad(misfit)(speed)

    def layer(self, x: Array, values: Array, slopes: Array) -> Array:
        xp, (c, k) = self.xp, values.shape
        place = (x + 3) / 6 * (k - 1)
        below = xp.floor(place)

        def curves(values: Array) -> Array:
            a, b = (
                values[xp.arange(c), (below + d).clip(0, k - 1).astype(np.int32)] for d in (0, 1)
            )
            return a + (b - a) * (place - below)

        return self.jax.vjp(curves, values)[1](slopes)[0]

    def blur(self, image: Array, weights: Array) -> Array:
        taps = len(weights)
        for _ in range(2):
            p = self.xp.pad(image, ((0, 0), (taps // 2,) * 2), "symmetric")
            rows: Array = sum(weights[t] * p[:, t : t + image.shape[1]] for t in range(taps))
            image = rows.T
        return image

    def resize(self, image: Array, factor: int) -> Array:
        """`jax.image.resize` multiplies by dense matrices, so this gathers from each axis."""
        for _ in range(2):
            n = len(image)
            places = ((self.xp.arange(n * factor, dtype=np.float32) + 0.5) / factor - 0.5).clip(0)
            below = places.astype(np.int32)
            a, b = image[below], image[(below + 1).clip(0, n - 1)]
            image = (a + (b - a) * (places - below)[:, None].astype(np.float32)).T
        return image

    def match(self, image: Array, turned: Array) -> Array:
        def correlate(image: Array, patterns: Array) -> Array:
            return self.jax.lax.conv(image[None, None], patterns[:, None], (1, 1), "VALID")[0]

        energy = correlate(image * image, self.xp.ones_like(turned[:1]))
        own = (turned * turned).sum((1, 2), keepdims=True)
        return (energy - 2 * correlate(image, turned) + own).min(0)
