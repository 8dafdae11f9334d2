"""PyTorch's tracers, transforms and tensors without memory: a call is right, or says why not."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ndkernel import ArgumentError, einsum, nd_kernel, to_device

torch = pytest.importorskip("torch")

from torch._subclasses import FakeTensorMode  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402
from torch.jit._trace import trace as jit_trace  # noqa: E402  Later versions have no public name.
from torch.utils.flop_counter import FlopCounterMode  # noqa: E402

# PyTorch warns about many of the corners that are visited here.
pytestmark = pytest.mark.filterwarnings("ignore")

SCALE = nd_kernel(
    "(float32[...] y) << [...] << (float32[...] x, float32 by): y(...) = by * x(...);"
)

USES = {
    "input": lambda t: SCALE(t, 2),
    "input with an offset": lambda t: SCALE(t[1:], 2),
    "scalar": lambda t: SCALE([1], t[0]),
    "scalar with an offset": lambda t: SCALE([1], t[1]),
    "output": lambda t: SCALE([1, 1, 1], 2, out=t),
    "output with an offset": lambda t: SCALE([1, 1], 2, out=t[1:]),
    "row of a list": lambda t: SCALE([t[1:]], 2),
    "einsum": lambda t: einsum("i", t[1:]),
    "to_device": lambda t: to_device(t[1:], "cpu"),
}


def double(x):
    return SCALE(x, 2)


class OldTensor(torch.Tensor):
    """Like the tensors of versions before 2.10."""

    __dlpack_c_exchange_api__ = None


class Hollow(torch.Tensor):
    """A wrapper, as distributed and masked tensors are."""

    @staticmethod
    def __new__(cls, like):
        return cls._make_wrapper_subclass(
            cls, like.shape, like.stride(), like.storage_offset(), device=like.device
        )

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments, keywords=None):
        first, *rest = arguments
        return cls(function(torch.empty(first.shape, device=first.device), *rest))


class Model(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Double(torch.autograd.Function):
    forward = staticmethod(double)
    setup_context = staticmethod(lambda context, inputs, output: None)
    backward = staticmethod(lambda context, gradient: Double.apply(gradient))
    vmap = staticmethod(lambda info, dims, x: (Double.apply(x), dims[0]))


@torch.library.custom_op("ndkernel_test::double", mutates_args=())
def double_operator(x: torch.Tensor) -> torch.Tensor:
    return double(x)


double_operator.register_fake(lambda x: x.new_empty(x.shape))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def x(request):
    return torch.tensor([1.0, 2.0, 3.0], device=request.param)


def in_fake_mode(f, x):
    with FakeTensorMode() as mode:
        f(mode.from_tensor(x))


def as_dual(f, x):
    with torch.autograd.forward_ad.dual_level():
        f(torch.autograd.forward_ad.make_dual(x, x.clone()))


def with_storage_of(size):
    def call(f, x):
        views = {0: x[0], 1: x[1], "slice": x[1:]}

        class Shrunk(torch.Tensor):
            """Hands out views from before, since PyTorch makes none of such a tensor."""

            def __getitem__(self, index):
                return views["slice" if isinstance(index, slice) else index]

        shrunk = x.as_subclass(Shrunk)
        x.untyped_storage().resize_(size)
        f(shrunk)

    return call


# How a function comes to get such a tensor, and what the refusal says.
FOLLOWED = {
    "meta": (lambda f, x: f(x.to("meta")), "meta device"),
    "fake mode": (in_fake_mode, "FakeTensorMode"),
    "fake": (lambda f, x: f(FakeTensorMode().from_tensor(x)), "FakeTensor .* no memory"),
    "functionalize": (lambda f, x: torch.func.functionalize(f)(x), "torch.func"),
    "vmap": (lambda f, x: torch.vmap(f)(x.repeat(2, 1)), "torch.func"),
    "grad": (lambda f, x: torch.func.grad(f)(x), "torch.func"),
    "jvp": (lambda f, x: torch.func.jvp(f, (x,), (x.clone(),)), "torch.func"),
    "dual": (as_dual, "requires a gradient"),
}
NOT_INPUTS = ["output", "output with an offset", "row of a list", "to_device"]
WITHOUT_MEMORY = {
    "wrapper": (lambda f, x: f(Hollow(x)), "Hollow .* no memory"),
    "zero": (lambda f, x: f(torch._efficientzerotensor(3, device=x.device)), "no memory"),
    "freed": (with_storage_of(0), "no memory"),
    "shrunk": (with_storage_of(2), "bytes of its storage, which has only 2"),
}


@pytest.mark.parametrize("kind", FOLLOWED)
def test_a_tensor_that_pytorch_follows_can_only_be_an_input(kind, x):
    give, cause = FOLLOWED[kind]
    for use in NOT_INPUTS:
        with pytest.raises(ArgumentError, match=f"{cause}|takes no arrays for the outputs"):
            give(USES[use], x.clone())


@pytest.mark.parametrize("kind", WITHOUT_MEMORY)
def test_a_tensor_without_its_values_in_memory_is_refused_in_every_use(kind, x):
    give, cause = WITHOUT_MEMORY[kind]
    for use in USES.values():
        with pytest.raises(ArgumentError, match=f"^`(x|y|by|x0|array)` .*{cause}"):
            give(use, x.clone())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda x: x.to_sparse(), "sparse_coo.*to_dense"),
        (lambda x: x[None].to_sparse_csr(), "sparse_csr.*to_dense"),
        (lambda x: x.cpu().to_mkldnn(), "mkldnn.*to_dense"),
        (lambda x: torch.nested.nested_tensor([x, x[1:]]), "nested"),
        (lambda x: torch.nested.nested_tensor([x, x[1:]], layout=torch.jagged), "nested"),
        (lambda x: torch.masked.masked_tensor(x, x > 1), "MaskedTensor .* no memory"),
    ],
)
def test_a_tensor_that_is_not_dense_is_refused(make, cause, x):
    with pytest.raises(ArgumentError, match=f"^`x` .*{cause}"):
        double(make(x))
    with pytest.raises(ArgumentError, match=f"^`y` .*{cause}"):
        SCALE(x, 2, out=make(x))


def trace_in_inference_mode(f, x):
    with torch.inference_mode():
        return jit_trace(f, x)


TRACERS = {
    "make_fx": (lambda f, x: make_fx(f)(x), "make_fx"),
    "fake": (lambda f, x: make_fx(f, tracing_mode="fake")(x), "make_fx"),
    "symbolic": (lambda f, x: make_fx(f, tracing_mode="symbolic")(x), "make_fx"),
    "pre-dispatch": (lambda f, x: make_fx(f, pre_dispatch=True)(x), "make_fx"),
    "export": (lambda f, x: torch.export.export(Model(f), (x,), strict=False).module(), "export"),
    "jit": (jit_trace, "jit.trace"),
    "jit, no_grad": (torch.no_grad()(jit_trace), "jit.trace"),
    "jit, inference": (trace_in_inference_mode, "jit.trace"),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_never_keeps_a_result_as_a_constant(tracer, x):
    trace, cause = TRACERS[tracer]
    for name, use in USES.items():
        if name in NOT_INPUTS or cause == "jit.trace":
            with pytest.raises(ArgumentError, match=f"is used under .*{cause}|takes no arrays"):
                trace(use, x)
        else:
            assert trace(use, x)(x + 1).tolist() == use(x + 1).tolist()
    assert double(x).tolist() == [2, 4, 6]


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_kernel_may_be_wrapped_in_an_operator(tracer, x):
    traced = TRACERS[tracer][0](lambda t: double_operator(t), x)
    assert traced(x + 1).tolist() == [4, 6, 8]


def test_a_trace_follows_a_tensor_from_outside_it(x):
    outside = x.clone()
    traced = make_fx(lambda t: t + double(outside))(x)
    outside.zero_()
    assert traced(x).tolist() == [1, 2, 3]


def test_a_symbolic_trace_is_refused():
    with pytest.raises(ArgumentError, match="`x` is used under `torch.fx.symbolic_trace`"):
        torch.fx.symbolic_trace(double)


def test_a_trace_binds_only_its_own_thread(x):
    def traced(t):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(lambda: double(x).tolist()).result() == [2, 4, 6]
        return double(t)

    double(x)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(make_fx(traced), x).result()(x + 1).tolist() == [4, 6, 8]


def test_the_first_call_may_come_inside_a_trace(run_python):
    run_python("""
        import ndkernel, pytest, torch
        from torch.jit._trace import trace as jit_trace
        with pytest.raises(ndkernel.ArgumentError, match="jit.trace"):
            jit_trace(lambda x: ndkernel.einsum("i,i", x, x), torch.ones(2))
        assert ndkernel.einsum("i,i", torch.ones(2), torch.ones(2)).item() == 2
    """)


def test_an_autograd_function_carries_a_kernel_through_transforms_and_jit_trace(x):
    assert torch.func.grad(lambda t: Double.apply(t).sum())(x).tolist() == [2, 2, 2]
    assert torch.vmap(Double.apply)(x).tolist() == [2, 4, 6]
    assert jit_trace(lambda t: Double.apply(t), x)(x + 1).tolist() == [4, 6, 8]
    assert make_fx(lambda t: Double.apply(t))(x)(x + 1).tolist() == [4, 6, 8]


@pytest.mark.parametrize("kind", [torch.Tensor, OldTensor])
def test_a_tensor_from_outside_a_transform_is_taken(kind, x):
    weight = x[1].clone().as_subclass(kind)

    def f(t):
        return t * double(weight)

    assert torch.vmap(f)(x).tolist() == torch.func.functionalize(f)(x).tolist() == [4, 8, 12]
    assert torch.func.jvp(f, (x,), (x,))[1].tolist() == [4, 8, 12]
    assert torch.func.grad(lambda t: f(t).sum())(x).tolist() == [4, 4, 4]


def test_a_mode_that_only_watches_does_no_harm(x):
    with FlopCounterMode(display=False):
        assert SCALE(double(x)[1:], 2, out=x[1:]).tolist() == [8, 12]


def test_compile_breaks_its_graph_at_a_call_that_it_cannot_hold(x):
    weight = x.clone()

    def f(t):
        y = torch.zeros_like(t)
        SCALE(t + 1, 3, out=y)
        return y + double(weight) + einsum("i,i", t, t)

    compiled = torch.compile(f, backend="aot_eager")
    assert compiled(x).tolist() == [22, 27, 32]
    weight.zero_()
    assert compiled(x - 1).tolist() == [8, 11, 14]


def test_a_whole_graph_holds_no_passed_output(x):
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(lambda t: SCALE(t, 2, out=t), backend="aot_eager", fullgraph=True)(x)
    whole = torch.compile(lambda t: double_operator(t), backend="aot_eager", fullgraph=True)
    assert whole(x).tolist() == [2, 4, 6]
