"""Code that LLVM or NVIDIA's assembler would compile wrongly, if the compiler let them."""

import itertools

import numpy as np
import pytest

from ndkernel import nd_kernel


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("header", ["[i in n] << ({}):", "[] << ({}): for (i in n)"])
def test_a_branch_loads_an_element_before_it_stores_there(header, dtype, device):
    header = header.format(f"{dtype}[n] x, {dtype}[n] c")
    kernel = nd_kernel(f"""({dtype}[n] y, {dtype}[n] x) << {header} {{
        {dtype} t = 7;
        if (c(i) > 0) {{ t = x(i); x(i) = c(i); }}
        y(i) = t;
    }}""")
    for n in (8, 67, 1000, 30_000):
        c = np.resize([2, 3, 0], n).astype(dtype)
        y, x = kernel(np.ones(n, dtype), c, device=device)
        np.testing.assert_array_equal(y, np.where(c > 0, 1, 7))
        np.testing.assert_array_equal(x, np.where(c > 0, c, 1))


@pytest.mark.parametrize(("source", "to"), [("float32", "float64"), ("float64", "float32")])
@pytest.mark.parametrize(
    ("choice", "signs"),
    [
        ("a < 0 ? {T}(0) : {T}(a)", [True, False]),
        ("a > 0 ? {T}(0) : {T}(a)", [True, False]),
        ("a < 0 ? {T}(a) : {T}(0)", [False, False]),
        ("{T}(a) < 0 ? {T}(0) : {T}(a)", [True, False]),
        ("-a < 0 ? {T}(0) : {T}(a)", [True, False]),
        ("a; if (y(i) < 0) y(i) = 0", [True, False]),
        ("a; if (a < 0) y(i) = 0", [True, False]),
        ("a < b ? {T}(b) : {T}(a)", [True, False]),
        ("a > b ? {T}(a) : {T}(b)", [False, True]),
    ],
)
def test_a_choice_of_converted_zeros_keeps_the_sign(choice, signs, source, to, device):
    kernel = nd_kernel(f"""({to}[n] y) << [i in n] << ({source}[n] x, {source}[n] z):
        auto a = x(i), b = z(i);
        y(i) = {choice.format(T=to)};""")
    for n in (2, 66, 30_000):
        x = np.resize([-0.0, 0.0], n).astype(source)
        np.testing.assert_array_equal(np.signbit(kernel(x, -x, device=device)), np.resize(signs, n))


def test_a_shift_into_the_sign_bit_stays_negative_when_widened(device):
    kernel = nd_kernel("""(int64[n] y) << [i in n] << (int32[n] x):
        int32 t = -(x(i) > 0);
        y(i) = int64(t << 31) + t;""")
    assert kernel(np.int32([1, 0]), device=device).tolist() == [-(2**31) - 1, 0]


@pytest.mark.parametrize(("name", "extremum"), [("min", np.minimum), ("max", np.maximum)])
def test_an_extremum_of_three_keeps_a_negation(name, extremum, device):
    kernel = nd_kernel(f"""(int32[n] y, int32[n] z) << [i in n] << (int32[3,n] x):
        y(i) = {name}(x(0, i), {name}(x(1, i), -x(2, i)));
        int32 t = 0, best = x(0, i);
        for (k in 31) {{ t -= x(1, i); best = {name}(best, t); }}
        z(i) = best;""")
    a, b, c = x = np.random.default_rng(0).integers(-50, 50, (3, 1000), np.int32)
    y, z = kernel(x, device=device)
    np.testing.assert_array_equal(y, extremum(a, extremum(b, -c)))
    np.testing.assert_array_equal(z, extremum(a, extremum(-b, -31 * b)))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_absolute_value_of_the_lowest_integer_is_negative(dtype, device):
    kernel = nd_kernel("""<T>(T[n] y, T[n] z) << [i in n] << (T[n] x):
        y(i) = sign(abs(x(i)));
        z(i) = min(abs(x(i)), 0);""")
    lowest = np.iinfo(dtype).min
    y, z = kernel(np.array([lowest, -3, 0], dtype), device=device)
    assert (y.tolist(), z.tolist()) == ([-1, 1, 0], [lowest, 0, 0])


def test_a_difference_of_shifts_is_no_rotation(device):
    kernel = nd_kernel("""(uint64[n] y, uint64[n] z) << [i in n] << (uint64[n] x):
        y(i) = (x(i) >> 38) - (x(i) << 26);
        uint64 r = x(i);
        for (k in 65) r = (r >> ((k + 26) & 63)) - (r << ((38 - k) & 63));
        z(i) = r;""")
    r = x = np.random.default_rng(0).integers(0, 2**64, 67, np.uint64)
    x[:4] = [0, 1, 64, 2**38]
    for k in range(65):
        r = (r >> (k + 26) % 64) - (r << (38 - k) % 64)
    np.testing.assert_array_equal(kernel(x, device=device), [(x >> 38) - (x << 26), r])


def test_a_high_half_less_a_wide_integer_keeps_its_carry(device):
    kernel = nd_kernel("""(int64[n] u, int64[n] s) << [i in n] << (int64[n] x, int64[n] z):
        u(i) = int64(uint16(x(i))) / 1000 - z(i);
        s(i) = int64(uint32(int64(int32(x(i))) * 1234567 >> 32)) - z(i);""")
    x, z = np.int64([0, 5, 1000, 65535, 7]), np.int64([0, 2**32, 0, -(2**32), 1])
    wanted = [x // 1000 - z, (x * 1234567 >> 32) - z]
    np.testing.assert_array_equal(kernel(x, z, device=device), wanted)


def test_a_factor_stays_out_of_a_high_half(device):
    kernel = nd_kernel("""(int32[n] y) << [i in n] << (int64[n] x, int32[m] z, int32[n] count):
        int32 r = 0;
        int64 a = x(i);
        for (k in count(i)) r = r * r + 12345 * int32(a * z(k) >> 32);
        y(i) = r;""")
    x, z = np.int64([65535, -(2**40) - 7, 3**30]), np.int32([4, -9, 2**30])
    r = np.zeros(3, np.int32)
    for factor in z:
        r = r * r + 12345 * np.int32(x * factor >> 32)
    np.testing.assert_array_equal(kernel(x, z, np.int32([3, 3, 3]), device=device), r)


def test_a_factor_stays_out_of_a_high_half_in_a_shared_loop(device):
    """With so few items, threads share the loop, and the assembler does not unroll it."""
    kernel = nd_kernel("""(int32[n] y) << [i in n] << (int32[n] x):
        int32 a = 7, b = x(i);
        for (k in b & 7) { int32 step = k - 2; a = -1220437756 * int32(int64(b) * step >> 32); }
        y(i) = a;""")
    x = np.resize(np.int32([65535, -1, 8]), 256)
    np.testing.assert_array_equal(kernel(x, device=device), np.resize([0, 1220437756, 7], 256))


def test_an_unsigned_bound_says_nothing_of_the_sign(device):
    kernel = nd_kernel("(int32 y) << [] << (uint32 a): y = min(int32(max(a, 34u)), 0) & 255;")
    assert kernel(0xB6CDA2B1, device=device) == 0xB1


def test_a_choice_of_constants_is_shifted_out(device):
    kernel = nd_kernel("""(uint64 y) << [] << (int32 a, uint32 count):
        y = (a > 0 ? 2ul : 5ul) << int64(max(count, 2147483648));""")
    assert kernel(1, 3, device=device) == 0


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("zero", ["-T(a && b)", "-(b > 0 ? T(1) : 0)", "T(a) > 1 ? T(1) : -T(0)"])
def test_a_negated_truth_value_keeps_the_sign_of_its_zero(zero, dtype, device):
    kernel = nd_kernel(f"(T y) << [] << (uint64 a, int8 b): y = {zero};".replace("T", dtype))
    assert np.signbit(kernel(1, 0, device=device))


@pytest.mark.parametrize("test", ["abs(x(i)) > -64", "abs(x(i)) + 1 > 0", "-abs(x(i)) < 1"])
def test_a_nan_fails_a_test_that_all_numbers_pass(test, device):
    kernel = nd_kernel(f"(bool[n] y) << [i in n] << (float32[n] x): y(i) = {test};")
    assert kernel(np.float32([np.nan, -2]), device=device).tolist() == [False, True]


@pytest.mark.parametrize(
    ("first", "update", "wanted"),
    [
        (4, "r = max(min(r, int32(4u >> s) - x(0)), 0)", 5),
        (4, "r = min(r, int32(4u >> s) - x(0))", 5),
        (4, "r = min(r, (int32(4u >> s) - x(0)) << (s & 1))", 5),
        (4, "r = min(r, (15 - (1 << s)) * x(1))", -5),
        (1, "r += min(int32(max(uint32(x(0)), 34u) << (s - 1)), 0) & 255", 99 + 251),
        (1, "r += int32((x(0) > s ? 1ul << s : 5ul) << (64 * s))", 99),
        (4, "r += abs(f(0)) > -float32(1 << s)", 99),
        (4, "r = min(r, (int32(4u >> s) - x(0)) + (x(1) & int32(4u >> s)))", 5),
        (4, "r = min(r, x(0) * ((x(1) & int32(4u >> s)) - 1))", 0),
        (4, "r = min(r, x(0) * (((x(1) ^ int32(1u >> s)) - x(1)) - 1))", 5),
        (4, "r = min(r, x(0) * int32((-0x1234567l << s) * 3 >> 32))", 5),
        (1, "r += min(int32(max(uint32(x(0)), 34u) + (uint32(x(1)) & 1u >> s)), 0) & 255", 350),
        (4, "r += abs(f(0)) > -float32((x(0) & int32(4u >> s)) + 1)", 99),
    ],
)
def test_constants_that_only_the_assembler_folds(first, update, wanted, device):
    kernel = nd_kernel(f"""(int32 y) << [] << (int32[3] x, float32[1] f):
        int32 r = x(2), s = {first};
        while (s > 0) {{ {update}; s /= 2; }}
        y = r;""")
    assert kernel(np.int32([-5, 5, 99]), np.float32([np.nan]), device=device) == wanted


def test_a_long_chain_of_choices_in_a_loop_compiles(device):
    chain = "".join(f"v = x(i, j, {k}) >= v ? x(i, j, {k}) : v;" for k in range(48))
    kernel = nd_kernel(f"""(float32[n] y) << [i in n] << (float32[n,8,48] x) @strict:
        float32 v = 0;
        int64 j = 0;
        while (j < 8) {{ {chain} j++; }}
        y(i) = v;""")
    x = np.asfortranarray(np.random.default_rng(0).random((3, 8, 48), np.float32))
    np.testing.assert_array_equal(kernel(x, device=device), x.max((1, 2)))


def check_a_long_chain_of_nested_branches():
    kernel = nd_kernel("""(float16[n] y) << [i in n]
        << (float16[n,m] x, int32[n] side, bool[m] skip) @strict:
        float16 v = 0;
        for (j in m) { if (skip(j)) continue; v = side(i) >= 0 ? v + x(i, j) : v; }
        y(i) = v;""")
    random = np.random.default_rng(0)
    x = np.asfortranarray(random.integers(4, size=(80_000, 40)), np.float16)
    side, skip = random.integers(-1, 2, len(x), np.int32), random.random(40) < 0.2
    expected = np.where(side >= 0, x[:, ~skip].sum(1), 0)
    np.testing.assert_array_equal(kernel(x, side, skip, device="cpu"), expected)


def test_masked_indices_of_two_widths_stay_in_their_arrays(device):
    tables = nd_kernel("""constant int32[4] w = {1, 2, 3, 4};
        (int32[n] y) << [i in n] << (int32[256] t): y(i) = t(i & 255) * w(i & 3);""")
    reads = nd_kernel("""(int32 s = 0) << [] << (int64 n):
        int32[4] w = {1, 2, 3, 4};
        uint32 i = 0;
        while (i < n) { s += w(i & 3); i++; }""")
    writes = nd_kernel("""(int32[4] y) << [] << (int64 n):
        int32[4] w;
        uint32 i = 0;
        while (i < n) { w(i & 3) = i; i++; }
        y = w;""")
    for n in (8, 17, 67):
        cycle = np.resize([1, 2, 3, 4], n)
        np.testing.assert_array_equal(tables(np.ones(256, np.int32), n=n, device=device), cycle)
        assert reads(n, device=device) == cycle.sum()
        assert writes(n, device=device).tolist() == sorted(range(n - 4, n), key=lambda i: i & 3)


def check_a_remainder_keeps_a_nan():
    """LLVM can tell that these dividends are never infinite, and these divisors never 0."""
    operands = ["T(k(i)), k(i) > 0 ? T(nan) : 2", "x(i) > 3 || x(i) < -3 ? 1 : x(i), T(2)"]
    for function, pair in itertools.product(["fmod", "mod", "floor_div"], operands):
        is_nan = nd_kernel(f"""<T>(bool[n] y) << [i in n] << (int8[n] k, T[n] x):
            y(i) = isnan({function}({pair}));""")
        for n, dtype in itertools.product((1, 3, 67), ["float32", "float64"]):
            k = np.resize(np.int8([5, -5]), n)
            x = np.where(k > 0, np.nan, k).astype(dtype)
            np.testing.assert_array_equal(is_nan(k, x, device="cpu"), k > 0)


def check_a_shifted_product_of_shorts_keeps_its_sign():
    for shift in (17, 20, 32, 40):
        kernel = nd_kernel(f"""(int16[n] y, int16[n] z) << [i in n] << (int16[n] a, int16[n] b):
            y(i) = int16(int64(a(i)) * b(i) >> {shift});
            z(i) = int16(int64(a(i)) * b(0) >> {shift});""")
        for n in (67, 300_000):
            a, b = np.random.default_rng(0).integers(-(2**15), 2**15, (2, n), np.int16)
            wanted = (np.int64(a) * [b, np.full(n, b[0])] >> shift).astype(np.int16)
            np.testing.assert_array_equal(kernel(a, b, device="cpu"), wanted)


def check_a_product_of_small_numbers_is_shifted_out():
    kernel = nd_kernel("""(int16[n] y, int16[n] z) << [i in n] << (int16[n] x, int16 u):
        uint64 small = (25ul * uint32(u) >> 32) * uint32(x(i)) >> 32;
        y(i) = int16(small * small >> 32);
        int16 a = x(i);
        for (k in x(i) & 7) a = -a;
        z(i) = a;""")
    assert not kernel(np.arange(256, dtype=np.int16), 15176, device="cpu")[0].any()


def test_each_instruction_set_passes_the_checks(run_checks):
    run_checks()
