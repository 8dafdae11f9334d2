"""The problems as array code, with a library's own routine where it has one.

One text serves NumPy, CuPy and `jax.jit`, which differ only in how they update, loop and convolve.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any
State = Any
ALL, MID, LOW, HIGH = slice(None), slice(1, -1), slice(None, -1), slice(1, None)
SCIPY = {"numpy": "scipy", "cupy": "cupyx.scipy", "jax.numpy": "jax.scipy"}


def neighbours(f: Array) -> Array:
    return f[MID, 2:] + f[MID, :-2] + f[2:, MID] + f[:-2, MID]


class Eager:
    """For NumPy and CuPy. Each method that is named for a problem takes that kernel's arguments."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp

    def put(self, a: Array, where: Any, value: Any) -> Array:
        a[where] = value
        return a

    def add(self, a: Array, where: Any, value: Any) -> Array:
        part = a[where]
        part += value
        return a

    def repeat(self, first: int, end: int, step: Callable[..., State], state: State) -> State:
        for t in range(first, end):
            state = step(t, state)
        return state

    def scan(self, step: Callable[..., State], state: State, *rows: Array) -> State:
        """Stacks the states, which are tuples, after each row."""
        states = []
        for row in zip(*rows, strict=True):
            states.append(state := step(state, row))
        return tuple(map(self.xp.stack, zip(*states, strict=True)))

    def convolve(self, x: Array, f: Array) -> Array:
        """Lays the windows out as rows, for one product."""
        k, (n, h, w, c), (sn, sh, sw, sc) = len(f), x.shape, x.strides
        shape = n, h - k + 1, w - k + 1
        windows = self.xp.lib.stride_tricks.as_strided(x, (*shape, k, k * c), (sn, sh, sw, sh, sc))
        return (windows.reshape(-1, k * k * c) @ f.reshape(k * k * c, -1)).reshape(*shape, -1)

    def arc_distance(self, t1: Array, p1: Array, t2: Array, p2: Array) -> Array:
        xp = self.xp
        h = xp.square(xp.sin((t2 - t1) / 2))
        h += xp.cos(t1) * xp.cos(t2) * xp.square(xp.sin((p2 - p1) / 2))
        return 2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h))

    def go_fast(self, a: Array) -> Array:
        return a + self.xp.tanh(a.diagonal()).sum()

    def mandelbrot1(self, nx: int, ny: int, limit: int) -> State:
        xp = self.xp
        c = xp.linspace(-2.25, 0.75, nx) + 1j * xp.linspace(-1.25, 1.25, ny)[:, None]

        def step(t: int, state: State) -> State:
            z, count = state
            inside = abs(z) < 2
            return xp.where(inside, z * z + c, z), xp.where(inside, t, count)

        z, count = self.repeat(0, limit, step, (xp.zeros_like(c), xp.zeros(c.shape, np.int64)))
        return z, xp.where(count == limit - 1, 0, count)

    def azimint_hist(self, data: Array, radius: Array, bins: int) -> Array:
        return self.xp.histogram(radius, bins, weights=data)[0] / self.xp.histogram(radius, bins)[0]

    def stockham_fft(self, x: Array, radix: int) -> Array:
        return self.xp.fft.fft(x)

    def nbody(
        self, mass: Array, pos: Array, vel: Array, steps: int, dt: float, soft: float
    ) -> State:
        xp = self.xp
        pairs = xp.triu(xp.outer(mass, mass), 1)

        def gravity(pos: Array) -> State:
            r = pos - pos[:, None]
            square = (r * r).sum(2)
            pull = mass * (square + soft * soft) ** -1.5
            energy = -(pairs / xp.sqrt(xp.where(square > 0, square, np.inf))).sum()
            return (r * pull[:, :, None]).sum(1), energy

        def record(t: int, energies: Array, vel: Array, potential: Array) -> Array:
            energies = self.put(energies, (0, t), (mass[:, None] * vel * vel).sum() / 2)
            return self.put(energies, (1, t), potential)

        def step(t: int, state: State) -> State:
            pos, vel, acc, energies = state
            vel = vel + acc * (dt / 2)
            pos = pos + vel * dt
            acc, potential = gravity(pos)
            vel = vel + acc * (dt / 2)
            return pos, vel, acc, record(t, energies, vel, potential)

        vel = vel - mass @ vel / mass.sum()
        acc, potential = gravity(pos)
        energies = record(0, xp.zeros((2, steps + 1)), vel, potential)
        pos, vel, _, energies = self.repeat(1, steps + 1, step, (pos, vel, acc, energies))
        return pos, vel, *energies

    def gemm(self, c: Array, a: Array, b: Array) -> Array:
        return 1.5 * (a @ b) + 1.2 * c

    def doitgen(self, a: Array, c: Array) -> Array:
        return (a.reshape(-1, len(c)) @ c).reshape(a.shape)

    def syrk(self, c: Array, a: Array) -> Array:
        return self.xp.where(self.xp.tri(len(c), dtype=bool), self.gemm(c, a, a.T), c)

    def covariance(self, x: Array) -> Array:
        centred = x - x.mean(0)
        return centred.T @ centred / (len(x) - 1)

    def atax(self, a: Array, x: Array) -> Array:
        return (a @ x) @ a

    def bicg(self, a: Array, p: Array, r: Array) -> State:
        return r @ a, a @ p

    def cholesky(self, a: Array) -> Array:
        return self.xp.linalg.cholesky(a)

    def trisolv(self, lower: Array, b: Array) -> Array:
        linalg = importlib.import_module(f"{SCIPY[self.xp.__name__]}.linalg")
        return linalg.solve_triangular(lower, b, lower=True, check_finite=False)

    def gramschmidt(self, a: Array) -> State:
        q, r = self.xp.linalg.qr(a)
        signs = self.xp.sign(r.diagonal())
        return q * signs, r * signs[:, None]

    def floyd_warshall(self, d: Array) -> Array:
        return self.repeat(0, len(d), lambda k, d: self.xp.minimum(d, d[:, k][:, None] + d[k]), d)

    def _jacobi(self, mean: Callable[[Array], Array], a: Array, b: Array, steps: int) -> State:
        def step(t: int, state: State) -> State:
            inner = (MID,) * a.ndim
            b = self.put(state[1], inner, mean(state[0]))
            return self.put(state[0], inner, mean(b)), b

        return self.repeat(0, steps, step, (a, b))

    def jacobi_1d(self, a: Array, b: Array, steps: int) -> State:
        return self._jacobi(lambda u: 0.33333 * (u[:-2] + u[MID] + u[2:]), a, b, steps)

    def jacobi_2d(self, a: Array, b: Array, steps: int) -> State:
        return self._jacobi(lambda u: 0.2 * (u[MID, MID] + neighbours(u)), a, b, steps)

    def fdtd_2d(self, ex: Array, ey: Array, hz: Array, drive: Array) -> State:
        def step(t: int, fields: State) -> State:
            ex, ey, hz = fields
            ey = self.add(self.put(ey, 0, drive[t]), HIGH, 0.5 * (hz[LOW] - hz[HIGH]))
            ex = self.add(ex, (ALL, HIGH), 0.5 * (hz[:, LOW] - hz[:, HIGH]))
            curl = ex[LOW, HIGH] - ex[LOW, LOW] + ey[HIGH, LOW] - ey[LOW, LOW]
            return ex, ey, self.add(hz, (LOW, LOW), -0.7 * curl)

        return self.repeat(0, len(drive), step, (ex, ey, hz))

    def seidel_2d(self, a: Array, steps: int) -> Array:
        """In waves: sweep t reaches the cell (i, j) in wave 4t + 2i + j."""
        inner = self.xp.arange(1, len(a) - 1)
        first = 2 * inner[:, None] + inner

        def wave(w: int, a: Array) -> Array:
            age, columns = w - first, a[:-2] + a[MID] + a[2:]
            is_due = (age >= 0) & (age < 4 * steps) & (age % 4 == 0)
            mean = (columns[:, :-2] + columns[:, MID] + columns[:, 2:]) / 9
            return self.put(a, (MID, MID), self.xp.where(is_due, mean, a[MID, MID]))

        return self.repeat(3, 4 * steps + 3 * len(a) - 9, wave, a)

    def deriche(self, image: Array, a: Array, b: Array) -> Array:
        b0, b1 = b[0], b[1]

        def recur(rows: Array) -> Array:
            start = (self.xp.zeros(rows.shape[1]),) * 2
            return self.scan(lambda s, row: (row[0] + b0 * s[0] + b1 * s[1], s[0]), start, rows)[0]

        def filter_columns(x: Array) -> Array:
            x = self.xp.pad(x, ((1, 2), (0, 0)))
            backward = (a[2] * x[2:-1] + a[3] * x[3:])[::-1]
            return recur(a[0] * x[1:-2] + a[1] * x[:-3]) + recur(backward)[::-1]

        return filter_columns(filter_columns(image.T).T)

    def hdiff(self, u: Array, rate: Array) -> Array:
        mid = u[MID, MID]
        laplacian = 4 * mid - neighbours(u)

        def flux(to: Any, start: Any) -> Array:
            f = laplacian[to] - laplacian[start]
            return self.xp.where(f * (mid[to] - mid[start]) > 0, 0.0, f)

        down, across = flux((HIGH, MID), (LOW, MID)), flux((MID, HIGH), (MID, LOW))
        return mid[MID, MID] - rate * (down[HIGH] - down[LOW] + across[:, HIGH] - across[:, LOW])

    def vadv(
        self, staged: Array, u: Array, wind: Array, pos: Array, tend: Array, rate: float
    ) -> Array:
        xp, upper, lower = self.xp, (..., HIGH), (..., LOW)
        face = 0.125 * (wind[HIGH] + wind[LOW])[upper]
        moved = face * (u[lower] - u[upper])
        known = self.add(self.add(rate * pos + tend + staged, upper, moved), lower, moved)
        below = self.put(xp.zeros_like(u), upper, -face)
        above = self.put(xp.zeros_like(u), lower, face)

        def eliminate(state: State, level: State) -> State:
            (c, e), (below, above, known) = state, level
            scale = 1 / (rate - below - above - c * below)
            return above * scale, (known - e * below) * scale

        zero = xp.zeros(u.shape[:2])
        levels = [xp.moveaxis(part, 2, 0) for part in (below, above, known)]
        c, e = self.scan(eliminate, (zero, zero), *levels)
        (x,) = self.scan(lambda x, level: (level[1] - level[0] * x[0],), (zero,), c[::-1], e[::-1])
        return rate * (xp.moveaxis(x[::-1], 0, 2) - pos)

    def cavity_flow(
        self, u: Array, v: Array, p: Array, steps: int, rounds: int, dt: float, h: float
    ) -> State:
        def differences(f: Array) -> State:
            return f[MID, 2:] - f[MID, :-2], f[2:, MID] - f[:-2, MID]

        def relax(p: Array, source: Array) -> Array:
            p = self.put(p, (MID, MID), (neighbours(p) - source) / 4)
            p = self.put(p, (ALL, -1), p[:, -2])
            p = self.put(p, 0, p[1])
            return self.put(self.put(p, (ALL, 0), p[:, 1]), -1, 0.0)

        def advected(f: Array, u: Array, v: Array, push: Array) -> Array:
            mid = f[MID, MID]
            drift = u[MID, MID] * (mid - f[MID, :-2]) + v[MID, MID] * (mid - f[:-2, MID])
            return mid - dt / h * (drift + push / 2) + 0.1 * dt / h**2 * (neighbours(f) - 4 * mid)

        def step(t: int, state: State) -> State:
            u, v, p = state
            ux, uy, vx, vy = (d / (2 * h) for f in (u, v) for d in differences(f))
            source = h * h * ((ux + vy) / dt - ux * ux - 2 * uy * vx - vy * vy)
            p = self.repeat(0, rounds, lambda _, p: relax(p, source), p)
            px, py = differences(p)
            new_u, new_v = advected(u, u, v, px), advected(v, u, v, py)
            u = self.put(self.put(u, (MID, MID), new_u), -1, 1.0)
            return u, self.put(v, (MID, MID), new_v), p

        return self.repeat(0, steps, step, (u, v, p))

    def mlp(self, x: Array, *layers: Array) -> Array:
        w1, b1, w2, b2, w3, b3 = layers
        z = self.xp.maximum(self.xp.maximum(x @ w1 + b1, 0) @ w2 + b2, 0) @ w3 + b3
        e = self.xp.exp(z - z.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    def conv2d(self, x: Array, f: Array, bias: Array) -> Array:
        return self.convolve(x, f) + bias


class Traced(Eager):
    """For use under `jax.jit`."""

    def __init__(self) -> None:
        super().__init__(importlib.import_module("jax.numpy"))
        self.lax = importlib.import_module("jax.lax")

    def put(self, a: Array, where: Any, value: Any) -> Array:
        return a.at[where].set(value)

    def add(self, a: Array, where: Any, value: Any) -> Array:
        return a.at[where].add(value)

    def repeat(self, first: int, end: int, step: Callable[..., State], state: State) -> State:
        return self.lax.fori_loop(first, end, step, state)

    def scan(self, step: Callable[..., State], state: State, *rows: Array) -> State:
        return self.lax.scan(lambda state, row: (step(state, row),) * 2, state, rows)[1]

    def convolve(self, x: Array, f: Array) -> Array:
        layouts = "NHWC", "HWIO", "NHWC"
        return self.lax.conv_general_dilated(x, f, (1, 1), "VALID", dimension_numbers=layouts)
