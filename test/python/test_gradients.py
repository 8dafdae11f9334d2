"""`vjp`, `jvp` and `infer` on NumPy arrays. test/fuzz/gradients.py tries random control flow."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import scipy.special

from ndkernel import ArgumentError, ArrayType, BoundsError, CompileError, nd_kernel

ROOT = Path(__file__).resolve().parents[2]
RANDOM = np.random.default_rng(0)
AXPY = "(float64[n] y) << [n] << (float64 a, float64[n] x, int32[n] k): y(i0) = a * x(i0) + k(i0);"


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def like(value):
    noise = RANDOM.uniform(-1, 1, (2, *np.shape(value)))
    return noise[0] + 1j * noise[1] if np.iscomplexobj(value) else noise[0]


def inner(these, those):
    return sum(np.vdot(a, b).real for a, b in zip(these, those, strict=True) if a is not None)


def assert_matches_differences(kernel, *inputs, step=1e-6):
    """Along a random direction, in both modes."""
    tangents = [like(x) if np.result_type(x).kind in "fc" else None for x in inputs]

    def moved(h):
        pairs = zip(inputs, tangents, strict=True)
        return as_tuple(kernel(*(x if dx is None else x + h * dx for x, dx in pairs)))

    outputs, found = (as_tuple(each) for each in kernel.jvp(inputs, tangents))
    for tangent, ahead, behind in zip(found, moved(step), moved(-step), strict=True):
        if tangent is not None:
            np.testing.assert_allclose(tangent, (ahead - behind) / (2 * step), 1e-5, 1e-6)
    cotangents = [like(y) for y in outputs]
    gradients = kernel.vjp(*inputs)[1](*cotangents)
    assert inner(gradients, tangents) == pytest.approx(inner(found, cotangents), rel=1e-9)


def gradient(body, x, device="cpu", outputs="float64[n] y", axes="i in n"):
    kernel = nd_kernel(f"({outputs}) << [{axes}] << (float64[n] x): {body}").options(device=device)
    y, pullback = kernel.vjp(np.float64(x))
    return pullback(np.ones_like(y))[0].tolist()


UNARY = """abs sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p sin cos tan asin acos
atan sinh cosh tanh asinh atanh erf erfc tgamma lgamma floor ceil trunc round rint sign"""
BINARY = "pow hypot atan2 fmod mod floor_div copysign min max fmin fmax"
FORMULAS = [
    *(f"{name}(a)" for name in UNARY.split()),
    *(f"{name}(a, b)" for name in BINARY.split()),
    *["acosh(1 + a)", "tgamma(b)", "lgamma(30 * a)", "fma(a, b, a)", "ldexp(b, 3)", "pow(b, 3)"],
    *["clamp(b, -a, a)", "frexp(b, e)", "modf(b, a) + a", "float64(float32(a * 0) + b)"],
]


def test_every_real_function():
    lines = [f"{{ float64 a = p(i), b = q(i); y(i, {k}) = {f}; }}" for k, f in enumerate(FORMULAS)]
    signature = f"(float64[n,{len(lines)}] y) << [i in n] << (float64[n] p, float64[n] q)"
    kernel = nd_kernel(f"{signature}: int32 e; {' '.join(lines)}")
    assert_matches_differences(kernel, RANDOM.uniform(0.05, 0.95, 9), RANDOM.uniform(-2.9, 2.9, 9))


def test_the_derivative_of_lgamma_is_accurate_everywhere():
    x = np.concatenate([np.geomspace(1e-9, 1e9, 200), -np.arange(0.3, 40, 0.5)])
    np.testing.assert_allclose(
        gradient("y(i) = lgamma(x(i));", x), scipy.special.psi(x), 1e-13, 1e-13
    )


@pytest.mark.parametrize(
    "formula",
    [
        *["z * w", "z / w", "conj(z) * w.real", "abs(z) + angle(w)", "exp(z) + log(w)", "sqrt(z)"],
        *["sin(z) * cos(w)", "pow(z, w)", "pow(z, w - 2)", "pow(z, -3)", "exp(1j * z.real)"],
        *["sin(z - 2) + cos(w - 2)"],
    ],
)
def test_complex_functions_on_the_axes_and_diagonals_too(formula):
    kernel = nd_kernel(
        "(complex128[n] y) << [i in n] << (complex128[n] a, complex128[n] b):"
        f"auto z = a(i), w = b(i); y(i) = {formula};"
    )
    points = np.array([2, 0.5j, -1.5j, 0.7 + 0.7j, 0.8 - 0.8j, 1, -0.3 + 2j])
    assert_matches_differences(kernel, points, points)


def test_kinks_follow_the_first_operand(device):
    assert gradient("y(i) = abs(x(i)) + hypot(x(i), 0);", [0, -2], device) == [0, -2]
    assert gradient("y(i) = max(x(i), 1) + 10 * min(1, x(i));", [1], device) == [1]
    assert gradient("y(i) = clamp(x(i), 0, 1);", [0, 1, 2], device) == [1, 1, 0]
    ties = [1, 5, 5, 2] * 50
    expected = [0, 1] + [0] * 198
    assert gradient("y = max(y, x(i));", ties, device, "float64 y = -inf") == expected
    assert gradient("y = max(x);", ties, device, "float64 y", "") == expected
    assert gradient("y = max(y, x(i));", ties, device, "float64 y = 5") == [0] * 200


@pytest.mark.parametrize(
    "body",
    [
        "y(i) = x(i) > 0 ? sqrt(x(i)) : 0;",
        "float64 root = sqrt(x(i)); if (x(i) > 0) y(i) = root;",
        "float64 root = sqrt(x(i)); if (!(x(i) > 0)) root = 0; y(i) = root;",
        "y(i) = sqrt(x(i)); if (!(x(i) > 0)) y(i) = 0;",
        "float64[n] roots = sqrt(x); if (x(i) > 0) y(i) = roots(i);",
        "y(i) = fmax(0, sqrt(x(i)));",
    ],
)
def test_a_branch_that_is_not_taken_adds_no_nan(body, device):
    assert gradient(body, [4, 0, -1, np.nan], device) == [0.25, 0, 0, 0]


def test_a_product_with_a_zero_factor(device):
    assert gradient("y *= x(i);", [2, 0, 3], device, "float64 y = 1") == [0, 6, 0]


@pytest.mark.parametrize("mode", ["nearest", "wrap", "reflect", "mirror", "constant(0)"])
def test_a_stencil_has_its_transpose_for_a_gradient(mode, device):
    kernel = nd_kernel(
        f"(float64[n] y) << [i in n] << (float64[n] x @{mode}, float64[k] w):"
        "float64 s = 0; for (t in k) s += w(t) * x(i + t - k / 2); y(i) = s;"
    ).options(device=device, wrt=["x"])
    for n in 2, 300:
        w, cotangent = like(np.zeros(7)), like(np.zeros(n))
        matrix = scipy.ndimage.correlate1d(np.eye(n), w, 0, mode=mode.removesuffix("(0)"))
        found = kernel.vjp(np.zeros(n), w)[1](cotangent)
        np.testing.assert_allclose(found[0], cotangent @ matrix, atol=1e-13)
        assert found[1] is None


@pytest.mark.parametrize("index", ["i + shift", "shift - i", "i + shift + t"])
def test_the_gradient_at_a_huge_wrapped_offset_is_right_or_refused(index, device):
    kernel = nd_kernel(
        "(float64[n] y = 0) << [i in n] << (float64[n] x @wrap, int64 shift):"
        f"for (t in 2) y(i) += x({index});"
    ).options(device=device)
    cotangent = np.arange(7.0) ** 2
    for shift in 3, 9 - 2**63, 2**63 - 9:
        matrix = np.array([kernel(row, shift) for row in np.eye(7)])
        found = kernel.vjp(np.zeros(7), shift)[1](cotangent)
        np.testing.assert_array_equal(found[0], matrix @ cotangent)
    for shift in -(2**63), 2 - 2**63, 2**63 - 1, 2**63 - 4:
        with pytest.raises((ArgumentError, BoundsError), match="smaller offset"):
            kernel.vjp(np.zeros(7), shift)[1](cotangent)


WHOLE_PROGRAMS = {
    "cholesky": """(float64[n,n] l = 0) << [] << (float64[n,n] a): for (j in n) {
        l(j, j) = sqrt(n + a(j, j) - dot(l(j, 0:j), l(j, 0:j)));
        for [i in j+1:n] l(i, j) = (a(i, j) - dot(l(i, 0:j), l(j, 0:j))) / l(j, j); }""",
    "small matrices": """(float64[n,3] y, float64[n] d) << [i in n] << (float64[n,n] a):
        float64[3,3] m = outer(a(i, 0:3), a(i, 3:6)) + a(0:3, 0:3);
        y(i) = solve(m, cross(a(i, 0:3), a(i, 6:9))) + inverse(m)(0);
        d(i) = det(m) + norm(a(i));""",
    "compaction": """(float64[n * n] y, int64 count) << [] << (float64[n,n] a):
        for (i in n) for (j in n) if (a(i, j) > 0) y(count++) = a(i, j) * a(j, i);""",
    "in place": """(float64[n,n] a) << [serial t in 3, serial i in 1:n, serial j in 1:n]
        << (float64[n,n] a): a(i, j) = sin(a(i - 1, j) * a(i, j - 1) + a(i, j));""",
    "scatter": """(float64[4] top = -1, float64[4] sums = 0) << [i in n, j in n]
        << (float64[n,n] a): int32 bin = int32(2 * a(j, i) + 2);
        top(bin) = max(top(bin), a(i, j)); sums(bin) += a(i, j);""",
    "a long while": """(float64[n] y) << [i in n] << (float64[n,n] a):
        float64 h = 0; int64 k = 0;
        while (k < 700 + 40 * i) { h = sin(h + a(i, k % n) / 9); k++; } y(i) = h;""",
    "pooling": """(float64[n/2,n/2] y) << [i in n/2, j in n/2] << (float64[n,n] a):
        float64 top = -inf; for (p in 2) for (q in 2) top = max(top, a(2 * i + p, 2 * j + q));
        y(i, j) = top;""",
    "a window": """(float64[n-2] y) << [i in n-2] << (float64[n,n] a):
        float64 s = 0; for (k in 3) s += a(0, i + k) * a(1, k); y(i) = tanh(s);""",
    "a sum and a neighbour": """(float64[n-1] y) << [i in n-1] << (float64[n,n] a):
        float64 s = 0; for (j in n) s += a(i, j); y(i) = s * a(i + 1, 0);""",
    "a layer": """(float64[n,n] y) << [i in n, j in n] << (float64[n,n] a):
        y(i, j) = max(dot(a(i), a(:, j)) + a(0, j), 0);""",
    "a recurrent layer": """(float64[n,n] y) << [serial t in 1:n, i in n] << (float64[n,n] a):
        y(t, i) = tanh(a(t, i) + dot(a(i), y(t - 1)));""",
    "elimination": """(float64[n,n] a) << [] << (float64[n,n] a): for (k in n) {
        a(k, k) += n; for [i in k+1:n] a(i, k) /= a(k, k);
        for [i in k+1:n, j in k+1:n] a(i, j) -= a(i, k) * a(k, j); }""",
    "ragged softmax": """(float64[n,n] y) << [i in n] << (float64[n,n] a):
        auto v = a(i, 0:i+1); v = exp(v - max(v)); y(i, 0:i+1) = v / sum(v);""",
    "calls": """kernel blur (float64[n] y) << [i in n] << (float64[n] x @mirror):
            y(i) = x(i - 1) * x(i + 1);
        kernel main (float64[n] y) << [] << (float64[n,n] a):
            y = a(0); while (norm(y) > 0.5) y = blur(y) / 2 + y / 2 * sin(a(1));""",
}


@pytest.mark.parametrize("name", WHOLE_PROGRAMS)
def test_whole_programs(name, device):
    kernel = nd_kernel(WHOLE_PROGRAMS[name], name="main" if name == "calls" else None)
    assert_matches_differences(kernel.options(device=device), like(np.zeros((12, 12))))


@pytest.mark.parametrize("steps", [0, 1, 7, 64, 101])
def test_a_time_loop_of_any_length(steps, device):
    source = (ROOT / "tools/bench/gradients.ndk").read_text().replace("float32", "float64")
    wave = nd_kernel(source, name="wave").options(device=device)
    assert_matches_differences(wave, like(np.zeros((9, 12))), np.full((9, 12), 0.2), steps)


def test_a_time_loop_keeps_few_states(run_python):
    run_python(rf"""
        import re, ndkernel, numpy as np
        peak = lambda: int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
        wave = ndkernel.load("{ROOT}/tools/bench/gradients.ndk").wave
        u, c = np.ones((512, 512), np.float32), np.full((512, 512), 0.1, np.float32)
        wave.vjp(u, c, 40)[1](u)
        before = peak()
        wave.vjp(u, c, 1000)[1](u)
        grids = (peak() - before) * 1024 / u.nbytes
        assert 30 < grids < 110, grids
    """)


def test_halves_are_summed_in_float32(device):
    kernel = nd_kernel("(float16[n] y) << [n] << (float16[n] x, float16 a): y(i0) = a * x(i0);")
    ones = np.ones(5000, np.float16)
    dx, da = kernel.vjp(ones, 3, device=device)[1](ones)
    assert (dx.dtype, dx[-1], da.dtype, da) == (np.float16, 3, np.float16, 5000)


def test_broadcast_inputs_get_sums():
    product = nd_kernel("<T>(T[...] y) << [...] << (T[...] a, T[...] b): y(...) = a(...) * b(...);")
    for shapes in [(3, 1), (4,)], [(), (2, 3)], [(1,), (1,)], [(2, 0), (2, 1)]:
        assert_matches_differences(product, *(like(np.zeros(shape)) for shape in shapes))
    columns = nd_kernel(
        "(float64[n,m] y) << [n,m] << (float64[n,m] a, float64[:,:] b, float64[:] w):"
        "y(i0, i1) = a(i0, i1) * b(i0, i1) * w(i1 % w.shape[0]);"
    )
    assert_matches_differences(columns, *(like(np.zeros(s)) for s in [(3, 4), (3, 1), (2,)]))


def test_the_forms_of_arguments_and_results():
    kernel = nd_kernel(AXPY)
    y, pullback = kernel.vjp(2, k=[1, 1], x=[3, 4])
    da, dx, dk = pullback([1, 10])
    assert (y.tolist(), da, dx.tolist(), dk) == ([7, 9], 43, [2, 20], None)
    assert pullback(None)[1].tolist() == [0, 0]
    assert kernel.jvp((2, [3, 4], [1, 1]), (1, None, [5, 5]))[1].tolist() == [3, 4]
    only_x = pickle.loads(pickle.dumps(kernel.options(wrt=["x"])))
    assert only_x.vjp(2, [3], [1])[1]([1])[0] is None
    assert only_x.options(wrt=None).vjp(2, [3], [1])[1]([1])[0] == 3


def test_in_place_arguments_are_left_alone():
    step = nd_kernel("(float64[n] x, int32 c = 1) << [n] << (float64[n] x): x(i0) *= x(i0);")
    x = np.float64([3])
    (squared, _), pullback = step.vjp(x)
    assert (x, squared, pullback([1], [7])[0]) == (3, 9, 6)
    assert step.jvp((x,), (x,))[1] == (18, None) and x == 3


def test_a_backward_of_your_own():
    def backward(inputs, y, cotangent):
        return None, inputs[0] * y * cotangent, None

    kernel = nd_kernel(AXPY).options(backward=backward)
    assert kernel.vjp(2, [3], [1])[1](np.float64([10])) == (None, 140, None)
    with pytest.raises(ArgumentError, match="own `backward`"):
        kernel.jvp((2, [3], [1]), (1, None, None))
    with pytest.raises(ArgumentError, match="each of its 3 inputs, but gave 1"):
        kernel.options(backward=lambda *_: (None,)).vjp(2, [3], [1])[1]([1])


def test_a_dummy_hides_the_option_of_its_name():
    assert nd_kernel("(int8[wrt] y) << [] << (): y = 1;").options(wrt=2)().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda k: k.vjp(2, [3], [1], out=np.zeros(1)), "takes no arrays for the outputs"),
        (lambda k: k.vjp(2, [3], [1], y=np.zeros(1)), "takes no arrays for the outputs"),
        (lambda k: k.vjp(2, [3]), "the input `k` is missing"),
        (
            lambda k: k.vjp(2, [3], [1])[1](),
            r"a cotangent or None for each output \(y\), but got 0",
        ),
        (lambda k: k.vjp(2, [3], [1])[1]([1, 1]), r"cotangent of `y` must have the shape \(1,\)"),
        (lambda k: k.vjp(2, [3], [1])[1](np.float32([1])), "`y_cotangent` must be float64"),
        (lambda k: k.jvp((2, [3], [1]), (1,)), "a tangent or None for each input"),
        (lambda k: k.jvp(np.zeros(3), np.zeros(3)), "a tuple of inputs"),
        (lambda k: k.options(wrt=["y"]), "inputs of `kernel`, which are a, x, k"),
        (
            lambda k: k.options(backward=lambda *_: (1, np.ones(7), None)).vjp(2, [3], [1])[1]([1]),
            r"must give `x` a gradient of the shape \(1,\)",
        ),
        (lambda k: k.options(backward=1), "needs a function"),
    ],
)
def test_bad_arguments(use, message):
    with pytest.raises(ArgumentError, match=message):
        use(nd_kernel(AXPY))


def test_stores_that_meet_have_no_derivative(device):
    kernel = nd_kernel(
        "(float64[n] y) << [i in n] << (float64[n] x, int32[n] at): y(at(i)) = x(i);"
    )
    kernel = kernel.options(device=device)
    assert kernel.vjp(np.ones(3), [2, 0, 1])[1]([5, 6, 7])[0].tolist() == [7, 5, 6]
    with pytest.raises(BoundsError, match="several items store to one element"):
        kernel.vjp([1, 2, 3], [2, 0, 2])[1]([5, 6, 7])
    with pytest.raises(BoundsError, match="several items store to one element"):
        kernel.jvp(([1, 2, 3], [2, 0, 2]), ([5, 6, 7], None))


@pytest.mark.parametrize("other", ["y(at(i)) = 0", "y(at(i)) += x(i)"])
def test_nor_does_a_store_that_meets_another_kind_of_write(other, device):
    kernel = nd_kernel(f"""(float64[n] y = 0) << [i in n] << (float64[n] x, int32[n] at):
        if (x(i) > 0) y(at(i)) = x(i); else {other};""").options(device=device)
    assert kernel.vjp([1, -1, -1], [0, 1, 1])[1]([5, 6, 7])[0].item(0) == 5
    with pytest.raises(BoundsError, match="several items store to one element"):
        kernel.vjp([1, -1], [0, 0])[1]([5, 6])
    with pytest.raises(BoundsError, match="several items store to one element"):
        kernel.jvp(([1, -1], [0, 0]), ([5, 6], None))


@pytest.mark.parametrize(
    ("body", "gradient"),
    [
        ("for [j in m] y(at(i)) += x(i, j); y(at(i)) = 2 * y(at(i));", [[12, 12], [10, 10]]),
        (
            "for (t in m) for [j in m] z(i, at((j + t) % 2)) = x(i, j); y(i) = z(i, 0);",
            [[5, 0], [6, 0]],
        ),
    ],
)
def test_writes_of_one_item_do_not_meet(body, gradient, device):
    kernel = nd_kernel(f"""(float64[n] y = 0) << [i in n] << (float64[n,m] x, int32[n] at):
        float64[n,m] z; {body}""").options(device=device)
    found = kernel.vjp(np.ones((2, 2)), [1, 0])[1]([5, 6])[0]
    assert found.tolist() == gradient


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_singular_matrix_has_its_cofactors(size):
    kernel = nd_kernel(f"(float64 y) << [] << (float64[{size},{size}] a): y = det(a);")
    for column in range(size):
        a = like(np.zeros((size, size)))
        a[:, column] = 0
        assert_matches_differences(kernel, a)


@pytest.mark.parametrize("column", [0, 1])
def test_a_zero_column_keeps_a_determinant_from_overflowing(column, device):
    a = np.diag(np.full(8, 1e7, np.float32))
    a[column, column] = 0
    assert nd_kernel("(float32 y) << [] << (float32[8,8] a): y = det(a);")(a, device=device) == 0


@pytest.mark.parametrize("kind", ["float64", "complex128"])
def test_a_polynomial_at_zero(kind):
    kernel = nd_kernel(f"""({kind} y = 0) << [] << ({kind} x, float64[n] c):
        for (k in n) y += c(k) * pow(x, k);""")
    assert kernel.vjp(0, [5, 7, 9])[1](1)[0] == 7


def test_an_empty_row_adds_no_nan(device):
    body = "float64 root = sqrt(x(i)); for (k in int64(x(i))) y(i) += root;"
    assert gradient(body, [-1, 4], device, "float64[n] y = 0") == [0, 1]


def test_a_product_leaves_out_the_rows_that_are_masked(device):
    kernel = nd_kernel("""(float64[n,m] y) << [i in n, j in m] << (float64[n,k] x, float64[k,m] w):
        float64 s = dot(x(i), w(:, j)); y(i, j) = isnan(s) ? 0 : s;""").options(device=device)
    x, w, seed = like(np.zeros((9, 20))), like(np.zeros((20, 7))), like(np.zeros((9, 7)))
    x[4, 2] = np.nan
    expected = np.delete(x, 4, 0).T @ np.delete(seed, 4, 0)
    np.testing.assert_allclose(kernel.vjp(x, w)[1](seed)[1], expected)


def test_a_seed_cannot_change_a_generic():
    kernel = nd_kernel("<T>(T y) << [] << (T x): y = sin(x);")
    with pytest.raises(ArgumentError, match="`y_cotangent` is int64"):
        kernel.vjp(1.0)[1](np.array(1))
    with pytest.raises(ArgumentError, match="`x_tangent` is float16"):
        kernel.jvp((1.0,), (np.ones((), np.float16),))


def test_only_what_is_asked_for_must_be_differentiable():
    kernel = nd_kernel("""(float32[n] y, float32[n] z) << [i in n] << (float32[n] x):
        y(i) = 2 * x(i); z(i) = bitcast<float32>(bitcast<int32>(x(i)) + 1);""")
    pullback = kernel.vjp([1])[1]
    assert pullback([1], None)[0] == 2
    with pytest.raises(CompileError, match=r":2:.*\[not-differentiable\]"):
        pullback([1], [1])


def test_infer_and_signature():
    kernel = nd_kernel("""<T>(T[..., n - k] y, int64[q] z, T[4] t @scratch) << [...]
        << (T[..., n] x, int64 k): y(..., 0) = x(..., 0);""")
    found = kernel.infer(ArrayType((5, 10**9), "bfloat16"), np.array(2), q=3)
    assert found == (((5, 10**9 - 2), "bfloat16"), ((3,), "int64"))
    assert kernel.infer([1.5, 2], 1, z=np.zeros(2, np.int64)) == (
        ((1,), "float64"),
        ((2,), "int64"),
    )
    with pytest.raises(ArgumentError, match="sizes depend on `k`"):
        kernel.infer(np.zeros(3), ArrayType((), "int64"), q=1)
    inputs, outputs, dummies, generics = kernel.signature
    assert inputs == (("x", "T", ("...", "n"), "input"), ("k", "int64", (), "input"))
    assert [(each.name, each.shape) for each in outputs] == [("y", ("...", "n - k")), ("z", ("q",))]
    assert (sorted(dummies), generics) == (["n", "q"], ("T",))


def test_a_scalar_that_one_item_updates_in_a_loop_is_not_read_by_the_others(device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "magnify=32")
    kernel = nd_kernel("""(float64 total = 0.5) << [] << (float64[n,m] x, float64 a):
        for (k in 0:m:2) for [i in n] { if (i > 0) continue; total *= 1 + a; }""")
    kernel = kernel.options(device=device)
    assert kernel.vjp(np.ones((7, 8)), 1.0)[1](1.0)[1].item() == 16


# Bodies that the derivative's own rearrangements must leave right.
REARRANGED = {
    "a search that overwrites a local": """(float64 y, float64[n] z) << [] << INPUTS:
        float64[m] last = w; float64 best = 0;
        for (i in n) { z(i) = sum(last * x(i)); last = sin(x(i)); best = max(best, sum(last)); }
        y = best;""",
    "a search whose best also changes elsewhere": """(float64 y) << [] << INPUTS:
        int64 best = 0; float64 v = 0;
        for (j in 3) {
            int64 old = best;
            if (j == 1) best = 0;
            int64 key = 5 - 2 * j; float64 u = x(0, j) * w(j);
            v = key > old ? u : v; best = key > old ? key : best;
        }
        y = v;""",
    "an index that depends on the maximum so far": """(float64 y) << [] << INPUTS:
        float64 top = 0; for (j in n) top = max(top, x(j, top > 0.5 ? 1 : 0)); y = top * w(0);""",
    "an item's local of zeros": """(float64[n,m] y) << [i in n] << INPUTS:
        float64[m] z; float64 s = 0;
        for (j in m) s += x(i, j) * x(i, j);
        for (j in m) y(i, j) = (s + z(j)) * w(j);""",
    "a product in an element that another item writes": """(float64[n] y = 1) << [i in n] << INPUTS:
        for (j in m) if (i > 0) y(i) *= x(i, j);
        if (i == n - 1) y(0) = w(0);""",
}


@pytest.mark.parametrize("name", REARRANGED)
def test_a_rearranged_derivative(name):
    kernel = nd_kernel(REARRANGED[name].replace("INPUTS", "(float64[n,m] x, float64[m] w)"))
    random = np.random.default_rng(1)
    assert_matches_differences(kernel, random.uniform(0.2, 1.2, (4, 3)), random.uniform(0.2, 1, 3))
