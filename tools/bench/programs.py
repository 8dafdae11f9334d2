"""Times the programs of docs/examples on a GPU, beside the same in plain CuPy.

With `--device cpu`, NumPy and SciPy stand in for CuPy; `--shrink` then keeps the run short.
"""

import argparse
import importlib
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from programs_plain import Plain

sys.path.append(str(Path(__file__).resolve().parents[2] / "docs/examples"))

import fdtd
import heat
import images
import matern
import options
import pairs
import small
import spiking

SECONDS_PER_SIDE = 0.1


class Contest(NamedTuple):
    size: str
    ours: Callable[[], Any]
    plain: Callable[[], Any]
    tolerance: float = 1e-4
    """Of the greatest difference, over the greatest value."""


class Contests:
    """Each public method makes the inputs of one row."""

    def __init__(self, device: str, shrink: int) -> None:
        self.device, self.shrink = device, shrink
        self.xp: Any = importlib.import_module("numpy" if device == "cpu" else "cupy")
        filters = "scipy.ndimage" if device == "cpu" else "cupyx.scipy.ndimage"
        self.plain = Plain(self.xp, importlib.import_module(filters))
        self.random = np.random.default_rng(0)

    def _uniform(self, *shape: int, dtype: Any = np.float32) -> Any:
        return self.xp.asarray(self.random.random(shape, dtype))

    def _spiking(self, kind: str) -> Contest:
        n, steps = 16384 // self.shrink, 500
        start = 10 * self._uniform(n)
        weights = spiking.connect(kind, n, self.device)
        table = self.xp.from_dlpack(spiking.connect("dense", n, self.device)[0])
        return Contest(
            f"{n} neurons, {steps} steps",
            lambda: spiking.simulate(kind, weights, start, steps),
            lambda: self.plain.spiking(table, start, steps),
            tolerance=0,
        )

    def spiking_dense(self) -> Contest:
        return self._spiking("dense")

    def spiking_sparse(self) -> Contest:
        return self._spiking("sparse")

    def spiking_hashed(self) -> Contest:
        return self._spiking("hashed")

    def fdtd(self) -> Contest:
        n, steps, layer = 256 // self.shrink, 40, 16 // self.shrink
        signal = self.xp.asarray(fdtd.pulse(steps, 2).astype(np.float32))

        def solve(advance: Callable[..., Any]) -> Any:
            e, h = (self.xp.zeros((3, n, n, n), np.float32) for _ in "eh")
            advance(e, h, signal, layer)
            return e

        return Contest(
            f"{n}³, {steps} steps", lambda: solve(fdtd.advance), lambda: solve(self.plain.fdtd)
        )

    def blur(self) -> Contest:
        n = 8192 // self.shrink
        given = self._uniform(n, n), self.xp.asarray(images.gaussian(2))
        return Contest(
            f"{n}², 17 taps", lambda: images.blur(*given), lambda: self.plain.blur(*given)
        )

    def resize(self) -> Contest:
        n = 2048 // self.shrink
        image = self._uniform(n, n)
        return Contest(
            f"{n}² to {4 * n}²",
            lambda: images.kernels.resize(image, shape=(4 * n, 4 * n)),
            lambda: self.plain.resize(image, 4),
        )

    def match(self) -> Contest:
        n = 1024 // self.shrink
        image, turned = self._uniform(n, n), images.kernels.rotate(self._uniform(23, 23), angles=36)

        def ours() -> Any:
            score, _ = images.kernels.match(image, turned)
            images.kernels.least(score)
            return score

        return Contest(f"{n}², 23², 36 angles", ours, lambda: self.plain.match(image, turned)[0])

    def _pairs(self, name: str, dims: int, *scalars: float) -> Contest:
        n = 16384 // self.shrink
        given = self._uniform(n, dims), self._uniform(n, dims), self._uniform(n), *scalars
        kernel, plain = pairs.kernels[name], getattr(self.plain, name)
        return Contest(f"{n}² pairs", lambda: kernel(*given), lambda: plain(*given))

    def potential(self) -> Contest:
        return self._pairs("potential", 3, 0.02)

    def gauss_transform(self) -> Contest:
        return self._pairs("gauss_transform", 2, 0.05)

    def born(self) -> Contest:
        return self._pairs("born", 3)

    def options(self) -> Contest:
        n, steps = 65536 // self.shrink**2, 256
        spot, strike, years = (
            60 + 80 * self._uniform(n),
            90 + self._uniform(n),
            1 + self._uniform(n),
        )
        given = spot, strike, years, 0.05, 0.2
        return Contest(
            f"{n} American, {steps} steps",
            lambda: options.kernels.put(*given, True, steps),
            lambda: self.plain.american_put(*given, steps),
        )

    def covariance(self) -> Contest:
        n = 8192 // self.shrink
        given = self._uniform(n, 2, dtype=np.float64), 0.2, 1e-3
        return Contest(
            f"{n}²",
            lambda: matern.kernels.covariance(*given),
            lambda: self.plain.covariance(*given),
            tolerance=1e-12,
        )

    def cholesky(self) -> Contest:
        n = 2048 // self.shrink
        a = matern.kernels.covariance(self._uniform(n, 2, dtype=np.float64), 0.2, 1e-3)
        return Contest(
            f"{n}²", lambda: matern.kernels.cholesky(a), lambda: self.xp.linalg.cholesky(a), 1e-9
        )

    def quadrature(self) -> Contest:
        n = 2**26 // self.shrink**2
        return Contest(
            f"{n}",
            lambda: small.kernels.quadrature(n=n, device=self.device),
            lambda: (4 / (1 + ((self.xp.arange(n) + 0.5) / n) ** 2)).mean(),
            tolerance=1e-12,
        )

    def dot(self) -> Contest:
        a, b = (self._uniform(2**26 // self.shrink**2) for _ in "ab")
        return Contest(f"{len(a)}", lambda: small.kernels.dot(a, b), lambda: a @ b)

    def take(self) -> Contest:
        n = 2**24 // self.shrink**2
        x, at = self._uniform(n), self.xp.asarray(self.random.integers(0, n, n, np.int32))
        return Contest(f"{n} at random", lambda: small.kernels.take(x, at), lambda: x[at], 0)

    def log_add_exp(self) -> Contest:
        n = 8192 // self.shrink
        a, b = self._uniform(n, 1), self._uniform(n)
        return Contest(
            f"{n}×1 and {n}",
            lambda: small.kernels.log_add_exp(a, b),
            lambda: self.xp.logaddexp(a, b),
        )

    def oscillators(self) -> Contest:
        n, m = 441000 // self.shrink**2, 512
        tones = self._uniform(m, dtype=np.float64) / 2, self._uniform(m), self._uniform(m) / n
        return Contest(
            f"{m} tones, {n} samples",
            lambda: small.kernels.oscillators(*tones, n=n),
            lambda: self.plain.oscillators(*tones, n),
        )

    def compaction(self) -> Contest:
        x = self._uniform(2**26 // self.shrink**2)
        return Contest(
            f"{len(x)}, a quarter kept", lambda: small.above(x, 0.75), lambda: x[x > 0.75], 0
        )

    def mesh_grid(self) -> Contest:
        shape = (256 // self.shrink,) * 3
        return Contest(
            f"{shape[0]}³",
            lambda: small.mesh_grid(3)(shape=shape, T="int32", device=self.device),
            lambda: self.xp.indices(shape, np.int32),
            tolerance=0,
        )

    def heat(self) -> Contest:
        n = 8192 // self.shrink
        u = self._uniform(n, n)
        return Contest(f"{n}², a step", lambda: heat.kernels.step(u), lambda: self.plain.heat(u))


def milliseconds(call: Callable[[], Any], wait: Callable[[], None]) -> float:
    """The median by the clock, from an idle device until it is idle again."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_SIDE:
        wait()
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def check(contest: Contest, xp: Any) -> None:
    got, expected = xp.asarray(contest.ours()), xp.asarray(contest.plain())
    if contest.tolerance == 0:
        agree = xp.array_equal(got, expected)
    else:
        agree = abs(got - expected).max() <= contest.tolerance * abs(expected).max()
    if got.shape != expected.shape or not agree:
        raise AssertionError("the two results differ")


def main() -> int:
    names = [name for name in vars(Contests) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--shrink", type=int, choices=[1, 4, 16], default=1, help="divides sizes")
    chosen = parser.parse_args()
    contests = Contests(chosen.device, chosen.shrink)
    wait = contests.xp.cuda.Device().synchronize if chosen.device == "cuda" else lambda: None

    if chosen.device == "cuda":
        print(contests.xp.cuda.runtime.getDeviceProperties(0)["name"].decode(), end="\n\n")
    print("| Program | Size | ndkernel | Plain | Gain |\n|---|---|--:|--:|--:|")
    failures = 0
    for name in chosen.only:
        try:
            contest = getattr(contests, name)()
            check(contest, contests.xp)
            ours, plain = milliseconds(contest.ours, wait), milliseconds(contest.plain, wait)
            cells = name, contest.size, f"{ours:.3g}", f"{plain:.3g}", f"{plain / ours:.1f}×"
            print("|", " | ".join(cells), "|", flush=True)
        except Exception:
            print(f"{name}: {traceback.format_exc(limit=-2)}", file=sys.stderr)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
