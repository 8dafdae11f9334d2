"""What a process that has used a GPU does at a fork and at its exit."""

import pytest

pytestmark = pytest.mark.gpu


def test_a_forked_child_is_told_to_spawn_and_keeps_the_cpu(run_python):
    run_python("""
        import os, sys, ndkernel
        kernel = ndkernel.nd_kernel("(int32[n] y) << [n] << (): y(i0) = i0;")
        held = kernel(n=2, device="cuda")
        if (child := os.fork()) == 0:
            try:
                kernel(n=2, device="cuda")
            except ndkernel.DeviceError as error:
                assert "spawn" in str(error) and kernel(n=2).tolist() == [0, 1]
                sys.exit(0)
            sys.exit("the child used the GPU")
        assert os.waitpid(child, 0)[1] == 0 and held.get().tolist() == [0, 1]
    """)


def test_a_deferred_failure_that_nobody_raised_is_printed_once_at_exit(run_python):
    done = run_python("""
        import ndkernel
        take = ndkernel.nd_kernel("(int64 y) << [] << (int64[n] x, int64[1] at): y = x(at(0));")
        take(ndkernel.to_device([1]), ndkernel.to_device([12345]), check="deferred")
    """)
    assert done.stderr.count("12345") == 1
