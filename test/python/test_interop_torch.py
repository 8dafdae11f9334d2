"""Real PyTorch tensors, on the host and on a GPU."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndkernel
from ndkernel import ArgumentError, BoundsError, nd_kernel

torch = pytest.importorskip("torch")

DOUBLE = nd_kernel("<T>(T[...] y) << [...] << (T[...] x): y(...) = 2 * x(...);")
gpu = pytest.mark.gpu


class OldTensor(torch.Tensor):
    """Like the tensors of versions before 2.10."""

    __dlpack_c_exchange_api__ = None


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=gpu)])
def home(request):
    return request.param


@pytest.fixture(params=[torch.Tensor, OldTensor])
def tensor(request, home):
    return lambda values, **keywords: torch.tensor(values, device=home, **keywords).as_subclass(
        request.param
    )


def queue_slow_ones(x):
    torch.cuda._sleep(100_000_000)
    x.fill_(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.complex64])
def test_tensors_give_ordinary_tensors(tensor, dtype):
    x = tensor([[1, 2, 3], [4, 5, 6]], dtype=dtype).T[1:]
    y = DOUBLE(x)
    assert (type(y), y.dtype, y.device, y.is_contiguous()) == (torch.Tensor, dtype, x.device, True)
    assert y.tolist() == [[4, 10], [6, 12]]
    y.resize_(100)


def test_empty_scalar_and_large_results(tensor, home):
    assert DOUBLE(tensor([[], []])).shape == (2, 0)
    assert DOUBLE(tensor(1.5)).item() == 3
    assert DOUBLE(torch.ones(5_000_000, device=home)).eq(2).all()


def test_lists_and_scalars_go_where_the_tensors_are(workload, tensor):
    x = tensor([1.0, 5.0])
    assert workload("outer_product")([1, 2], x).device == x.device
    for limit in (2, tensor(2.0), torch.tensor(2.0), np.array(2, np.float32)):
        spikes, count = workload("threshold")(x, limit)
        assert (count.item(), spikes[0].item(), count.device) == (1, 1, x.device)
    assert ndkernel.einsum("i,i", x, x).item() == 26


def test_a_gradient_is_never_dropped_silently(tensor):
    x = tensor([1.0]).requires_grad_()
    assert torch.autograd.grad(DOUBLE(x), x)[0].tolist() == [2]
    with pytest.raises(ArgumentError, match="takes no arrays for the outputs"):
        DOUBLE(x.detach(), out=x)
    with torch.no_grad():
        assert DOUBLE(x).tolist() == DOUBLE(torch.nn.Parameter(x)).tolist() == [2]


def test_nor_is_a_tangent(tensor):
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        assert DOUBLE(tensor([1.0])).tolist() == [2]
        dual = DOUBLE(forward.make_dual(tensor([1.0]), tensor([3.0])))
        assert forward.unpack_dual(dual).tangent.tolist() == [6]


def test_a_write_bumps_the_version_and_a_read_does_not(tensor):
    weight, x, y = tensor([1.0]).requires_grad_(), tensor([1.0]), tensor([1.0])
    losses = (weight * x).sum(), (weight * y).sum()
    assert DOUBLE(x, out=y[:]).tolist() == [2]
    losses[0].backward()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        losses[1].backward()


def test_inference_tensors_can_be_written(tensor):
    with torch.inference_mode():
        x = tensor([1.0])
        assert DOUBLE(DOUBLE(x, out=x)).tolist() == [4]


def test_lazy_conjugates_and_negations_are_read_right_and_not_written(tensor):
    z = tensor([1 + 2j])
    assert DOUBLE(z.conj()).tolist() == [2 - 4j]
    assert DOUBLE(z.conj().imag).tolist() == [-4]
    with pytest.raises(ArgumentError, match="`y` is written.*conjugated"):
        DOUBLE(z, out=z.conj())


def test_an_element_type_that_kernels_lack_is_refused():
    with pytest.raises(ArgumentError, match="`x` has an element type"):
        DOUBLE(torch.ones(2).to(torch.float8_e5m2))


def test_a_write_to_a_lazy_clone_leaves_its_source(tensor):
    x = tensor([1.0])
    assert DOUBLE(x, out=torch._lazy_clone(x)).tolist() == [2]
    assert x.tolist() == [1]


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode])
def test_an_ordinary_call_runs_no_python_code(home, mode):
    """It would if this version of PyTorch lacked a symbol that the extension looks for."""
    x, events = torch.ones(4, device=home)[1:], []
    DOUBLE(x)
    with mode():
        sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
        y = DOUBLE(DOUBLE(x), out=x)
        sys.setprofile(None)
    assert [name for event, name in events if event == "call"] == []
    assert y.tolist() == [4, 4, 4]


@gpu
def test_devices_mix_only_on_request(workload):
    outer, host, there = workload("outer_product"), torch.ones(2), torch.ones(2, device="cuda")
    with pytest.raises(ArgumentError, match="`x0` is on cpu but `x1` is on cuda:0"):
        outer(host, there)
    assert outer(host, there, device=there.device).tolist() == [[1, 1]] * 2
    assert outer(there, host, device="cpu").is_cuda


@gpu
@pytest.mark.parametrize("kind", [torch.Tensor, OldTensor])
def test_work_is_queued_on_the_current_stream_without_waiting(kind):
    x, side = torch.zeros(1000, device="cuda").as_subclass(kind), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        queue_slow_ones(DOUBLE(x))
        torch.cuda.synchronize()
        queue_slow_ones(x)
        y = DOUBLE(x)
        assert not side.query()
        assert y.eq(2).all()


@gpu
@pytest.mark.parametrize("spell", [lambda stream: stream, lambda stream: stream.cuda_stream])
def test_stream_overrides_the_current_one(spell):
    x, side = torch.zeros(1000, device="cuda"), torch.cuda.Stream()
    DOUBLE(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        queue_slow_ones(x)
    y = DOUBLE(x, stream=spell(side))
    side.synchronize()
    assert y.eq(2).all()


@gpu
@pytest.mark.parametrize("warm", [True, False])
def test_a_graph_captures_calls_that_allocate_and_reduce(workload, warm):
    dot = (
        workload("dot")
        if warm
        else nd_kernel(
            "(float32 s = 0) << [n] << (float32[n] a, float32[n] b): s += b(i0) * a(i0);"
        )
    )
    x, y = torch.zeros(2, 1 << 20, device="cuda")
    if warm:
        dot(DOUBLE(x, out=y), DOUBLE(x))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = dot(DOUBLE(x, out=y), DOUBLE(x))
    for value in (1, 2):
        x.fill_(value)
        graph.replay()
        assert total.item() == 4 * value**2 << 20


@gpu
def test_a_failure_in_a_graph_is_raised_after_its_replay(workload):
    x, index = torch.arange(4.0, device="cuda"), torch.ones(3, dtype=torch.int32, device="cuda")
    workload("take")(x, index)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = workload("take")(x, index)
    for _ in range(2):
        index.fill_(9)
        graph.replay()
        with pytest.raises(BoundsError, match="9"):
            ndkernel.synchronize()
        index.fill_(2)
        graph.replay()
        ndkernel.synchronize()
        assert y.tolist() == [2, 2, 2]


@gpu
def test_a_bad_gather_leaves_the_gpu_usable(workload):
    take, x = workload("take"), torch.arange(4.0, device="cuda")
    bad = torch.tensor([0, 1 << 30], dtype=torch.int32, device="cuda")
    with pytest.raises(BoundsError, match=str(1 << 30)):
        take(x, bad)
    take(x, bad, check="deferred")
    torch.cuda.synchronize()
    with pytest.raises(BoundsError, match=str(1 << 30)):
        take(x, [1])
    assert (take(x, [3]) + 1).tolist() == [4]


@gpu
def test_threads_use_their_own_streams(workload):
    def work(k):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.full((1 << 16,), float(k), device="cuda")
            totals = [workload("dot")(x, DOUBLE(x)) for _ in range(20)]
            return all(total.item() == 2 * k * k << 16 for total in totals)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


@gpu
def test_own_arrays_pass_to_and_from_torch_on_a_side_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1000, device="cuda")
        own = ndkernel.to_device(x)
        DOUBLE(x, out=own)
        queue_slow_ones(x)
        assert (DOUBLE(x, out=own).get() == 2).all()
        shared = torch.from_dlpack(DOUBLE(own, out=own))
        assert shared.data_ptr() == own.__cuda_array_interface__["data"][0]
        assert shared.eq(4).all()


@gpu
def test_a_kernel_runs_on_the_gpu_of_its_tensors(workload):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    first, second = torch.ones(2, device="cuda:0"), torch.ones(2, device="cuda:1")
    y = DOUBLE(second)
    assert (y.device, y.tolist(), torch.cuda.current_device()) == (second.device, [2, 2], 0)
    with pytest.raises(ArgumentError, match="cuda:0.*cuda:1"):
        workload("dot")(first, second)
