"""The second half's problems as array code, with a library's own routine where it has one.

A problem raises `NotImplementedError` for a library in which it has no sensible form.
"""

import binascii
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from npbench.peers import ALL, MID, SCIPY, Array, Eager, State, Traced, neighbours


def mirrored(value: int, bits: int) -> int:
    return int(f"{value:0{bits}b}"[::-1], 2)


MIRRORED_BYTES = bytes(mirrored(byte, 8) for byte in range(256))


class SecondEager(Eager):
    """For NumPy and CuPy."""

    def scipy(self, part: str) -> Any:
        return importlib.import_module(f"{SCIPY[self.xp.__name__]}.{part}")

    def repeat_while(
        self, goes_on: Callable[[State], Any], step: Callable[[State], State], state: State
    ) -> State:
        while goes_on(state):
            state = step(state)
        return state

    def compute(self, x: Array, y: Array, a: int, b: int, c: int) -> Array:
        return self.xp.clip(x, 2, 10) * a + y * b + c

    def azimint_naive(self, data: Array, radius: Array, bins: int) -> Array:
        """A pass for each ring, which is what sets this problem apart from `azimint_hist`."""
        xp = self.xp
        edges = radius.max() * (xp.arange(bins + 1) / bins)

        def step(b: int, means: Array) -> Array:
            ring = (edges[b] <= radius) & (radius < edges[b + 1])
            mean = data[ring].mean() if xp is np else (data * ring).sum() / ring.sum()
            return self.put(means, b, mean)

        return self.repeat(0, bins, step, xp.zeros(bins))

    def _plane(self, nx: int, ny: int) -> Array:
        return self.xp.linspace(-2.25, 0.75, nx) + 1j * self.xp.linspace(-1.25, 1.25, ny)[:, None]

    def mandelbrot2(self, nx: int, ny: int, limit: int) -> State:
        """Drops each point once it has escaped."""
        xp = self.xp
        c, place = self._plane(nx, ny).ravel(), xp.arange(nx * ny)
        z, last, count = xp.zeros_like(c), xp.zeros_like(c), xp.zeros_like(place)
        for t in range(limit):
            z = z * z + c
            escaped = abs(z) > 2
            gone, left = xp.flatnonzero(escaped), xp.flatnonzero(~escaped)
            last[place[gone]], count[place[gone]] = z[gone], t + 1
            z, c, place = z[left], c[left], place[left]
        return last.reshape(ny, nx), count.reshape(ny, nx)

    def crc16(self, data: Array) -> Array:
        """Python's routine has the same polynomial, but takes the bits in the other order."""
        if self.xp is not np:
            raise NotImplementedError
        crc = binascii.crc_hqx(data.tobytes().translate(MIRRORED_BYTES), 0xFFFF)
        high, low = divmod(mirrored(crc, 16) ^ 0xFFFF, 256)
        return np.array(low * 256 + high, np.int32)

    def k2mm(self, d: Array, a: Array, b: Array, c: Array) -> Array:
        return self.gemm(d, a @ b, c)

    def k3mm(self, a: Array, b: Array, c: Array, d: Array) -> Array:
        return (a @ b) @ (c @ d)

    def gemver(self, a: Array, x: Array, w: Array, *vectors: Array) -> State:
        u1, v1, u2, v2, y, z = vectors
        a = self.add(a, ALL, self.xp.stack([u1, u2], 1) @ self.xp.stack([v1, v2]))
        x = x + 1.2 * (y @ a) + z
        return a, x, w + 1.5 * (a @ x)

    def gesummv(self, a: Array, b: Array, x: Array) -> Array:
        return 1.5 * (a @ x) + 1.2 * (b @ x)

    def mvt(self, x1: Array, x2: Array, y1: Array, y2: Array, a: Array) -> State:
        return x1 + a @ y1, x2 + y2 @ a

    def _lower(self, on_and_below: Array, above: Array) -> Array:
        return self.xp.where(self.xp.tri(len(above), dtype=bool), on_and_below, above)

    def symm(self, c: Array, a: Array, b: Array) -> Array:
        return self.gemm(c, self._lower(a, a.T), b)

    def syr2k(self, c: Array, a: Array, b: Array) -> Array:
        product = a @ b.T
        return self._lower(1.5 * (product + product.T) + 1.2 * c, c)

    def trmm(self, b: Array, a: Array) -> Array:
        if self.xp is np:
            blas = self.scipy("linalg.blas")  # It takes transposes with no copy.
            return blas.dtrmm(1.5, a.T, b.T, side=1, trans_a=1, diag=1, overwrite_b=1).T
        return 1.5 * (b + self.xp.tril(a, -1).T @ b)

    def spmv(self, start: Array, column: Array, value: Array, x: Array) -> Array:
        shape = len(start) - 1, len(x)
        matrix = self.scipy("sparse").csr_matrix((value, column, start), shape=shape)
        matrix.has_canonical_format = True  # Or CuPy would test that in each product.
        return matrix @ x

    def correlation(self, x: Array) -> Array:
        deviation, diagonal = x.std(0), self.xp.arange(x.shape[1])
        z = (x - x.mean(0)) / self.xp.where(deviation > 0.1, deviation, 1.0)
        return self.put(z.T @ z / len(x), (diagonal, diagonal), 1.0)

    def scattering_self_energies(self, neighbour: Array, dh: Array, g: Array, d: Array) -> Array:
        """`einsum` sums what does not depend on `g` first, which spares most of the products."""
        xp, energies = self.xp, g.shape[1]
        coupling = xp.einsum("abixy,abjyz,qwabij->wabxz", dh, dh, d, optimize=True)
        sigma, near = xp.zeros_like(g), xp.take(g, neighbour, axis=2)
        for w in range(len(coupling)):
            shifted = near[:, : energies - w]
            term = xp.einsum("keabxy,abyz->keaxz", shifted, coupling[w], optimize=True)
            sigma = self.add(sigma, (ALL, slice(w, None)), term)
        return sigma

    def cholesky2(self, a: Array) -> Array:
        return self._lower(self.cholesky(a), a)

    def lu(self, a: Array) -> Array:
        """The diagonal is dominant, so the routine exchanges no rows."""
        return self.scipy("linalg").lu_factor(a, check_finite=False)[0]

    def ludcmp(self, a: Array, b: Array) -> State:
        a, solve = self.lu(a), self.scipy("linalg").solve_triangular
        y = solve(a, b, lower=True, unit_diagonal=True, check_finite=False)
        return a, solve(a, y, lower=False, check_finite=False), y

    def durbin(self, r: Array) -> Array:
        """Only SciPy has Levinson's recursion. On a GPU, a dense solve avoids a launch a step."""
        xp = self.xp
        column, lag = xp.concatenate([xp.ones(1), r[:-1]]), xp.arange(len(r))
        if xp is np:
            return self.scipy("linalg").solve_toeplitz(column, -r, check_finite=False)
        return xp.linalg.solve(column[abs(lag[:, None] - lag)], -r)

    def contour_integral(self, h: Array, z: Array, y: Array) -> State:
        xp = self.xp
        powers = z[:, None] ** ((len(h) - 1) / 2 - xp.arange(len(h)))
        x = xp.linalg.solve(xp.tensordot(powers, h, 1), xp.tile(y, (len(z), 1, 1)))
        signs = xp.where(abs(z) < 1, -1.0, 1.0)
        moments = xp.tensordot(xp.stack([signs + 0j, signs * z]), x, 1)
        return moments[0], moments[1]

    def nussinov(self, base: Array) -> Array:
        """A diagonal at a time. Each is kept twice, by its stretches' starts and by their ends."""
        xp, n = self.xp, len(base)
        by_start, by_end = xp.zeros((n, n), np.int32), xp.zeros((n, n), np.int32)
        for span in range(2, n):
            paired = by_start[span - 2, 1 : n - span + 1] + (base[:-span] + base[span:] == 3)
            split = (by_start[:span, :-span] + by_end[:span, span:][::-1]).max(0)
            by_start[span, :-span] = by_end[span, span:] = xp.maximum(paired, split)
        i = xp.arange(n)[:, None]
        return by_start[xp.maximum(i.T - i, 0), i]

    def heat_3d(self, a: Array, b: Array, steps: int) -> State:
        def diffused(u: Array) -> Array:
            around = neighbours(u[:, :, MID]) + u[MID, MID, 2:] + u[MID, MID, :-2]
            return 0.25 * u[MID, MID, MID] + 0.125 * around

        return self._jacobi(diffused, a, b, steps)

    def adi(self, u: Array, steps: int) -> Array:
        """All the lines of one direction have the same matrix, so it is factorised once."""
        xp, n, linalg = self.xp, len(u), self.scipy("linalg")
        down, right = n * n / steps, n * n / steps / 2
        second = xp.eye(n - 2, k=-1) - 2 * xp.eye(n - 2) + xp.eye(n - 2, k=1)
        factors = {rate: linalg.lu_factor(xp.eye(n - 2) - rate * second) for rate in (down, right)}

        def sweep(f: Array, along: float, across: float) -> Array:
            """Solves down the inner columns of `f`, and gives them as rows."""
            known = (1 - 2 * across) * f[MID, MID] + across * (f[MID, :-2] + f[MID, 2:])
            known = self.add(self.add(known, slice(1), along), slice(-1, None), along)
            lines = linalg.lu_solve(factors[along], known, check_finite=False)
            return self.put(xp.ones((n - 2, n)), (ALL, MID), lines.T)

        def step(t: int, u: Array) -> Array:
            v = self.put(xp.ones((n, n)), MID, sweep(u, down, right))
            return self.put(u, MID, sweep(v, right, down))

        return self.repeat(0, steps, step, u)

    def channel_flow(
        self, u: Array, v: Array, p: Array, rounds: int, dt: float, h: float, tol: float
    ) -> State:
        xp = self.xp

        def wrapped(f: Array) -> Array:
            return xp.concatenate([f[:, -1:], f, f[:, :1]], 1)

        def differences(f: Array) -> State:
            return f[MID, 2:] - f[MID, :-2], f[2:, MID] - f[:-2, MID]

        def relax(p: Array, source: Array) -> Array:
            p = self.put(p, MID, (neighbours(wrapped(p)) - source) / 4)
            p = self.put(p, 0, p[1])
            return self.put(p, -1, p[-2])

        def advected(f: Array, u: Array, v: Array, push: Array) -> Array:
            mid = f[MID, MID]
            drift = u[MID, MID] * (mid - f[MID, :-2]) + v[MID, MID] * (mid - f[:-2, MID])
            return mid - dt / h * (drift + push / 2) + 0.1 * dt / h**2 * (neighbours(f) - 4 * mid)

        def step(state: State) -> State:
            u, v, p, steps, _ = state
            un, vn, before = wrapped(u), wrapped(v), u.sum()
            ux, uy, vx, vy = (d / (2 * h) for f in (un, vn) for d in differences(f))
            source = h * h * ((ux + vy) / dt - ux * ux - 2 * uy * vx - vy * vy)
            p = self.repeat(0, rounds, lambda _, p: relax(p, source), p)
            px, py = differences(wrapped(p))
            u = self.put(u, MID, advected(un, un, vn, px) + dt)
            v = self.put(v, MID, advected(vn, un, vn, py))
            return u, v, p, steps + 1, 1 - before / u.sum()

        return self.repeat_while(lambda state: state[-1] > tol, step, (u, v, p, 0, 1.0))[:-1]

    def softmax(self, x: Array) -> Array:
        e = self.xp.exp(x - x.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True)

    def lenet(self, x: Array, *layers: Array) -> Array:
        xp, (f1, c1, f2, c2, w1, b1, w2, b2, w3, b3) = self.xp, layers
        for f, bias in (f1, c1), (f2, c2):
            x = xp.maximum(self.conv2d(x, f, bias), 0)
            x = xp.maximum(x[:, :-1:2], x[:, 1::2])
            x = xp.maximum(x[:, :, :-1:2], x[:, :, 1::2])
        x = xp.maximum(x.reshape(len(x), -1) @ w1 + b1, 0)
        return xp.maximum(x @ w2 + b2, 0) @ w3 + b3

    def resnet(self, x: Array, f1: Array, f2: Array, f3: Array) -> Array:
        xp = self.xp

        def layer(x: Array, f: Array) -> Array:
            y = self.convolve(x, f)
            return (y - y.mean(0)) / xp.sqrt(y.std(0) + 1e-5)

        padded = xp.pad(xp.maximum(layer(x, f1), 0), ((0, 0), (1, 1), (1, 1), (0, 0)))
        return xp.maximum(layer(xp.maximum(layer(padded, f2), 0), f3) + x, 0)


class SecondTraced(Traced, SecondEager):
    """For use under `jax.jit`, where no shape may vary, so masks take the place of slices."""

    def repeat_while(
        self, goes_on: Callable[[State], Any], step: Callable[[State], State], state: State
    ) -> State:
        return self.lax.while_loop(goes_on, step, state)

    def mandelbrot2(self, nx: int, ny: int, limit: int) -> State:
        xp, c = self.xp, self._plane(nx, ny)

        def step(t: int, state: State) -> State:
            z, count = state
            z = xp.where(count == 0, z * z + c, z)
            return z, xp.where((count == 0) & (abs(z) > 2), t + 1, count)

        z, count = self.repeat(0, limit, step, (xp.zeros_like(c), xp.zeros(c.shape, np.int64)))
        return xp.where(count == 0, 0, z), count

    def spmv(self, start: Array, column: Array, value: Array, x: Array) -> Array:
        sparse = importlib.import_module("jax.experimental.sparse")
        return sparse.BCSR((value, column, start), shape=(len(start) - 1, len(x))) @ x

    def nussinov(self, base: Array) -> Array:
        xp, n = self.xp, len(base)
        i = xp.arange(n)

        def diagonal(span: int, most: Array) -> Array:
            """A stretch that would pass the last base is computed, but JAX drops its store."""
            j = i + span
            paired = xp.roll(most, -1, 0)[i, j - 1] + (base + base[j] == 3)
            splits = most + xp.roll(most, -1, 0)[:, j].T
            split = xp.where((i[:, None] <= i) & (i < j[:, None]), splits, 0).max(1)
            return self.put(most, (i, j), xp.maximum(paired, split))

        return self.repeat(2, n, diagonal, xp.zeros((n, n), np.int32))
