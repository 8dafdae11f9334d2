"""The streams of docs/language/random.md: their values, for ever, and their statistics."""

import numpy as np
import pytest
import scipy.stats

from ndkernel import CompileError, nd_kernel

MASK = 2**32 - 1
# From the file kat_vectors of Random123, by D. E. Shaw Research: counter, key and result.
KNOWN_ANSWERS = [
    ([0, 0, 0, 0], [0, 0], [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([MASK] * 4, [MASK] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]
PHILOX = nd_kernel("""(uint32[n,4] y) << [i in n] << (uint32[n,4] counter, uint32[n,2] key):
    y(i) = philox(counter(i), key(i));""")
DRAWS = nd_kernel("""
    (float32[n] u, float64[n] v, float32[n] x, float64[n] y, int64[n] k) << [i in n]
    << (uint64[n] seed, uint64[n] a, uint32[n] b, uint32[n] c, int64[n] high):
        u(i) = uniform(seed(i), a(i), b(i), c(i));
        v(i) = uniform<float64>(seed(i), a(i), b(i), c(i));
        x(i) = normal(seed(i), a(i), b(i), c(i));
        y(i) = normal<double>(seed(i), a(i), b(i), c(i));
        k(i) = randint(high(i), seed(i), a(i), b(i), c(i));""")


def test_philox_gives_the_published_answers(device):
    counters, keys, answers = map(list, zip(*KNOWN_ANSWERS * 11, strict=True))
    assert np.asarray(PHILOX(counters, keys, device=device)).tolist() == answers


def bits_of(constant, seed, a, b, c):
    """The 128 bits that the manual says a function starts from."""
    key = seed ^ constant
    words = PHILOX([[a & MASK, a >> 32, b, c]], [[key & MASK, key >> 32]], device="interp")
    return int.from_bytes(words.astype(">u4").tobytes())


def box_muller(u, v):
    return np.sqrt(-2 * np.log(u)) * np.exp(2j * np.pi * v)


def test_the_streams_are_as_the_manual_defines_them(device):
    rng = np.random.default_rng(0)
    places = [rng.integers(0, 2**bits, 50, f"uint{bits}") for bits in (64, 64, 32, 32)]
    high = np.append(rng.integers(2**63, size=46) >> np.arange(46), [0, -5, 1, 2**63 - 1])
    u, v, x, y, k = map(np.asarray, DRAWS(*places, high, device=device))
    for i, place in enumerate(zip(*(each.tolist() for each in places), strict=True)):
        seed, a, b, c = place
        word = bits_of(0x082EFA98EC4E6C89, seed, a >> 2, b, c) >> 32 * (3 - a % 4) & MASK
        assert (u[i], v[i]) == (
            (word >> 8) / 2**24,
            (bits_of(0x243F6A8885A308D3, *place) >> 75) / 2**53,
        )
        pair = bits_of(0x3F84D5B5B5470917, seed, a >> 2, b, c) >> 32 * (2 - (a & 2)) & 2**64 - 1
        point = box_muller(((pair >> 33) + 1) / 2**31, ((pair & MASK) >> 8) / 2**24)
        assert x[i] == pytest.approx(point.imag if a % 2 else point.real, abs=1e-5)
        bits = bits_of(0x13198A2E03707344, *place)
        point = box_muller(((bits >> 75) + 1) / 2**53, (bits % 2**64 >> 11) / 2**53)
        assert y[i] == pytest.approx(point.real, abs=1e-14)
        assert k[i] == bits_of(0x452821E638D01377, *place) * max(int(high[i]), 0) >> 128


def test_the_streams_never_change(device):
    kernel = nd_kernel("""(float64[2,3] y, int64[2] k) << [i in 2] << (int32 seed):
        y(i) = {uniform(seed, i), uniform<float64>(seed, i, 2), normal<float64>(seed, i, 2, 3)};
        k(i) = randint(1000000, seed, i);""")
    y, k = map(np.asarray, kernel(-7, device=device))
    assert y[:, :2].tolist() == FROZEN_UNIFORM
    assert y[:, 2].tolist() == pytest.approx(FROZEN_NORMAL, abs=1e-14)
    assert k.tolist() == FROZEN_INTEGERS
    x = nd_kernel("(float32[4] x) << [i in 4] << (): x(i) = normal(-7, i + 5, 2, 3);")
    assert x(device=device).tolist() == pytest.approx(
        [0.098857, -1.442371, -1.561973, -1.140427], abs=2e-6
    )


FROZEN_UNIFORM = [
    [0.6454015374183655, 0.4709712628874476],
    [0.4335455894470215, 0.6930716143481872],
]
FROZEN_NORMAL = [0.7961840655312601, 0.28134764629403963]
FROZEN_INTEGERS = [816268, 717534]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("along", ["seed", "a", "high a", "b", "c"])
def test_draws_along_each_argument_are_independent_and_well_spread(along, device):
    """Each test has a chance of 1e-4 to reject a true sample, and the samples never change."""
    n = 2**18
    places = {"seed": np.zeros(n, "u8"), "a": np.zeros(n, "u8")}
    places |= {"b": np.zeros(n, "u4"), "c": np.zeros(n, "u4")}
    varied = places[along.removeprefix("high ")]
    varied[:] = np.arange(n) << (32 if along == "high a" else 0)
    u, v, x, y, k = DRAWS(**places, high=np.full(n, 1000), device=device)
    assert u.max() < 1
    assert scipy.stats.chisquare(np.bincount(k)).pvalue > 1e-4
    for tail in (y > 3, y < -3):
        assert scipy.stats.binomtest(tail.sum(), n, scipy.stats.norm.sf(3)).pvalue > 1e-4
    flat = [u, v * 2**30 % 1, scipy.stats.norm.cdf(x), scipy.stats.norm.cdf(y)]
    for sample in flat:
        assert scipy.stats.kstest(sample, "uniform").pvalue > 1e-4
        for lag in (1, 2, 32, 1024):
            pairs = sample.reshape(-1, 2, lag).swapaxes(0, 1).reshape(2, -1)
            assert is_even(pairs)
    assert is_even([u, flat[2]])
    assert is_even([u, k / 1000], bins=10)
    places["seed"] += 1 if along != "seed" else n
    assert is_even([u, DRAWS(**places, high=np.full(n, 1000), device=device)[0]])


def is_even(pairs, bins=16):
    counts = np.histogram2d(*pairs, bins, [[0, 1], [0, 1]])[0]
    return scipy.stats.chisquare(counts.ravel()).pvalue > 1e-4


@pytest.mark.parametrize("draw", ["uniform(1, i)", "normal<float64>(1, i)", "randint(n, 1, i)"])
@pytest.mark.usefixtures("records")
def test_draws_vectorise(draw):
    kernel = nd_kernel(f"(float64[n] y) << [i in n] << (): y(i) = {draw};")
    assert "VectorAxis" in kernel.explain(n=2**20, device="cpu")


@pytest.mark.parametrize(
    "index", ["i * m + j", "j - 5", "2 * j + i", "4 * i - j", "(i << 34) + j + 3"]
)
@pytest.mark.parametrize("m", [1024, 1026])
def test_neighbours_that_share_a_counter_get_their_own_numbers(index, m, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "magnify=256")
    kernel = nd_kernel(
        f"(float32[n,m] y) << [i in n, j in m] << (): y(i, j) = uniform(3, {index});"
    )
    assert kernel(n=5, m=m, device=device).tolist() == kernel(n=5, m=m, device="interp").tolist()


def test_a_random_index_needs_no_check():
    kernel = nd_kernel("(float32[n] y) << [i in n] << (float32[n] x): y(i) = x(randint(n, 1, i));")
    assert "`x(randint(n, 1, i))` is proved in range" in kernel.explain()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("uniform(0.5, 1)", "`uniform` takes integers, not float64"),
        ("normal<float16>(1)", "`normal` takes float32 or float64, not float16"),
        ("randint(highest<uint64>(), 1)", "`randint` takes a bound that fits int64"),
        ("uniform()", "`uniform` takes 1 to 4 arguments but is given 0"),
        ("randint<int32>(5, 1)", "`randint` takes no types"),
        ("philox({1, 2, 3}, {1, 2})(0)", "one size is 4, and the other 3"),
        ("philox({1, 2, 3, 4}, {1, 2.5})(0)", "each word of `philox` must be an integer"),
    ],
)
def test_bad_calls_are_explained(call, message):
    with pytest.raises(CompileError, match=message):
        nd_kernel(f"(float32 y) << [] << (): y = {call};")
