"""Small programs: quadrature, dot, take, an operator, oscillators, compaction and a mesh grid."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from common import Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


@functools.cache
def mesh_grid(rank: int) -> ndkernel.Kernel:
    """A kernel like `np.indices`. It needs an index for each axis, so its source is generated."""
    dims, indices = (", ".join(f"{name}{axis}" for axis in range(rank)) for name in "ni")
    body = "".join(f"grid({axis}, {indices}) = T(i{axis});" for axis in range(rank))
    return ndkernel.nd_kernel(f"<T> (T[{rank}, {dims}] grid) << [{dims}] << (): {body}")


def main(device: str) -> Draw:
    x = ndkernel.to_device(np.array([3, -1, 4, -1, 5], np.float32), device)
    print(f"pi: {float(kernels.quadrature(n=1_000_000, device=device)):.11f}")
    print("dot:", np.asarray(kernels.dot(x, x)))
    print("take:", np.asarray(kernels.take(x, [[4, 0], [2, 2]])).tolist())
    print("broadcast:", kernels.log_add_exp(x, [[0], [1]]).shape)
    print(f"log_sum_exp: {kernels.log_sum_exp([[1000, 1000]], device=device).item():.3f}")
    kept, count = kernels.above(x, 0)
    print("above 0:", kept.tolist()[: int(count)])
    print("mesh grid:", np.asarray(mesh_grid(2)(shape=(2, 2), T="uint8", device=device)).tolist())

    rate, odd = 44100, np.arange(1, 100, 2, dtype=np.float32)
    tones = odd.astype(np.float64) * 110 / rate, 1 / odd, odd * 10 / rate
    sound = kernels.oscillators(*tones, n=rate // 10, device=device)

    def draw(figure: Any) -> None:
        axes = figure.add_subplot(title="Fifty fading oscillators", xlabel="time, ms", xmargin=0)
        axes.plot(np.arange(len(sound)) * 1000 / rate, sound)
        figure.set_figheight(2.2)

    return draw


if __name__ == "__main__":
    run(main, __doc__)
