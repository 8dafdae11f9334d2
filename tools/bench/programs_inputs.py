"""The inputs of each program of docs/examples, and the call that runs it."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ndkernel

EXAMPLES = Path(__file__).resolve().parents[2] / "docs/examples"
sys.path.append(str(EXAMPLES))

import fdtd  # noqa: E402
import flow  # noqa: E402
import heat  # noqa: E402
import images  # noqa: E402
import inversion  # noqa: E402
import matern  # noqa: E402
import molecules  # noqa: E402
import multigrid  # noqa: E402
import options  # noqa: E402
import pairs  # noqa: E402
import small  # noqa: E402
import spiking  # noqa: E402

KICKS = "(bool[m,n] y) << [t in m, i in n] << (): y(t, i) = uniform(1, i, t) < 0.25;"


class Contest(NamedTuple):
    size: str
    ours: Callable[..., Any]
    given: tuple[Any, ...]
    """The arguments of every side."""
    tolerance: float = 1e-4
    """Of the greatest difference, over the greatest value."""
    plain: str = ""
    """The peers' method, if it has another name than the row."""


class Contests:
    """Each public method makes the inputs of one row."""

    def __init__(self, xp: Any, device: str, shrink: int) -> None:
        self.xp, self.device, self.shrink = xp, device, shrink
        self.random = np.random.default_rng(0)

    def _uniform(self, *shape: int, dtype: Any = np.float32) -> Any:
        return self.xp.asarray(self.random.random(shape, dtype))

    def _spiking(self, kind: str) -> Contest:
        """The peers are handed their random input, so that the spikes can be compared."""
        n, steps = 16384 // self.shrink, 500
        weights = spiking.connect(kind, n, self.device)
        table = self.xp.from_dlpack(spiking.connect("dense", n, self.device)[0])
        kicks = self.xp.asarray(ndkernel.nd_kernel(KICKS)(m=steps, n=n, device="cpu"))
        return Contest(
            f"{n} neurons, {steps} steps",
            lambda start, *_: spiking.kernels[kind](start, *weights, steps=steps),
            (10 * self._uniform(n, 2), table, kicks),
            tolerance=0,
            plain="spiking",
        )

    def spiking_dense(self) -> Contest:
        return self._spiking("dense")

    def spiking_sparse(self) -> Contest:
        return self._spiking("sparse")

    def spiking_hashed(self) -> Contest:
        return self._spiking("hashed")

    def fdtd(self) -> Contest:
        n, steps = 256 // self.shrink, 40
        signal = self.xp.asarray(fdtd.pulse(steps, 2).astype(np.float32))

        def ours(n: int, signal: Any, layer: int) -> Any:
            return fdtd.kernels.advance(self.xp.zeros((3, n, n, n), np.float32), signal, layer)[0]

        return Contest(f"{n}³, {steps} steps", ours, (n, signal, 16 // self.shrink))

    def flow(self) -> Contest:
        n, steps = 2048 // self.shrink, 100
        y, x = self.xp.ogrid[:n, : 2 * n]
        solid = (y == 0) | (self.xp.hypot(x - n / 2, y - n / 2) < n / 10)
        return Contest(
            f"{n}×{2 * n}, {steps} steps",
            lambda *given: flow.kernels.flow(*given)[1],
            (solid, 0.1, 0.02, 3e-6, steps),
            tolerance=1e-3,
        )

    def molecules(self) -> Contest:
        k, steps = {1: 32, 4: 10, 16: 7}[self.shrink], 20
        side = k * molecules.SPACING
        return Contest(
            f"{k**3} atoms, {steps} steps",
            lambda x, v, *rest: molecules.kernels.move(x.copy(), v.copy(), *rest)[1],
            (*map(self.xp.asarray, molecules.crystal(k)), side, int(side / 2.5), 0.004, steps),
            tolerance=1e-9,
        )

    def multigrid(self) -> Contest:
        n, cycles = 2048 // self.shrink + 1, 8
        return Contest(
            f"{n}², {cycles} cycles",
            lambda *given: multigrid.kernels.solve(*given)[0],
            (self._uniform(n, n, dtype=np.float64), cycles),
            tolerance=1e-9,
        )

    def inversion(self) -> Contest:
        n, steps = 65536 // self.shrink**2, 1000
        misfit = inversion.kernels.misfit.options(wrt=["speed"])
        speed, observed = (self._uniform(*s, dtype=np.float64) for s in [(n,), (steps, n // 8)])
        return Contest(
            f"A gradient of {n} points, {steps} steps",
            lambda *given: misfit.vjp(*given)[1](1)[0],
            (0.6 + speed / 5, observed),
            tolerance=1e-9,
        )

    def layer(self) -> Contest:
        b, c = 65536 // self.shrink**2, 256
        curve = ndkernel.load(EXAMPLES / "training.ndk").curve.options(wrt=["values"])
        return Contest(
            f"The gradient of {c} curves, a batch of {b}",
            lambda x, values, slopes: curve.vjp(x, values)[1](slopes)[1],
            (6 * self._uniform(b, c) - 3, self._uniform(c, 13), self._uniform(b, c)),
        )

    def heat(self) -> Contest:
        n, steps = 8192 // self.shrink, 48
        return Contest(f"{n}², {steps} steps", heat.kernels.diffuse, (self._uniform(n, n), steps))

    def options(self) -> Contest:
        n, steps = 65536 // self.shrink**2, 256
        terms = 60 + 80 * self._uniform(n), 90 + self._uniform(n), 1 + self._uniform(n)
        return Contest(
            f"{n} American, {steps} steps",
            lambda *given: options.kernels.put(*given, True, steps),
            (*terms, 0.05, 0.2),
        )

    def covariance(self) -> Contest:
        n = 8192 // self.shrink
        return Contest(
            f"{n}², of order 5/2",
            lambda points, *rest: matern.kernels.covariance(points, 5, *rest),
            (self._uniform(n, 2, dtype=np.float64), 0.2, 1e-3),
            tolerance=1e-12,
        )

    def cholesky(self) -> Contest:
        n = 2048 // self.shrink
        a = matern.kernels.covariance(self._uniform(n, 2, dtype=np.float64), 5, 0.2, 1e-3)
        return Contest(f"{n}²", matern.kernels.cholesky, (a,), 1e-9)

    def blur(self) -> Contest:
        n = 8192 // self.shrink
        given = self._uniform(n, n), self.xp.asarray(images.gaussian(2))
        return Contest(f"{n}², 17 taps", images.blur, given)

    def resize(self) -> Contest:
        n = 2048 // self.shrink
        return Contest(
            f"{n}² to {4 * n}²",
            lambda image, k: images.kernels.resize(image, shape=(k * n, k * n)),
            (self._uniform(n, n), 4),
        )

    def match(self) -> Contest:
        n = 1024 // self.shrink

        def ours(image: Any, turned: Any) -> Any:
            score, _ = images.kernels.match(image, turned)
            images.kernels.least(score)
            return score

        given = self._uniform(n, n), images.kernels.rotate(self._uniform(23, 23), angles=36)
        return Contest(f"{n}², 23², 36 angles", ours, given)

    def _pairs(self, name: str, dims: int, *scalars: float) -> Contest:
        n = 16384 // self.shrink
        given = self._uniform(n, dims), self._uniform(n, dims), self._uniform(n), *scalars
        return Contest(f"{n}² pairs", pairs.kernels[name], given)

    def potential(self) -> Contest:
        return self._pairs("potential", 3, 0.02)

    def gauss_transform(self) -> Contest:
        return self._pairs("gauss_transform", 2, 0.05)

    def born(self) -> Contest:
        return self._pairs("born", 3)

    def quadrature(self) -> Contest:
        n = 2**26 // self.shrink**2
        kernel = small.kernels.quadrature.options(device=self.device)
        return Contest(f"{n}", lambda n: kernel(n=n), (n,), 1e-12)

    def dot(self) -> Contest:
        n = 2**26 // self.shrink**2
        return Contest(f"{n}", small.kernels.dot, (self._uniform(n), self._uniform(n)))

    def take(self) -> Contest:
        n = 2**24 // self.shrink**2
        given = self._uniform(n), self.xp.asarray(self.random.integers(0, n, n, np.int32))
        return Contest(f"{n} at random", small.kernels.take, given, 0)

    def log_add_exp(self) -> Contest:
        n = 8192 // self.shrink
        given = self._uniform(n, 1), self._uniform(n)
        return Contest(f"{n}×1 and {n}", small.kernels.log_add_exp, given)

    def log_sum_exp(self) -> Contest:
        n = 8192 // self.shrink
        return Contest(f"{n}²", small.kernels.log_sum_exp, (self._uniform(n, n),))

    def oscillators(self) -> Contest:
        n, m = 441000 // self.shrink**2, 512
        tones = self._uniform(m, dtype=np.float64) / 2, self._uniform(m), self._uniform(m) / n
        return Contest(
            f"{m} tones, {n} samples",
            lambda *given: small.kernels.oscillators(*given[:-1], n=n),
            (*tones, n),
        )

    def compaction(self) -> Contest:
        n = 2**26 // self.shrink**2

        def ours(x: Any, limit: float) -> Any:
            kept, count = small.kernels.above(x, limit)
            return kept[: int(count)]

        return Contest(f"{n}, a quarter kept", ours, (self._uniform(n), 0.75), 0)

    def mesh_grid(self) -> Contest:
        n = 256 // self.shrink
        kernel = small.mesh_grid(3).options(device=self.device)
        return Contest(f"{n}³", lambda n: kernel(shape=(n, n, n), T="int32"), (n,), 0)
