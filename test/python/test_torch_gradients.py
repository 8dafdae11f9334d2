"""Plain calls under PyTorch's autograd, transforms, compiler and exporter."""

import numpy as np
import pytest

from ndkernel import ArgumentError, BoundsError, einsum, nd_kernel, synchronize

torch = pytest.importorskip("torch")

from torch._dynamo.testing import CompileCounterWithBackend  # noqa: E402
from torch._subclasses import FakeTensorMode  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

NORM = nd_kernel("""<T>(T[..., m] y) << [...] << (T[..., m] x, T[m] w, T eps):
    T total = 0;
    for (j in m) total += x(..., j) * x(..., j);
    for (j in m) y(..., j) = x(..., j) * w(j) * rsqrt(total / m + eps);""")
STEP = nd_kernel(
    "(float64[n] x) << [i in n] << (float64[n] x, float64 dt): x(i) += dt * sin(x(i));"
)
SLOPES = nd_kernel("""(float64[n - k] y, int32 rises = 0) << [i in n - k]
    << (float64[n] x, int64 k):
    y(i) = (x(i + k) - x(i)) * x(i); rises += x(i + k) > x(i);""")


def norm(x, w, eps):
    return x * w * (x.square().mean(-1, keepdim=True) + eps).rsqrt()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def random(request):
    torch.manual_seed(0)
    torch._dynamo.reset()
    return lambda *shape, dtype=torch.float64: torch.rand(
        shape, dtype=dtype, device=request.param, requires_grad=True
    )


def with_gradients(function, *inputs):
    result = function(*inputs)
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    return result, torch.autograd.grad(result.sin().sum(), tensors)


def test_both_modes_and_second_derivatives(random):
    inputs = random(2, 3), random(3), random()
    assert torch.autograd.gradcheck(NORM, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(NORM, inputs, check_fwd_over_rev=True)
    assert torch.autograd.gradcheck(lambda x: SLOPES(x, 2)[0], random(5))
    assert not SLOPES(random(5), 2)[1].requires_grad


def test_complex_values_and_broadcasting(random):
    ratio = nd_kernel(
        "<T>(T[...] y) << [...] << (T[...] a, T[...] b): y(...) = exp(a(...)) / b(...);"
    )
    inputs = random(2, 1, dtype=torch.complex128), random(3, dtype=torch.complex128)
    assert torch.autograd.gradcheck(ratio, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(ratio, inputs)


def test_a_second_derivative_where_the_first_is_zero(random):
    kernel = nd_kernel(
        "(float64[n] y) << [n] << (float64[n] x): y(i0) = x(i0) > 0 ? x(i0) * x(i0) : 0;"
    )
    x = torch.ones_like(random(1))
    assert (
        torch.autograd.functional.hessian(lambda x: (kernel(x) - 1).square().sum(), x).item() == 8
    )


def test_in_place_arguments(random):
    def twice(x, dt):
        y = x * 1
        assert STEP(STEP(y, dt), dt=dt) is y
        return y

    assert torch.autograd.gradcheck(twice, (random(3), random()), check_forward_ad=True)
    with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
        STEP(random(3), 0.1)
    compiled = torch.compile(lambda x, dt: STEP(x * 1, dt), backend="aot_eager", fullgraph=True)
    inputs = random(3), random()
    expected = with_gradients(lambda x, dt: x + dt * x.sin(), *inputs)
    torch.testing.assert_close(with_gradients(compiled, *inputs), expected)
    x = inputs[0].detach()
    torch.compile(lambda x: STEP(x, 0.5), backend="aot_eager", fullgraph=True)(y := x.clone())
    torch.testing.assert_close(y, x + 0.5 * x.sin())


def test_a_changed_input_is_noticed(random):
    x = random(3) * 1
    y = NORM(x, [1, 2, 3], 0.1)
    x.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_what_autograd_could_not_follow_is_refused(random):
    x, w = random(3), random(3)
    with pytest.raises(ArgumentError, match="takes no arrays for the outputs"):
        NORM(x, w, 0.1, out=torch.empty_like(x))
    with pytest.raises(ArgumentError, match="`w` is a ndarray"):
        NORM(x, np.ones(3), 0.1)
    for first in x, x.detach():
        with pytest.raises(ArgumentError, match="requires a gradient"):
            NORM([w], first, 0.1)
    with pytest.raises(ArgumentError, match="`w`.*m"):
        NORM(x, random(4), 0.1)
    with pytest.raises(ArgumentError, match="vectorize=True"):
        torch.autograd.functional.jacobian(lambda x: NORM(x, w, 0.1), x, vectorize=True)


TRANSFORMS = {
    "grad": lambda f: torch.func.grad(lambda *x: f(*x).sin().sum(), (0, 1)),
    "jacrev": lambda f: torch.func.jacrev(f, (0, 1)),
    "jacfwd": lambda f: torch.func.jacfwd(f, (0, 1, 2)),
    "jvp": lambda f: lambda *x: torch.func.jvp(f, x, tuple(each.sin() for each in x)),
    "hessian": lambda f: torch.func.hessian(lambda *x: f(*x).sin().sum()),
    "vmap": lambda f: lambda x, w, eps: torch.vmap(f, (1, None, 0))(x, w, w * eps),
    "vmap twice": lambda f: (
        lambda x, w, eps: torch.vmap(torch.vmap(f, (None, 0, None)), (0, None, None))(x, x * w, eps)
    ),
    "each sample": lambda f: torch.vmap(
        torch.func.grad(lambda *x: f(*x).sum(), 1), (0, None, None)
    ),
    "grad of vmap": lambda f: torch.func.grad(
        lambda *x: torch.vmap(f, (0, None, None))(*x).sum(), 1
    ),
    "each Jacobian": lambda f: torch.vmap(torch.func.jacfwd(f), (0, None, None)),
    "jacfwd of vmap": lambda f: torch.func.jacfwd(torch.vmap(f, (0, None, None))),
    "functionalize": torch.func.functionalize,
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_agree_with_pytorchs_own_operations(name, random):
    inputs = [each.detach() for each in (random(3, 3), random(3), random())]
    transform = TRANSFORMS[name]
    torch.testing.assert_close(transform(NORM)(*inputs), transform(norm)(*inputs))


@pytest.mark.parametrize("name", ["grad", "jvp", "vmap"])
def test_transforms_inside_a_compiled_function(name, random):
    inputs = [each.detach() for each in (random(3, 3), random(3), random())]
    ours = TRANSFORMS[name](lambda *x: NORM(*x))
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(*inputs), TRANSFORMS[name](norm)(*inputs))


def test_vmap_of_initial_values_and_bounds(random):
    kernel = nd_kernel("""(float64[n] y = w, float64 t = a) << [i in k]
        << (float64[n] w, float64 a, int64 k):
        y(i) += a; t += w(i);""")
    w, a = random(4).detach(), random(3).detach()
    k = torch.arange(3, device=w.device)
    expected = w + a[:, None] * (torch.arange(4, device=w.device) < k[:, None])
    torch.testing.assert_close(torch.vmap(lambda a: kernel(w, a, 4)[0])(a), w + a[:, None])
    with pytest.raises(ArgumentError, match="`k` cannot be mapped over"):
        torch.vmap(lambda k: kernel(w, 1.0, k))(k)
    loop = nd_kernel(
        "(float64[n] y = w) << [] << (float64[n] w, float64 a, int64 k): for [i in k] y(i) += a;"
    )
    torch.testing.assert_close(torch.vmap(lambda a, k: loop(w, a, k))(a, k), expected)


def test_vmap_of_a_scalar_keeps_an_axis_serial(random):
    kernel = nd_kernel("""(float64[n,m] y = 0) << [i in n, j in m] << (float64[n,m] x, int64 k):
        y(i, j) = x(i, j) + (k > 0 && i >= k ? y(i - k, j) : 0);""")
    x = random(4000, 64).detach()
    lags = torch.tensor([1, 2], device=x.device)
    expected = torch.stack([kernel(x, lag) for lag in (1, 2)])
    torch.testing.assert_close(torch.vmap(lambda k: kernel(x, k))(lags), expected)


def test_vmap_of_an_integer_finds_no_race_and_loses_no_check(random):
    colour = nd_kernel("""(float64[n] y = x) << [i in 1:n-1] << (float64[n] x, int64 k):
        if ((i + k) % 2 == 0) y(i) = y(i - 1) + y(i + 1);""")
    x = random(9).detach()
    ks = torch.tensor([1, 4], device=x.device)
    expected = torch.stack([colour(x, k) for k in (1, 4)])
    torch.testing.assert_close(torch.vmap(lambda k: colour(x, k))(ks), expected)
    window = nd_kernel(
        "(float64[6] y) << [i in 6] << (float64[n] x, int64 k) @unchecked: y(i) = x(i + k);"
    )
    with pytest.raises(BoundsError):
        torch.vmap(lambda k: window(x, k))(ks).cpu()
        synchronize()


def test_one_graph_serves_every_size(random):
    def ours(x, w):
        return SLOPES(NORM(x, w, 0.1).sum(0), x.shape[0])[0]

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(ours, backend=counter, fullgraph=True, dynamic=True)
    for shape in (2, 7), (3, 11), (5, 9):
        inputs = random(*shape), random(shape[1])
        torch.testing.assert_close(with_gradients(compiled, *inputs), with_gradients(ours, *inputs))
    assert counter.frame_count == 1


def test_one_graph_serves_every_float(random):
    counter, x, w = CompileCounterWithBackend("aot_eager"), random(2, 3), random(3)
    compiled = torch.compile(lambda *x: NORM(*x), backend=counter, fullgraph=True, dynamic=True)
    for eps in 0.1, 0.2, 0.3:
        torch.testing.assert_close(
            with_gradients(compiled, x, w, eps), with_gradients(norm, x, w, eps)
        )
    assert counter.frame_count == 1


def test_a_float_in_a_graph_gets_the_type_that_autocast_chooses(random):
    x, w = random(2, 3, dtype=torch.float32), random(3, dtype=torch.bfloat16)
    compiled = torch.compile(lambda *x: NORM(*x), backend="aot_eager", fullgraph=True, dynamic=True)
    with torch.autocast(x.device.type, torch.bfloat16):
        torch.testing.assert_close(compiled(x, w, 1.003), NORM(x, w, 1.003))


def test_einsum_of_a_list_breaks_the_graph():
    compiled = torch.compile(lambda a: einsum("ij,j", a, [1.0, 2, 3]), backend="aot_eager")
    assert compiled(torch.ones(2, 3)).tolist() == [6, 6]


def test_einsum_joins_a_graph_and_vjp_breaks_it(random):
    a, b = random(2, 3), random(3)
    product = torch.compile(lambda *x: einsum("ij,j", *x), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(with_gradients(product, a, b), with_gradients(torch.mv, a, b))

    def pull_back(x):
        return STEP.vjp(x, 0.5)[1](x)[0]

    x = b.detach()
    torch.testing.assert_close(torch.compile(pull_back, backend="aot_eager")(x), pull_back(x))


def test_another_kernel_gets_another_graph(random):
    apply = torch.compile(lambda kernel, x: kernel(x), backend="aot_eager", fullgraph=True)
    x = random(2)
    for k in 2, 3:
        kernel = nd_kernel(f"(float64[n] y) << [n] << (float64[n] x): y(i0) = {k} * x(i0);")
        torch.testing.assert_close(apply(kernel, x), k * x)


class Model(torch.nn.Module):
    def __init__(self, normalise):
        super().__init__()
        torch.manual_seed(1)
        self.normalise, self.gain = normalise, torch.nn.Parameter(torch.ones(8))
        self.first, self.last = torch.nn.Linear(4, 8), torch.nn.Linear(8, 1)

    def forward(self, x):
        return self.last(self.normalise(self.first(x), self.gain, 1e-3).tanh())


def train(model, x):
    optimiser = torch.optim.SGD(model.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        loss = (model(x) - x.prod(1, keepdim=True).cos()).square().mean()
        loss.backward()
        optimiser.step()
    return loss.item()


@pytest.mark.parametrize(
    "backend", [None, "aot_eager", pytest.param("inductor", marks=pytest.mark.gpu)]
)
def test_a_model_trains_as_with_pytorchs_own_operations(backend, random):
    x = random(32, 4, dtype=torch.float32).detach()
    ours = Model(NORM).to(x.device)
    if backend:
        ours = torch.compile(ours, backend=backend, fullgraph=True, dynamic=True)
    expected = train(Model(norm).to(x.device), x)
    assert expected < 0.01
    assert train(ours, x) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_runs_and_trains_in_another_process(strict, tmp_path, run_python):
    x, model = torch.rand(5, 4), Model(NORM)
    shapes = {"x": {0: torch.export.Dim("batch")}}
    program = torch.export.export(model, (x,), dynamic_shapes=shapes, strict=strict)
    torch.export.save(program, tmp_path / "model.pt2")
    model(x[:3]).sum().backward()
    torch.save((x[:3], model(x[:3]), model.gain.grad), tmp_path / "expected.pt")
    run_python(f"""
        import torch, ndkernel.torch
        x, y, gradient = torch.load("{tmp_path}/expected.pt")
        model = torch.export.load("{tmp_path}/model.pt2").module()
        torch.testing.assert_close(model(x), y)
        model(x).sum().backward()
        torch.testing.assert_close(model.gain.grad, gradient)
    """)


def test_the_operator_of_format_1_keeps_working():
    import ndkernel.torch  # noqa: F401

    source = b"(float64[n] y) << [n] << (float64[n] x, float64 a, int64 k): y(i0) = a * k * x(i0);"
    kernel = (1, "<kernel>", source, (), ("kernel", ("vjp", (0,), (3,))), {"check": "deferred"})
    layout = '[[{"": "tensor"}, 1.5, {"": "size"}, {"": "tensor"}], {}]'
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    arguments = repr(kernel), layout, [x, torch.full_like(x, 2, requires_grad=True)], [10]
    assert torch.ops.ndkernel.call(*arguments)[0].tolist() == [30, 30]
    torch.library.opcheck(torch.ops.ndkernel.call.default, arguments)


def test_meta_and_fake_tensors_give_shapes(random):
    x, w = random(2, 3), random(3)
    y = NORM(x.detach().to("meta"), w.to("meta"), 0.1)
    assert (y.shape, y.dtype, y.is_meta, y.requires_grad) == ((2, 3), torch.float64, True, True)
    with FakeTensorMode() as mode:
        slopes, rises = SLOPES(mode.from_tensor(w), 1)
    assert (slopes.shape, slopes.device, rises.dtype) == ((2,), w.device, torch.int32)
    with pytest.raises(ArgumentError, match="`w`.*m"):
        NORM(x.to("meta"), random(4).to("meta"), 0.1)


@pytest.mark.parametrize("is_recorded", [False, True])
def test_autocast_converts_to_the_declared_or_widest_type(is_recorded, random):
    x, w = (random(*shape, dtype=torch.float32) for shape in [(3, 3), (3,)])
    exact = nd_kernel("(float32[n] y) << [n] << (float32[n] x): y(i0) = x(i0) / 3;")
    with torch.autocast(x.device.type, torch.bfloat16), torch.set_grad_enabled(is_recorded):
        h = x @ x
        results = NORM(h, w, 0.1), exact(h[0]), NORM(h, h[0], 0.1)
    assert [y.dtype for y in results] == [torch.float32, torch.float32, torch.bfloat16]
    assert all(y.requires_grad == is_recorded for y in results)
    torch.testing.assert_close(results[0], norm(h.float(), w, 0.1))
    with pytest.raises(ArgumentError, match="must be float32"):
        exact(h[0])


def test_options_of_gradients_hold_under_every_transform(random):
    x, w = random(2, 3), random(3)
    frozen = NORM.options(wrt=["x"])
    own = NORM.options(backward=lambda inputs, y, cotangent: (7 * cotangent, None, None))
    for wrap in (
        lambda f: f,
        lambda f: torch.vmap(f, (0, None, None)),
        lambda f: torch.compile(lambda *x: f(*x), backend="aot_eager", fullgraph=True),
    ):
        dx, dw = torch.autograd.grad(wrap(frozen)(x, w, 0.1).sum(), (x, w), allow_unused=True)
        assert dx is not None and (dw is None or not dw.any())
        assert (torch.autograd.grad(wrap(own)(x, w, 0.1).sum(), x)[0] == 7).all()


def test_einsum_is_differentiable(random):
    assert torch.autograd.gradcheck(
        lambda a, b: einsum("ij,kj,k->i", a, b, b[:, 0]), (random(2, 3), random(4, 3))
    )


def test_the_profiler_shows_calls_by_name(random):
    x, w = random(2, 3), random(3)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        NORM(x, w, 0.1).sum().backward()
        NORM(x.detach(), w.detach(), 0.1)
    names = [event.name for event in profile.events()]
    assert (names.count("ndkernel::kernel"), names.count("ndkernel::kernel_vjp")) == (2, 1)


@pytest.mark.parametrize("formula", ["log(z(i))", "pow(z(i), 2.5)"])
def test_second_derivatives_where_the_unit_circle_meets_an_axis(formula):
    kernel = nd_kernel(f"(complex128[n] y) << [i in n] << (complex128[n] z): y(i) = {formula};")
    z = torch.tensor([1, 1j, -0.9j, 0.6 + 0.8j], dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradgradcheck(kernel, z)
