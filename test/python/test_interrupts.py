"""Ctrl-C, and other signals, during a call that would take hours."""

import pytest

KERNELS = """
kernel steps (float32[n] u) << [] << (float32[n] u @wrap, int64 count):
    float32[n] next;
    for (t in count) {
        for [i in n] next(i) = 0.5 * (u(i - 1) + u(i + 1));
        swap(u, next);
    }
kernel converge (float32[n] u) << [] << (float32[n] u, int64 count):
    for (int64 t = 0; t < count && max(u) < 2; t++) u = 1 - u;
kernel scalar (float32[n] u) << [] << (float32[n] u, int64 count):
    float32 v = u(0);
    for (t in count) v = 3.9 * v * (1 - v);
    u(0) = v;
kernel items (float32[n] u) << [i in n] << (float32[n] u, int64 count):
    float32 v = u(i);
    for (int64 t = 0; t < count && v < 2; t++) v = 3.9 * v * (1 - v);
    u(i) = v;
kernel tiny (float32[n] u) << [i in 2] << (float32[n] u, int64 count):
    float32 v = u(i);
    for (float64 left = count; left > 0; left--) v = 3.9 * v * (1 - v);
    u(i) = v;
kernel seldom (float32[n] u) << [] << (float32[n] u, int64 count):
    float32 v = 0;
    for (t in count) v = 0.5 * v + (t < n ? u(t) : 1);
    u(0) = v;
kernel total (float32[n] u) << [] << (float32[n] u, int64 count):
    float64 s = 0;
    for [t in count] s += sqrt(t);
    u(0) = s;
"""
START = f"""
import os, signal, threading, numpy as np, ndkernel
signal.signal(signal.SIGINT, signal.default_int_handler)
kernels = lambda name: ndkernel.nd_kernel({KERNELS!r}, name=name)
fresh = lambda: np.full(4096, 0.25, np.float32)

def ends_with(error, call, number=signal.SIGINT):
    threading.Timer(1, os.kill, [os.getpid(), number]).start()
    try:
        call()
    except error:
        return True
"""


def interrupt(run_python, name, device):
    run_python(
        f"""{START}
kernel = kernels({name!r}).options(device={device!r})
before = np.array(kernel(fresh(), 3))
for _ in range(2):
    assert ends_with(KeyboardInterrupt, lambda: kernel(fresh(), 10**15))
    assert (np.array(kernel(fresh(), 3)) == before).all()
"""
    )


@pytest.mark.parametrize("name", ["steps", "converge"])
def test_ctrl_c_ends_a_loop_of_launches(name, device, run_python):
    interrupt(run_python, name, device)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        *((name, "cpu") for name in ["scalar", "items", "tiny", "seldom", "total"]),
        ("items", "cuda-sim"),
    ],
)
def test_ctrl_c_ends_a_single_launch_on_the_host(name, device, run_python):
    interrupt(run_python, name, device)


def test_ctrl_c_ends_code_that_was_too_large_to_optimise(run_python, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "hurry=1")
    interrupt(run_python, "items", "cpu")


def test_a_handler_may_raise_or_make_calls_of_its_own(run_python):
    run_python(
        f"""{START}
kernel, seen = kernels("steps"), []

def handler(*_):
    seen.append(kernel(np.float32(np.arange(4096)), 2)[5])
    if len(seen) == 2:
        raise TimeoutError
    signal.alarm(1)

signal.signal(signal.SIGALRM, handler)
assert ends_with(TimeoutError, lambda: kernel(fresh(), 10**15), signal.SIGALRM)
assert seen == [5, 5]
"""
    )


def test_a_call_outlasts_a_handler_that_does_not_raise(run_python):
    run_python(
        f"""{START}
kernel, seen = kernels("scalar"), []
expected = kernel(fresh(), 10**8)[0]
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
while not seen:
    assert kernel(fresh(), 10**8)[0] == expected
"""
    )


def test_ctrl_c_leaves_the_calls_of_other_threads_alone(run_python):
    run_python(
        f"""{START}
kernel, results = kernels("scalar"), []
expected = kernel(fresh(), 5 * 10**8)[0]
thread = threading.Thread(target=lambda: results.append(kernel(fresh(), 5 * 10**8)[0]))
thread.start()
assert ends_with(KeyboardInterrupt, lambda: kernel(fresh(), 10**15))
thread.join()
assert results == [expected]
"""
    )


@pytest.mark.gpu
def test_ctrl_c_ends_a_wait_for_one_long_launch(run_python):
    run_python(
        f"""{START}
kernel, u = kernels("scalar"), ndkernel.to_device(fresh())
kernel(u, 10**9)
assert ends_with(KeyboardInterrupt, ndkernel.synchronize)
ndkernel.synchronize()
assert 0 < u.get()[0] < 1
"""
    )
