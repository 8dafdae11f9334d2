"""A machine that lets a call down: no memory, a full disk, a kill, Ctrl-C."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ndkernel

BUILD = Path(__file__).resolve().parents[2] / "build"
NDKC = BUILD / "bin/ndkc"
COUNT = "(int32[n] y) << [n] << (): y(i0) = i0;"
# It prints enough to fill a buffer, which shows that it has started.
ENDLESS = """(int32 y) << [] << (uint64 k):
    for (t in 0:10) printf("%999d", t);
    for (uint64 v = k; v != 0; v = v * v | 1) y = v;"""

# What a network file system answers when asked for a file without a name.
NO_UNNAMED_FILES = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
int open(const char* path, int flags, ...) {
  if ((flags & O_TMPFILE) == O_TMPFILE) return errno = EOPNOTSUPP, -1;
  va_list rest;
  va_start(rest, flags);
  return openat(AT_FDCWD, path, flags, va_arg(rest, int));
}
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.ndk").write_text(COUNT)


@pytest.fixture(params=["local", "network"])
def file_system(request, tmp_path_factory, monkeypatch):
    if request.param == "network":
        library = tmp_path_factory.mktemp("preload") / "no_unnamed_files.so"
        command = ["cc", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-xc", "-", "-o", library]
        subprocess.run(command, input=NO_UNNAMED_FILES, text=True, check=True)
        monkeypatch.setenv("LD_PRELOAD", str(library))


def ndkc(*words, limits=(), **variables):
    def set_limits():
        for which, value in dict(limits).items():
            resource.setrlimit(which, (value, value))

    options = {"env": {**os.environ, **variables}, "preexec_fn": set_limits}
    return subprocess.run([NDKC, *words], capture_output=True, text=True, **options)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_output_to_a_full_disk_is_an_error():
    for words in (["run", "k.ndk", "n=3", "--device=cpu"], ["compile", "k.ndk", "--emit=ir"]):
        with open("/dev/full", "w") as full:
            done = subprocess.run([NDKC, *words], stdout=full, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 1 and "No space left on device" in done.stderr
        done = ndkc(*words, "-o", "/dev/full")
        assert done.returncode == 1 and "cannot write /dev/full: No space left" in done.stderr


def test_an_object_is_not_replaced_if_its_header_cannot_be(file_system):
    Path("k.o").write_text("earlier")
    Path("k.h").symlink_to("/dev/full")
    earlier = contents()
    done = ndkc("compile", "k.ndk", "--target=cpu")
    assert done.returncode == 1 and "cannot write k.h: No space left" in done.stderr
    assert contents() == earlier


def test_a_disk_that_fills_half_way_leaves_the_earlier_output_and_no_draft(file_system):
    Path("y.npy").write_text("earlier")
    earlier = contents()
    words = ["run", "k.ndk", "n=10000", "--device=cpu", "-o", "y.npy"]
    done = ndkc(*words, limits={resource.RLIMIT_FSIZE: 5000})
    assert done.returncode == 1 and "cannot write y.npy" in done.stderr
    assert contents() == earlier
    assert ndkc(*words).returncode == 0 and np.load("y.npy")[-1] == 9999


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_full_cache_is_no_error(where):
    words = ["run", "k.ndk", "n=3", f"--device={where}"]
    done = ndkc(*words, limits={resource.RLIMIT_FSIZE: 20}, NDK_CACHE_DIR="cache")
    assert done.stdout == "y = [0 1 2]\n" and contents("cache") == {}


def test_a_kill_during_a_cache_write_leaves_no_part_of_the_entry():
    """A write past the limit on file sizes kills the process, with half the bytes written."""
    script = f"""if True:
        import resource, signal, sys
        sys.path.append({str(BUILD / "python")!r})
        import ndkernel
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
        assert ndkernel.nd_kernel({COUNT!r})(n=int(sys.argv[2]))[2] == 2
    """

    def status(most_bytes, size):
        command = [sys.executable, "-B", "-c", script, str(most_bytes), str(size)]
        return subprocess.run(command, env={**os.environ, "NDK_CACHE_DIR": "cache"}).returncode

    assert status(1 << 30, 3) == 0
    earlier = contents("cache")
    assert status(500, 1_000_000) == -signal.SIGXFSZ
    assert contents("cache") == earlier
    assert status(500, 3) == status(1 << 30, 1_000_000) == 0


def test_another_build_of_the_compiler_does_not_use_the_cache():
    def entries_after_a_run(**variables):
        done = ndkc("run", "k.ndk", "n=3", "--device=cpu", NDK_CACHE_DIR="cache", **variables)
        assert done.stdout == "y = [0 1 2]\n", done.stderr
        return len(contents("cache"))

    each = entries_after_a_run()
    library = shutil.copy(BUILD / "lib/libndk_compiler.so.0", ".")
    path = os.pathsep.join(filter(None, [os.getcwd(), os.environ.get("LD_LIBRARY_PATH")]))
    assert entries_after_a_run(LD_LIBRARY_PATH=path) == each
    with open(library, "r+b") as file:
        file.seek(file.read(1 << 16).index(b"\3\0\0\0GNU\0") + 8)
        file.write(b"else")
    assert entries_after_a_run(LD_LIBRARY_PATH=path) == 2 * each
    os.remove(library)


@pytest.mark.parametrize("device", ["cpu", "interp"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_or_a_kill_ends_a_run_and_leaves_the_earlier_output(sent, device, file_system):
    Path("k.ndk").write_text(ENDLESS)
    Path("y.npy").write_text("earlier")
    earlier = contents()
    command = [NDKC, "run", "k.ndk", "k=3", f"--device={device}", "-o", "y.npy"]

    def heed_ctrl_c():  # A job in the background inherits that it is ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        try:
            assert process.stdout.read(1)
            process.send_signal(sent)
            assert process.wait(60) == -sent
        finally:
            process.kill()
    assert contents() == earlier


@pytest.mark.parametrize(
    "source",
    [
        COUNT,
        "(int32 y, int32[n] t @scratch) << [n] << (): t(i0) = 1; y = 1;",
    ],
)
def test_too_little_memory_for_an_array_is_an_error(source):
    Path("k.ndk").write_text(source)
    done = ndkc("run", "k.ndk", f"n={2**30}", "--device=cpu", limits={resource.RLIMIT_AS: 2 << 30})
    assert done.returncode == 1 and re.search("error: .*out of memory", done.stderr)


def test_python_goes_on_after_running_out_of_memory_anywhere_in_a_compilation(run_python):
    script = """
        import resource, numpy as np, ndkernel
        lines = "".join(f"v = v * x((i0 + {k}) % n) + 1;" for k in range(40))
        source = f"(int32[n] y) << [n] << (int32[n] x): int32 v = 0; {lines} y(i0) = v;"
        x, refusals = np.ones(50, np.int32), 0
        for spare in range(0, 1 << 30, 200 << 10):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, -1))
            try:
                y = ndkernel.nd_kernel(source)(x)
                break
            except (MemoryError, ndkernel.Error) as error:
                assert "memory" in repr(error).lower(), error
                refusals += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert refusals > 0 and (y == 40).all()
    """
    run_python(script, NDK_CACHE_DIR="")


@pytest.mark.gpu
def test_a_gpu_stays_usable_after_running_out_of_memory():
    terabyte = 2**38
    count = ndkernel.nd_kernel(COUNT).options(device="cuda")
    scratch = ndkernel.nd_kernel("(int32 y, int32[n] t @scratch) << [n] << (): t(i0) = 1; y = 1;")
    for kernel in (count, scratch):
        with pytest.raises(ndkernel.DeviceError, match="cannot allocate .* out of memory"):
            kernel(n=terabyte, device="cuda")
        assert count(n=3).get().tolist() == [0, 1, 2]
