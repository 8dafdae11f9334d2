"""Pickles, threads, forks, imports and the disk cache."""

import importlib.util
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndkernel
from ndkernel import nd_kernel

# Written by the first release. Never regenerate it: every later one must read it.
VERSION_1_PICKLE = (
    b"cndkernel\n_restore\n(I1\nV<string>\nc_codecs\nencode\n"
    b"(Vkernel scan (int32[n] y = x) << [i in 1:n] << (int32[n] x): y(i) += y(i-1);\nVlatin1\ntR"
    b"(I00\ntVscan\n(dVdevice\nVinterp\nstR."
)


def test_a_pickle_keeps_the_source_axes_and_options(tmp_path):
    source = "(int32[n] y = x) << [i in 1:n] << (int32[n] x): y(i) += y(i-1);"
    kernel = nd_kernel(source, axes=[0]).options(device="interp")
    restored = pickle.loads(pickle.dumps(kernel))
    assert repr(restored) == repr(kernel)
    assert restored([1, 2, 3]).tolist() == [1, 3, 6]
    with pytest.raises(ndkernel.ArgumentError, match="`stream` cannot be pickled"):
        pickle.dumps(kernel.options(stream=0))

    path = tmp_path / "ones.ndk"
    path.write_text("(int32 y) << [] << (): y = 1;")
    stored = pickle.dumps(ndkernel.load(path))
    path.unlink()
    assert pickle.loads(stored).ones(device="interp") == 1


def test_a_version_1_pickle_loads_and_a_later_one_is_refused():
    assert pickle.loads(VERSION_1_PICKLE)([1, 2, 3]).tolist() == [1, 3, 6]
    with pytest.raises(ndkernel.Error, match="format 99.*newer"):
        pickle.loads(VERSION_1_PICKLE.replace(b"(I1\n", b"(I99\n"))


def test_a_version_1_pickle_of_a_file_loads():
    stored = (
        b"\x80\x03cndkernel\n_restore\n(K\x01X\x08\x00\x00\x00ones.ndk"
        b"C\x1d(int32 y) << [] << (): y = 1;)N}tR."
    )
    assert pickle.loads(stored).ones() == 1


def test_errors_pickle():
    assert type(pickle.loads(pickle.dumps(ndkernel.BoundsError("x")))) is ndkernel.BoundsError


def test_eight_threads_make_the_first_call_together(device):
    kernel = nd_kernel("(int64[n] y) << [n] << (int64[n] x, int64 k): y(i0) = x(i0) * k;")
    x, start = np.arange(100), threading.Barrier(8)

    def work(k):
        start.wait()
        return all((kernel(x, k, device=device) == x * k).all() for _ in range(5))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


def test_python_runs_while_a_kernel_does():
    """The kernel ends early only if this thread gets to set `stop` in the meantime."""
    spin = nd_kernel("""
        (int32 started, int32 stop, bool stopped) << [] << (int32 started, int32 stop):
            atomicExch(started, 1);
            for (k in 0:4000000000l) if (atomicCAS(stop, 2, 3) == 1) { stopped = true; return; }""")
    started, stop = np.array(0, np.int32), np.array(0, np.int32)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(spin, started, stop)
        while not started and not running.done():
            pass
        stop[()] = 1
        assert running.result()[2]


def test_a_forked_child_runs_kernels(run_python):
    run_python("""
        import os, numpy as np, ndkernel
        source = "(float32[n] y) << [n] << (float32[n] x): y(i0) = sqrt(x(i0)) + %d;"
        x, old = np.full(1 << 21, 4, np.float32), ndkernel.nd_kernel(source % 1)
        assert (old(x) == 3).all()
        if (child := os.fork()) == 0:
            right = (old(x) == 3).all() and (ndkernel.nd_kernel(source % 2)(x) == 4).all()
            os._exit(0 if right else 1)
        assert os.waitpid(child, 0)[1] == 0 and (old(x) == 3).all()
    """)


def test_a_child_that_is_forked_while_another_thread_compiles_does_not_hang(run_python):
    script = """
        import itertools, os, signal, threading, time, ndkernel
        source = "(int32 y) << [] << (int32 k) @static(k): y = k;"
        kernel, done = ndkernel.nd_kernel(source), threading.Event()
        def compile_on():
            for k in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                kernel(k)
        threading.Thread(target=compile_on).start()
        try:
            for _ in range(5):
                time.sleep(0.002)
                if (child := os.fork()) == 0:
                    signal.alarm(20)
                    os._exit(0 if kernel(-1) == -1 else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
    """
    run_python(script, NDK_CACHE_DIR="")


def test_a_daemon_thread_in_a_kernel_does_not_spoil_the_exit(run_python):
    done = run_python("""
        import threading, numpy as np, ndkernel
        kernel = ndkernel.nd_kernel("(float32[n] y) << [n] << (float32[n] x): y(i0) = x(i0);")
        x, going = np.ones(1 << 20, np.float32), threading.Event()
        def work():
            while True:
                kernel(x)
                going.set()
        kernel(x)
        threading.Thread(target=work, daemon=True).start()
        going.wait()
    """)
    assert done.stderr == ""


def test_importing_starts_no_thread_and_loads_no_framework(run_python):
    run_python("""
        import os, sys, numpy
        threads = os.listdir("/proc/self/task")
        import ndkernel
        ndkernel.nd_kernel("(int32 y) << [] << (): y = 1;").options(device="auto")
        ndkernel.synchronize()
        assert os.listdir("/proc/self/task") == threads
        assert "libcuda" not in open("/proc/self/maps").read()
        assert not {"torch", "cupy", "jax", "ml_dtypes"} & set(sys.modules)
    """)


@pytest.mark.parametrize("ours_first", [True, False])
def test_it_compiles_beside_libraries_with_their_own_llvm(run_python, ours_first):
    others = [name for name in ("numba", "triton", "torch") if importlib.util.find_spec(name)]
    if not others:
        pytest.skip("needs Numba, Triton or PyTorch")
    order = ["ndkernel", *others] if ours_first else [*reversed(others), "ndkernel"]
    script = f"""
        import sys, {", ".join(order)}
        assert ndkernel.nd_kernel("(float32 y) << [] << (float32 x): y = exp(x);")(0) == 1
        assert "numba" not in sys.modules or numba.njit(lambda x: x + 1)(1) == 2
    """
    run_python(script, NDK_CACHE_DIR="")


@pytest.fixture
def call_with_cache(run_python):
    def call(folder, amount=1):
        script = f"""
            import ndkernel
            kernel = ndkernel.nd_kernel('''
                func int32 amount() {{ return {amount}; }}
                (int32[n] y) << [n] << (int32[n] x): y(i0) = x(i0) + amount();''')
            assert kernel([1, 2]).tolist() == [1 + {amount}, 2 + {amount}]
        """
        run_python(script, NDK_CACHE_DIR=folder)

    return call


def test_the_cache_is_shared_keyed_and_never_trusted(call_with_cache, tmp_path):
    def entries():
        return {path: path.stat().st_ino for path in tmp_path.rglob("*") if path.is_file()}

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(call_with_cache, [tmp_path] * 3))
    warm = entries()
    call_with_cache(tmp_path)
    assert warm and entries() == warm
    for path in warm:
        path.write_bytes(path.read_bytes()[:-9])
    call_with_cache(tmp_path)
    call_with_cache(tmp_path, amount=2)
    assert len(entries()) > len(warm)


def test_a_cache_that_cannot_be_written_is_no_error(call_with_cache, tmp_path):
    (tmp_path / "file").touch()
    call_with_cache(tmp_path / "file" / "cache")
