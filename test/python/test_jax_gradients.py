"""Plain calls under JAX's transforms."""

import numpy as np
import pytest

from ndkernel import ArgumentError, einsum, nd_kernel

jax = pytest.importorskip("jax")
jnp = jax.numpy

NORM = nd_kernel("""<T>(T[..., m] y) << [...] << (T[..., m] x, T[m] w, T eps):
    T total = 0;
    for (j in m) total += x(..., j) * x(..., j);
    for (j in m) y(..., j) = x(..., j) * w(j) * rsqrt(total / m + eps);""")
STEP = nd_kernel(
    "(float32[n] x) << [i in n] << (float32[n] x, float32 dt): x(i) += dt * sin(x(i));"
)


def norm(x, w, eps):
    return x * w / jnp.sqrt((x * x).mean(-1, keepdims=True) + eps)


def assert_close(found, expected):
    for a, b in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        np.testing.assert_allclose(a, b, 2e-4, 1e-5)


@pytest.fixture
def random(jax_device):
    values = np.random.default_rng(0)
    with jax.default_device(jax_device):
        yield lambda *shape: jnp.float32(values.uniform(0.1, 1, shape))


def total(f):
    return lambda *x: jnp.sin(f(*x)).sum()


def scanned(f):
    return lambda x, w, eps: jax.lax.scan(lambda h, row: (f(h + row, w, eps),) * 2, w, x)[1]


TRANSFORMS = {
    "jit": jax.jit,
    "grad": lambda f: jax.grad(total(f), (0, 1, 2)),
    "jit of grad": lambda f: jax.jit(jax.value_and_grad(total(f), 1)),
    "grad of grad": lambda f: jax.grad(total(jax.grad(total(f))), (0, 1)),
    "jacrev": jax.jacrev,
    "vmap": lambda f: lambda x, w, eps: jax.vmap(f, (1, None, 0))(x, w, w * eps),
    "vmap twice": lambda f: (
        lambda x, w, eps: jax.vmap(jax.vmap(f, (None, 0, None)), (0, None, None))(x, x * w, eps)
    ),
    "each sample": lambda f: jax.jit(jax.vmap(jax.grad(total(f), 1), (0, None, None))),
    "grad of vmap": lambda f: jax.grad(total(jax.vmap(f, (0, None, None))), (0, 1)),
    "scan": lambda f: jax.jit(jax.grad(total(scanned(f)), (0, 1, 2))),
    "checkpoint": lambda f: jax.grad(total(jax.checkpoint(f)), (0, 1)),
    "literals": lambda f: jax.jit(lambda x, w, eps: f(x, np.float32([1, 2, 3]), 0.5)),
    "eval_shape": lambda f: lambda *x: jax.eval_shape(f, *x).shape,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_jaxs_own_operations(name, random):
    inputs = random(3, 3), random(3), 0.25
    assert_close(TRANSFORMS[name](NORM)(*inputs), TRANSFORMS[name](norm)(*inputs))


def test_in_place_arguments_come_back_as_new_arrays(random):
    x = random(4)
    before = np.array(x)
    for wrap in lambda f: f, jax.jit, lambda f: jax.grad(total(f), (0, 1)):
        assert_close(wrap(STEP)(x, 0.5), wrap(lambda x, dt: x + dt * jnp.sin(x))(x, 0.5))
    assert_close(jax.vmap(STEP, (None, 0))(x, x), x + x[:, None] * jnp.sin(x))
    assert (x == before).all()


def test_outputs_start_as_zeros_and_may_be_integers_or_empty(random):
    kernel = nd_kernel("""(float32[n] y, int32 count = 0, float32[k] none)
        << [i in n] << (float32[n] x, int64 k): if (i % 2 == 1) { y(i) = 3 * x(i); count++; }""")
    run = jax.jit(lambda x: kernel(x * 2, 0))
    for _ in range(3):
        x = random(4)
        assert_close(run(x), (x * np.array([0, 6, 0, 6]), 2, np.zeros(0)))
    assert jax.grad(lambda x: run(x)[0].sum())(x).tolist() == [0, 6, 0, 6]


def test_complex_values_follow_jaxs_convention(random):
    kernel = nd_kernel(
        "(complex64[n] y) << [n] << (complex64[n] z, float32 a):"
        "y(i0) = exp(a * z(i0)) * conj(z(i0));"
    )
    z, cotangent = (random(3) + 1j * random(3) for _ in range(2))
    expected = jax.vjp(lambda z, a: jnp.exp(a * z) * z.conj(), z, 0.5)[1](cotangent)
    assert_close(jax.vjp(kernel, z, 0.5)[1](cotangent), expected)


def test_forward_mode_is_the_kernels_own_method(random):
    inputs, tangents = ((random(3), random(3), random()) for _ in range(2))
    assert_close(jax.jit(NORM.jvp)(inputs, tangents), jax.jvp(norm, inputs, tangents))
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(NORM, inputs, tangents)


def test_options_of_gradients(random):
    x, w = random(2, 3), random(3)
    assert not jax.grad(total(NORM.options(wrt=["x"])), 1)(x, w, 0.1).any()
    own = NORM.options(backward=lambda inputs, y, cotangent: (7 * cotangent, None, None))
    assert (jax.grad(lambda x: jax.vmap(own, (0, None, None))(x, w, 0.1).sum())(x) == 7).all()


def test_einsum_is_differentiable(random):
    a, b = random(2, 3), random(4, 3)
    ours, theirs = (
        jax.jit(jax.grad(total(lambda a, b, f=f: f("ij,kj->ik", a, b))))
        for f in (einsum, jnp.einsum)
    )
    with jax.default_matmul_precision("highest"):
        assert_close(ours(a, b), theirs(a, b))


def test_a_failed_check_is_raised(random):
    take = nd_kernel("(float32[n] y) << [n] << (float32[m] x, int32[n] at): y(i0) = x(at(i0));")
    with pytest.raises(Exception, match="index 7 is out of range for `x`"):
        jax.jit(take)(random(3), jnp.int32([7])).block_until_ready()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(float32[k] y) << [] << (float32[n] x, int32 k): y = 1;", "sizes depend on `k`"),
        (
            "(float64[n] y) << [] << (float32[n] x, int32 k): y = x;",
            "`y` is float64.*jax_enable_x64",
        ),
        ("(float32[n] y) << [] << (float16[n] x, int32 k): y = x;", "`x` must be float16"),
    ],
)
def test_what_jax_cannot_trace_is_refused(source, message, random):
    with pytest.raises(ArgumentError, match=message):
        jax.jit(nd_kernel(source))(random(3), 2)


def test_a_complex_number_is_no_real_scalar():
    kernel = jax.jit(nd_kernel("(float32 y) << [] << (float32 a): y = a;"))
    with pytest.raises(ArgumentError, match="`a` must be float32"):
        kernel(2 + 1j)


def test_shard_map_sums_the_gradient_of_what_the_shards_share(run_python):
    run_python(
        """
        import jax, ndkernel, numpy as np
        from jax.sharding import PartitionSpec as P
        scale = ndkernel.nd_kernel(
            "(float32[n] y) << [n] << (float32[n] x, float32 a): y(i0) = a * x(i0) * x(i0);")
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
        sharded = jax.shard_map(scale, mesh=mesh, in_specs=(P("rows"), P()), out_specs=P("rows"))
        x = jax.numpy.arange(4.0)
        assert jax.jit(sharded)(x, 2.0).tolist() == [0, 2, 8, 18]
        dx, da = jax.jit(jax.grad(lambda *x: sharded(*x).sum(), (0, 1)))(x, 2.0)
        assert (dx.tolist(), da.item()) == ([0, 4, 8, 12], 14)
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES=2,
    )
