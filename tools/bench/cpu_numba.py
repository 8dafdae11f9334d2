"""The workloads in parallel Numba. Each takes its inputs, then its outputs that are not inputs."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange

Array = Any
f32 = np.float32
BLOCKS = 64


def parallel(function: Callable[..., None]) -> Any:
    return numba.njit(parallel=True, fastmath=True, error_model="numpy", cache=True)(function)


@parallel
def log_product(a: Array, b: Array, y: Array) -> None:
    for i in prange(len(a)):
        y[i] = a[i] * np.log(abs(a[i])) * b[i] * np.log(abs(b[i]))


@parallel
def mesh_grid(y: Array) -> None:
    for i in prange(y.shape[1]):
        for j in range(y.shape[2]):
            y[0, i, j] = i
            y[1, i, j] = j


@parallel
def outer_product(a: Array, b: Array, y: Array) -> None:
    for i in prange(len(a)):
        for j in range(len(b)):
            y[i, j] = a[i] * b[j]


@parallel
def funky_product(foo: Array, bar: Array, scalar: float, y: Array, count: Array) -> None:
    for row in prange(y.shape[0]):
        y[row] = 0
        for i in range(len(foo)):
            for j in range(0, 8, 2):
                for k in range(y.shape[1]):
                    y[row, k] += f32(np.uint32(foo[i, row, k] * bar[j, row, k])) * f32(scalar)
    count[()] = y.size


@parallel
def broadcast_add(a: Array, b: Array, y: Array) -> None:
    for i in prange(a.shape[0]):
        for j in range(a.shape[1]):
            for k in range(3):
                y[i, j, k] = a[i, j, k] + b[0, 0, k]


@parallel
def neuron_update(v: Array, ge: Array, gi: Array) -> None:
    for i in prange(len(v)):
        v[i] += f32(0.0001) * ((ge[i] + gi[i] - (v[i] + f32(0.049))) / f32(0.02))
        ge[i] += f32(0.0001) * (-ge[i] / f32(0.005))
        gi[i] += f32(0.0001) * (-gi[i] / f32(0.01))


@parallel
def threshold(v: Array, limit: float, spikes: Array, count: Array) -> None:
    share = len(v) // BLOCKS + 1
    counts = np.empty(BLOCKS, np.int64)
    for block in prange(BLOCKS):
        part, passed = v[block * share : (block + 1) * share], 0
        for i in range(len(part)):
            passed += part[i] > f32(limit)
        counts[block] = passed
    ends = np.cumsum(counts)
    for block in prange(BLOCKS):
        at, i = ends[block] - counts[block], block * share
        while at < ends[block]:
            spikes[at] = i
            at += v[i] > f32(limit)
            i += 1
    count[()] = ends[-1]


@parallel
def propagate(v: Array, spikes: Array, weights: Array) -> None:
    for block in prange((len(v) + 1023) // 1024):
        part = v[block * 1024 : (block + 1) * 1024]
        for spike in spikes:
            row = weights[spike, block * 1024 :]
            for i in range(len(part)):
                part[i] += row[i]


@parallel
def dot(a: Array, b: Array, y: Array) -> None:
    total = f32(0)
    for i in prange(len(a)):
        total += a[i] * b[i]
    y[()] = total


@parallel
def column_sum(x: Array, y: Array) -> None:
    share = len(x) // BLOCKS + 1
    partial = np.empty((BLOCKS, len(y)), f32)
    for block in prange(BLOCKS):
        partial[block] = 0
        for i in range(block * share, min((block + 1) * share, len(x))):
            for j in range(len(y)):
                partial[block, j] += x[i, j]
    y[:] = partial.sum(axis=0)


@parallel
def softmax(x: Array, y: Array) -> None:
    for i in prange(len(x)):
        top, total = x[i, 0], f32(0)
        for j in range(x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            y[i, j] = np.exp(x[i, j] - top)
            total += y[i, j]
        for j in range(x.shape[1]):
            y[i, j] /= total


@parallel
def laplace3d(x: Array, y: Array) -> None:
    p, q, r = x.shape
    for i in prange(p):
        for j in range(q):
            a, b = x[max(np.int64(i) - 1, 0), j], x[min(np.int64(i) + 1, p - 1), j]
            c, d, e = x[i, max(j - 1, 0)], x[i, min(j + 1, q - 1)], x[i, j]
            for k in range(r - 2):
                across = a[k + 1] + b[k + 1] + c[k + 1] + d[k + 1]
                y[i, j, k + 1] = across + e[k] + e[k + 2] - f32(6) * e[k + 1]
            for k, inner in ((0, 1), (r - 1, r - 2)):
                y[i, j, k] = a[k] + b[k] + c[k] + d[k] + e[inner] - f32(5) * e[k]


@parallel
def blur_rows(x: Array, w: Array, y: Array) -> None:
    m = x.shape[1]
    for i in prange(len(x)):
        for j in range(m - 16):
            total = f32(0)
            for t in range(17):
                total += w[t] * x[i, j + t]
            y[i, j + 8] = total
        for edge in range(16):
            j, total = edge if edge < 8 else m - 16 + edge, f32(0)
            for t in range(17):
                total += w[t] * x[i, min(max(j + t - 8, 0), m - 1)]
            y[i, j] = total


@parallel
def blur_columns(x: Array, w: Array, y: Array) -> None:
    for i in prange(len(x)):
        y[i] = 0
        for t in range(len(w)):
            row, weight = x[min(max(np.int64(i) + t - len(w) // 2, 0), len(x) - 1)], w[t]
            for j in range(len(row)):
                y[i, j] += weight * row[j]


@parallel
def transpose(x: Array, y: Array) -> None:
    n, m = x.shape
    for block in prange((m + 31) // 32):
        for first in range(0, n, 32):
            for j in range(block * 32, min(block * 32 + 32, m)):
                for i in range(first, min(first + 32, n)):
                    y[j, i] = x[i, j]


@parallel
def histogram(x: Array, y: Array) -> None:
    share = len(x) // BLOCKS + 1
    partial = np.empty((BLOCKS, 256), np.uint32)
    for block in prange(BLOCKS):
        partial[block] = 0
        for value in x[block * share : (block + 1) * share]:
            partial[block, value] += 1
    y[:] = partial.sum(axis=0)


@parallel
def take(x: Array, index: Array, y: Array) -> None:
    for i in prange(len(y)):
        y[i] = x[index[i]]


@parallel
def potential(x: Array, y: Array, z: Array, mass: Array, phi: Array) -> None:
    for i in prange(len(x)):
        total = f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[i] - x[j], y[i] - y[j], z[i] - z[j]
            total += mass[j] / np.sqrt(dx * dx + dy * dy + dz * dz + f32(1e-3))
        phi[i] = mass[i] * total


@parallel
def flop_rate(a: Array, steps: int, y: Array) -> None:
    for block in prange((len(a) + 511) // 512):
        part, beta = a[block * 512 : (block + 1) * 512], y[block * 512 : (block + 1) * 512]
        beta[:] = 1
        for _ in range(steps):
            for i in range(len(part)):
                beta[i] = beta[i] * part[i] + 2
        for i in range(len(part)):
            beta[i] = -beta[i]
